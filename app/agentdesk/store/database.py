"""Connections and transactions.

Writes are short, and none is held across an `await`, so many processes can share one file.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NoReturn

from agentdesk.domain.errors import DamagedStoreError, LockedStoreError, StoreError
from agentdesk.store.reserve import Reserve
from agentdesk.store.schema import migrate
from agentdesk.system.files import FULL_ADVICE, cannot_use, cannot_write, private_folder

BUSY_SECONDS = 30
_TRY_SECONDS = 0.05
_NOTICEABLE_SECONDS = 0.3
_LEAVING_SECONDS = 2
DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_DAMAGED = "Nothing has been changed. Move it aside, or bring back a copy with `agentdesk restore`."
_DISK_CODES = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
_LOCKED = "Another program keeps it locked; close that and try again."


class _Connection(sqlite3.Connection):
    file = 0
    """Which file was at the path when it was opened."""
    durable: bool | None = None
    """What its commits were last set to be."""
    is_hasty = False
    """Its writes try for the lock only once."""

    def begin(self) -> None:
        """Try briefly to open a transaction."""
        self.execute(f"PRAGMA busy_timeout = {_TRY_SECONDS * 1000:.0f}")
        try:
            self.execute("BEGIN IMMEDIATE")
        finally:
            self.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")

    def __del__(self) -> None:
        """It ends with its thread or its store, which Python 3.13 would otherwise warn of."""
        with suppress(sqlite3.ProgrammingError):  # It could not be opened.
            self.close()


class Database:
    """A file, with a connection for each thread, or (no path) memory, with one for all."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._threads = threading.local()
        self._turns: AbstractContextManager[object] = nullcontext() if path else threading.RLock()
        self._writing = threading.Lock()
        """Wakes a waiting thread at once. SQLite polls, and misses the gaps in long work."""
        self._shared: _Connection | None = None
        self._file = 0
        self._screen: int | None = None
        """The thread that may only read."""
        self._waiting: dict[int, float] = {}
        """When each thread that waits for the lock began to."""
        self._patience: float | None = None
        """Seconds for which any write waits, once the program is ending."""
        if path and not os.path.exists(path):  # noqa: PTH110  Unlike Path's, it never raises.
            private_folder(path.parent)
            try:
                path.touch(mode=0o600)
            except OSError as error:
                raise cannot_write(path, error) from error
        self._follow_file()
        self._reserve = Reserve(path) if path else None
        if self._reserve:
            self._reserve.lend_for_reading()
        with self.connection() as connection:
            migrate(connection, path)
        self.keep_room()

    def make_room(self) -> bool:
        """Before a deletion: if the disk is nearly full, free the reserve and return True."""
        return bool(self._reserve and self._reserve.release_if_needed())

    def keep_room(self) -> None:
        """Set space aside for the next `make_room`."""
        if self._reserve:
            self._reserve.refill()

    @contextmanager
    def connection(self) -> Iterator[_Connection]:
        """This thread's connection. Faults of the file or the disk become `StoreError`s."""
        try:
            with self._turns:
                yield self._current()
        except sqlite3.DatabaseError as error:
            self._fail(error)

    @contextmanager
    def write(self, *, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """A transaction, or part of the one that is open.

        Every commit survives a crash of the process. A `durable` one survives a power cut too.
        """
        try:
            with self._turns:
                own = self._own()
                if own and own.in_transaction:
                    yield own
                    return
                if self.path and threading.get_ident() == self._screen:
                    raise RuntimeError("The screen's thread must not write, as that can wait.")
                self._follow_file()
                connection = self._current()
                if connection.durable != durable:
                    connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                    connection.durable = durable
                with self._write_lock(connection), connection:
                    yield connection
        except sqlite3.DatabaseError as error:
            self._fail(error)

    @contextmanager
    def without_waiting(self) -> Iterator[None]:
        """For writes that are tried again later: this thread hardly waits for a lock."""
        with self.connection() as connection:
            connection.is_hasty = True
            try:
                yield
            finally:
                connection.is_hasty = False

    def only_read_here(self) -> None:
        """Refuse this thread's writes from now on. A read never waits for a writer's lock."""
        self._screen = threading.get_ident()

    def hurry(self) -> None:
        """The program is ending, so writes, those that already wait too, give up on a lock soon."""
        self._patience = min(self._patience or _LEAVING_SECONDS, _LEAVING_SECONDS)

    @property
    def is_waiting(self) -> bool:
        """Whether a write, in any thread, has been waiting for the lock long enough to notice."""
        now = time.monotonic()
        return any(now - began > _NOTICEABLE_SECONDS for began in self._waiting.copy().values())

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        try:  # Not through `connection`, which would cost more than most queries do.
            with self._turns:
                return self._current().execute(query, values).fetchall()
        except sqlite3.DatabaseError as error:
            self._fail(error)

    def value(self, query: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query, *values)
        return rows[0][0] if rows else None

    def change(self, statement: str, *values: object) -> int:
        """Run one statement, and return how many rows it changed."""
        with self.write() as connection:
            return connection.execute(statement, values).rowcount

    def outside_version(self) -> int:
        """A number that changes whenever another thread or process commits."""
        self._follow_file()
        return hash((self._file, self.value("PRAGMA data_version")))

    def damaged(self, cause: object) -> DamagedStoreError:
        return DamagedStoreError(f"{self.path} is damaged: {cause}.", _DAMAGED)

    @contextmanager
    def _write_lock(self, connection: _Connection) -> Iterator[None]:
        """Open a transaction. It waits in short tries, so that `hurry` can end the wait."""
        thread, has_turn = threading.get_ident(), False
        began = self._waiting[thread] = time.monotonic()
        try:
            while True:
                has_turn = has_turn or self._writing.acquire(timeout=_TRY_SECONDS)
                patience = 0 if connection.is_hasty else self._patience or BUSY_SECONDS
                is_last = time.monotonic() - began >= patience
                try:
                    if has_turn or is_last:
                        connection.begin()
                        break
                except sqlite3.OperationalError as error:
                    if is_last and self._patience and not connection.is_hasty:
                        self._patience = _TRY_SECONDS  # The rest would wait in vain too.
                    if is_last or error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                        raise
            del self._waiting[thread]
            yield
        finally:
            self._waiting.pop(thread, None)
            if has_turn:
                self._writing.release()

    def _follow_file(self) -> None:
        """What is written to a file that has been moved or replaced would never be seen again."""
        try:
            self._file = self.path.stat().st_ino if self.path else 0
        except OSError as error:
            raise StoreError(
                f"Cannot use {self.path}: {error.strerror}.",
                "Put it back, or bring back a copy with `agentdesk restore`.",
            ) from error

    def _own(self) -> _Connection | None:
        return self._shared or getattr(self._threads, "connection", None)

    def _current(self) -> _Connection:
        own = self._own()
        return own if own and (own.file == self._file or own.in_transaction) else self._connect()

    def _fail(self, error: sqlite3.DatabaseError) -> NoReturn:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in DAMAGE_CODES:
            raise self.damaged(error) from error
        if code in _DISK_CODES and self.path:
            raise cannot_use(self.path, error) from error
        if code == sqlite3.SQLITE_BUSY:
            raise LockedStoreError(f"Cannot use {self.path}: {error}.", _LOCKED) from error
        if code == sqlite3.SQLITE_FULL:
            raise StoreError(f"Cannot use {self.path}: {error}.", FULL_ADVICE) from error
        raise error

    def _connect(self) -> _Connection:
        connection = sqlite3.connect(
            self.path or ":memory:",
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=_Connection,
        )
        connection.file = self._file
        connection.row_factory = sqlite3.Row
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")
        if self.path:
            self._threads.connection = connection
        else:
            self._shared = connection
        return connection


_BATCH = 100


@contextmanager
def paced_write(database: Database) -> Iterator[sqlite3.Connection]:
    """A transaction, then a rest. Waiting writers poll, so steps with no gap would starve them."""
    with database.write() as connection:
        started = time.monotonic()
        yield connection
    time.sleep(min((time.monotonic() - started) / 4, 0.1))


def for_each(database: Database, statement: str, rows: list[sqlite3.Row]) -> None:
    """Run the statement with each row's values, in transactions that need little disk space."""
    for start in range(0, len(rows), _BATCH):
        with paced_write(database) as connection:
            connection.executemany(statement, rows[start : start + _BATCH])
