"""Building whole sessions, as an import or a fork does, without anyone seeing a part of one.

A session that is being built or purged is hidden, and claimed by the process that does so. If that
process dies, the session counts as an abandoned deletion.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from agentdesk.store.database import paced_write
from agentdesk.store.store import Store

FINAL = 0
"""The `deleted_at` of a session that cannot be brought back."""
_BATCH = 5_000


class Lifecycle:
    """Builds a session out of sight, and then reveals it."""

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
            sessions.update(session_id, deleted_at=FINAL)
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
