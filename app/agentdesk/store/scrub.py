"""Clears what is left of deleted rows out of the database's files, also on a full disk.

`secure_delete` overwrites a row where it lies, but not the copy that it left in a neighbouring
page when SQLite moved it. In a database too large to VACUUM, taking the neighbours out and putting
them back frees those pages, which overwrites them.
"""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from agentdesk.domain.errors import DamagedStoreError, LockedStoreError, StoreError
from agentdesk.store.database import BUSY_SECONDS, Database, paced_write
from agentdesk.store.store import Store

_SCRUB_DUE, _WIPE_DUE = "scrub_due", "wipe_due"
_VACUUM_BYTES = 64_000_000
_FEW_PAGES = 32
_FEW_ROWS = 64
_IN_ROW = 600
"""Bytes of a blob that stay in its row, so that the rest fills whole pages."""
_STRETCH = 256
_MARGIN = 200
_OWNED = {
    "sessions": "id = ?",
    "messages": "session_id = ?",
    "calls": "session_id = ?",
    "results": "call_id IN (SELECT id FROM calls WHERE session_id = ?)",
    "unsent": "session_id = ?",
    "wire_turns": "session_id = ?",
    "rules": "session_id = ?",
    "parameters": "session_id = ?",
    "output_schemas": "session_id = ?",
    "plan_steps": "run_id IN (SELECT run_id FROM plan_steps"
    " WHERE ? IN (session_id, calls_session_id))",
}

Stretch = tuple[str, int]
"""A table, and the first of a run of its rowids."""


class Scrubber:
    """Overwrites what deleted rows have left in the database's files."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._db = store.database

    @contextmanager
    def deleting(self) -> Iterator[None]:
        """Around the deletion of rows.

        Overwriting a row as it goes takes its size in the log. So on a full disk the pages are
        only freed, and then overwritten a few at a time.
        """
        with self._room() as is_full:
            if not (is_full or self._store.recall(_WIPE_DUE)):
                yield
                return
            self._store.remember(_WIPE_DUE, "")
            self._db.rows("PRAGMA secure_delete = FAST")
            try:
                yield
                self._wipe_free_pages()
            finally:
                self._db.rows("PRAGMA secure_delete = ON")

    def note(self, name: str, stretches: list[Stretch]) -> None:
        """Have the next `scrub` clear the stray copies of the rows that lay there."""
        self._store.remember(f"{_SCRUB_DUE} {name}", json.dumps(stretches))

    def scrub(self) -> bool:
        """False if a reader is in the way. What the disk has no room for stays due."""
        due = self._db.rows("SELECT key, value FROM state WHERE key GLOB ?", f"{_SCRUB_DUE}*")
        if not due:
            return True
        with self._room():
            self._fits(self._store.index.catch_up)
            done = self._is_small() and self._fits(partial(self._db.rows, "VACUUM"))
            if not done:
                stretches = {(table, n) for _, value in due for table, n in json.loads(value)}
                fitted = [self._rewrite(each[0], *span_of(self._db, each)) for each in stretches]
                done = all(fitted)
            if not self._empty_log():
                return False
            for key, _ in due if done else ():
                self._db.change("DELETE FROM state WHERE key = ?", key)
        return True

    @contextmanager
    def _room(self) -> Iterator[bool]:
        """Says whether the disk is full. If so, the reserve is free, and the log is kept short."""
        if not self._db.make_room():
            yield False
            return
        usual = self._db.value("PRAGMA wal_autocheckpoint")
        self._db.rows(f"PRAGMA wal_autocheckpoint = {_FEW_PAGES}")
        try:
            self._fits(self._empty_log)
            yield True
        finally:
            self._db.rows(f"PRAGMA wal_autocheckpoint = {usual}")

    def _rewrite(self, table: str, first: int, last: int) -> bool:
        """Whether those rows fitted at once. If not, they are done in parts, which is less sure."""
        if self._fits(partial(rewrite, self._db, table, first, last)):
            return True
        if last - first > _FEW_ROWS:
            part = (last - first) // 2 + _FEW_ROWS // 4
            self._rewrite(table, first, first + part)
            self._rewrite(table, last - part, last)
        return False

    def _fits(self, work: Callable[[], object]) -> bool:
        """Whether the disk had room for the work."""
        try:
            work()
        except (DamagedStoreError, LockedStoreError):
            raise
        except StoreError:
            return False
        return True

    def _wipe_free_pages(self) -> None:
        """Blobs of zeros take up every free page, and then give them back."""
        payload = self._db.value("PRAGMA page_size") - 4
        while free := self._db.value("PRAGMA freelist_count"):
            size = min(free, _FEW_PAGES * 2) * payload + _IN_ROW
            with paced_write(self._db):
                self._db.change("CREATE TABLE IF NOT EXISTS zeros (data BLOB)")
                self._db.change("INSERT INTO zeros VALUES (zeroblob(?))", size)
        with self._db.write():
            self._db.change("DROP TABLE IF EXISTS zeros")
            self._db.change("DELETE FROM state WHERE key = ?", _WIPE_DUE)

    def _is_small(self) -> bool:
        """Whether a VACUUM, which locks out all writers, would be over in a moment."""
        size = (
            "SELECT (page_count - freelist_count) * page_size"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        return bool(self._db.value(size) < _VACUUM_BYTES)

    def _empty_log(self) -> bool:
        """Writers wait while a checkpoint waits for readers, so each try is short."""
        self._db.rows("PRAGMA wal_checkpoint(PASSIVE)")
        self._db.rows("PRAGMA busy_timeout = 50")
        try:
            for _ in range(20):
                if not self._db.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                    return True
                time.sleep(0.1)
            return False
        finally:
            self._db.rows(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")


def stretches_of(database: Database, session_id: str) -> list[Stretch]:
    """Where a session's text lies."""
    return [
        (table, row[0] * _STRETCH)
        for table, owned in _OWNED.items()
        for row in database.rows(
            f"SELECT DISTINCT rowid / {_STRETCH} FROM {table} WHERE {owned} ORDER BY 1", session_id
        )
    ]


def span_of(database: Database, stretch: Stretch) -> tuple[int, int]:
    """Its first and last rowid, with a margin of neighbours on each side."""
    table, first = stretch
    last = first + _STRETCH
    edge = f"SELECT rowid AS n FROM {table} WHERE n {{}} ? ORDER BY n {{}} LIMIT {_MARGIN}"
    before = database.value(f"SELECT min(n) FROM ({edge.format('<', 'DESC')})", first)
    beyond = database.value(f"SELECT max(n) FROM ({edge.format('>', 'ASC')})", last)
    return before or first, beyond or last


def rewrite(database: Database, table: str, first: int, last: int) -> None:
    """Foreign keys are off meanwhile, or taking a row out would take its dependants with it."""
    with database.connection() as connection:
        assert not connection.in_transaction, "the pragma would be ignored"
        connection.execute("PRAGMA foreign_keys = OFF")
        try:
            _rewrite(database, table, first, last)
        finally:
            connection.execute("PRAGMA foreign_keys = ON")


def _rewrite(database: Database, table: str, first: int, last: int) -> None:
    with paced_write(database) as connection:
        where = f"FROM {table} WHERE rowid BETWEEN {first} AND {last}"
        if rows := database.rows(f"SELECT rowid AS _rowid_, * {where}"):
            columns = rows[0].keys()
            connection.execute(f"DELETE {where}")
            marks = ", ".join("?" * len(columns))
            connection.executemany(
                f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", rows
            )
