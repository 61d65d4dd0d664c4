"""How whole sessions enter and leave the store without anyone seeing a part of one.

A session that is being built or purged is hidden, and claimed by the process that does so. If that
process dies, the session counts as an abandoned deletion.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from agentdesk.domain.calls import CallState
from agentdesk.store.calls import OPEN
from agentdesk.store.database import for_each, paced_write
from agentdesk.store.scrub import Scrubber, stretches_of
from agentdesk.store.store import Store

_FINAL = 0
"""The `deleted_at` of a session that cannot be brought back."""
_BATCH = 5_000


class Lifecycle:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._db = store.database

    def imported_from(self, origin: str) -> str | None:
        query = "SELECT id FROM sessions WHERE origin = ? AND deleted_at IS NULL"
        session_id: str | None = self._db.value(query, origin)
        return session_id

    @contextmanager
    def building(self, workspace: Path) -> Iterator[str]:
        """A new session, hidden until `reveal`."""
        sessions = self._store.sessions
        with self._db.write():
            session_id = sessions.create(workspace)
            sessions.claim(session_id)
            sessions.update(session_id, deleted_at=_FINAL)
        try:
            yield session_id
        finally:
            sessions.release(session_id)

    def lay_branch(self, session_id: str, message_ids: Sequence[int]) -> None:
        """Give a session that is being built its current branch."""
        rows = [(session_id, depth, each) for depth, each in enumerate(message_ids)]
        for start in range(0, len(rows), _BATCH):
            with paced_write(self._db) as connection:
                batch = rows[start : start + _BATCH]
                connection.executemany("INSERT INTO branch VALUES (?, ?, ?)", batch)

    def reveal(self, session_id: str, origin: str | None, created: float, updated: float) -> None:
        """An import from the past takes its place by its date. Anything else is the latest."""
        with self._db.write():
            self._db.change("UPDATE sessions SET origin = NULL WHERE origin = ?", origin)
            self._db.change(
                "UPDATE sessions SET deleted_at = NULL, origin = ?1, created_at = ?2,"
                " updated_at = ?3, recency = iif(?1 NOTNULL AND ?3 < created_at, ?3, recency)"
                " WHERE id = ?4",
                *(origin, created, updated, session_id),
            )

    def touch(self, session_id: str, updated: float) -> None:
        later = "updated_at = max(updated_at, ?1), recency = max(recency, ?1)"
        self._db.change(f"UPDATE sessions SET {later} WHERE id = ?2", updated, session_id)

    def is_hidden(self, session_id: str) -> bool:
        query = "SELECT deleted_at IS NOT NULL FROM sessions WHERE id = ?"
        return bool(self._db.value(query, session_id))

    def is_deleted(self, session_id: str) -> bool:
        """Whether it is hidden, and not being built or purged by a living process."""
        return self.is_hidden(session_id) and not self._store.sessions.is_claimed(session_id)

    def restore(self, session_id: str) -> bool:
        statement = "UPDATE sessions SET deleted_at = NULL WHERE id = ? AND deleted_at IS NOT ?"
        return bool(self._db.change(statement, session_id, _FINAL))

    def abandoned(self) -> list[str]:
        """The hidden sessions that no living process can bring back."""
        query = "SELECT id, deleted_at, deleted_by FROM sessions WHERE deleted_at IS NOT NULL"
        return [
            session_id
            for session_id, when, process in self._db.rows(query)
            if when == _FINAL or not self._store.liveness.is_alive(process)
        ]

    def purge(self, session_id: str) -> bool:
        """Remove a hidden session, unless a process has claimed it. Follow this with a scrub."""
        store, scrubber = self._store, Scrubber(self._store)
        self._db.make_room()
        with self._db.write():
            if not self.is_deleted(session_id):
                return False
            store.sessions.claim(session_id)
            store.sessions.update(session_id, deleted_at=_FINAL)
            for call in store.calls.unsettled(session_id):
                store.calls.move(call.id, OPEN, CallState.CANCELLED)
            stretches = stretches_of(self._db, session_id)
        try:
            with scrubber.deleting():
                self._remove_contents(session_id)
            with self._db.write():
                self._db.change("DELETE FROM sessions WHERE id = ?", session_id)
                scrubber.note(session_id, stretches)
        finally:
            store.sessions.release(session_id)
        return True

    def _remove_contents(self, session_id: str) -> None:
        store = self._store
        with self._db.write():
            store.blobs.use_files(session_id, store.drafts.remove_all(session_id))
            store.plans.forget(session_id)
        store.parameters.forget(session_id)
        store.blobs.release(session_id)
        for shard in store.index.shards_of(session_id):
            store.index.erase(session_id, shard)
        for table in ("calls", "wire_turns"):
            rows = self._db.rows(f"SELECT rowid, ?1 FROM {table} WHERE session_id = ?1", session_id)
            for_each(self._db, f"DELETE FROM {table} WHERE rowid = ? AND session_id = ?", rows)
