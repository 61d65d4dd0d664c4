"""Deleting sessions: hiding one, bringing it back, and purging it without a trace."""

import time
from pathlib import Path

from agentdesk.domain.calls import CallState
from agentdesk.domain.errors import NotFoundError, SessionBusyError, StoreError
from agentdesk.domain.folders import Folders
from agentdesk.domain.text import well_formed
from agentdesk.store.calls import OPEN
from agentdesk.store.database import for_each
from agentdesk.store.lifecycle import FINAL, Lifecycle
from agentdesk.store.schema import earlier_formats
from agentdesk.store.scrub import Scrubber, stretches_of
from agentdesk.store.store import Store
from agentdesk.system.files import cannot_write
from agentdesk.system.logs import empty_tool_logs


class Deletions:
    """Deletes the sessions of one store. A purge can take seconds, so it belongs in a thread."""

    def __init__(self, store: Store, folders: Folders) -> None:
        self._store = store
        self._db = store.database
        self._folders = folders

    def delete(self, session_id: str) -> None:
        """Hide the session. `undelete` brings it back, until `purge` or this process's end."""
        self._db.make_room()
        with self._db.write():
            self._store.sessions.get(session_id)
            self._store.sessions.update(
                session_id, deleted_at=time.time(), deleted_by=self._store.liveness.token
            )
            if run_id := self._store.plans.run_of(session_id):
                self._store.plans.check_idle(run_id)
            if self._store.sessions.is_claimed(session_id):
                raise SessionBusyError(
                    f"Session {session_id} is in the middle of a turn.", "Stop that first."
                )

    def undelete(self, session_id: str) -> None:
        statement = "UPDATE sessions SET deleted_at = NULL WHERE id = ? AND deleted_at IS NOT ?"
        if not self._db.change(statement, well_formed(session_id), FINAL):
            raise NotFoundError(f"Session {session_id!r} has been deleted for good.")

    def purge(self, session_id: str) -> None:
        """Make a deletion final. A session that is not deleted, or no longer, is left alone."""
        if self._purge(session_id) and not self._scrub():
            raise StoreError(
                "The session is deleted, but another program is reading the database, so its "
                "text is still in the database's log.",
                "That is cleared at the next deletion, or when the app next starts.",
            )

    def purge_expired(self) -> None:
        """Finish the deletions, and clear away the imports, that a killed process left."""
        for session_id in self.abandoned():
            self._purge(session_id)
        self._store.blobs.release_stale_holds()
        self._scrub()

    def abandoned(self) -> list[str]:
        """The hidden sessions that no living process can bring back."""
        query = "SELECT id, deleted_at, deleted_by FROM sessions WHERE deleted_at IS NOT NULL"
        return [
            session_id
            for session_id, when, process in self._db.rows(query)
            if when == FINAL or not self._store.liveness.is_alive(process)
        ]

    def _purge(self, session_id: str) -> bool:
        """Remove the files that may hold the session's text too, which makes room, and then it."""
        database, folders = self._db.path, self._folders
        if database and self._is_deleted(session_id):
            try:
                for path in earlier_formats(database):
                    path.unlink(missing_ok=True)
                if database == folders.database:
                    folders.clipboard.unlink(missing_ok=True)
                    empty_tool_logs(folders)
            except OSError as error:
                raise cannot_write(Path(error.filename), error) from error
        return self._remove(session_id)

    def _scrub(self) -> bool:
        try:
            return Scrubber(self._store).scrub()
        finally:
            self._db.keep_room()

    def _is_deleted(self, session_id: str) -> bool:
        """Whether it is hidden, and not being built or purged by a living process."""
        is_hidden = Lifecycle(self._store).is_hidden(session_id)
        return is_hidden and not self._store.sessions.is_claimed(session_id)

    def _remove(self, session_id: str) -> bool:
        """Remove a hidden session, unless a process has claimed it. A scrub must follow."""
        store, scrubber = self._store, Scrubber(self._store)
        self._db.make_room()
        with self._db.write():
            if not self._is_deleted(session_id):
                return False
            store.sessions.claim(session_id)
            store.sessions.update(session_id, deleted_at=FINAL)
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
