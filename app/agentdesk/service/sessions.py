"""Keeping sessions: naming, sorting, forking, deleting and finding them."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from agentdesk.domain.errors import DefinitionError, NotFoundError, SessionBusyError, StoreError
from agentdesk.domain.text import one_line, well_formed
from agentdesk.service.transfer.conversation import TITLE_LIMIT, stored_conversation
from agentdesk.service.transfer.writer import SessionWriter
from agentdesk.store.lifecycle import Lifecycle
from agentdesk.store.schema import earlier_formats
from agentdesk.store.scrub import Scrubber
from agentdesk.store.search import Hit
from agentdesk.store.sessions import SessionChanges
from agentdesk.system.files import cannot_write
from agentdesk.system.logs import empty_tool_logs

if TYPE_CHECKING:
    from agentdesk.engine.desk import Desk


class Sessions:
    """Any method may run in a thread. `fork` and the purges can take seconds, so they should."""

    def __init__(self, desk: "Desk") -> None:
        self._desk = desk
        self._store = desk.store
        self._lifecycle = Lifecycle(desk.store)

    def rename(self, session_id: str, title: str) -> None:
        if not (line := one_line(title, TITLE_LIMIT)):
            raise DefinitionError("A title cannot be empty.")
        self._change(session_id, title=line)

    def pin(self, session_id: str, pinned: bool = True) -> None:
        self._change(session_id, pinned=pinned)

    def archive(self, session_id: str, archived: bool = True) -> None:
        self._change(session_id, archived=archived)

    def fork(self, session_id: str, message_id: int | None = None) -> str:
        """The id of a new session with the branch up to that message, or all the current one."""
        info, tree = self._store.sessions.get(session_id), self._store.messages
        if message_id is None:
            branch = tree.page(session_id)
        else:
            messages = {each.id: each for each in tree.everything(session_id)}
            if message_id not in messages:
                raise NotFoundError(f"Session {session_id} has no message {message_id}.")
            branch = [messages[message_id]]
            while branch[-1].parent_id is not None:
                branch.append(messages[branch[-1].parent_id])
            branch.reverse()
        conversation = stored_conversation(self._store, branch)
        conversation.title = f"{info.title} (fork)"
        conversation.created_at = conversation.updated_at = time.time()
        fork_id = SessionWriter(self._store, conversation).create(
            info.workspace, agent_id=info.agent_id, overrides=info.overrides
        )
        self._store.parameters.copy(session_id, fork_id)
        return fork_id

    def delete(self, session_id: str) -> None:
        """Hide the session. `undelete` brings it back, until `purge` or this process's end."""
        self._store.database.make_room()
        with self._store.database.write():
            self._change(session_id, deleted_at=time.time(), deleted_by=self._store.liveness.token)
            if run_id := self._store.plans.run_of(session_id):
                self._store.plans.check_idle(run_id)
            if self._store.sessions.is_claimed(session_id):
                raise SessionBusyError(
                    f"Session {session_id} is in the middle of a turn.", "Stop that first."
                )

    def undelete(self, session_id: str) -> None:
        if not self._lifecycle.restore(well_formed(session_id)):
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
        for session_id in self._lifecycle.abandoned():
            self._purge(session_id)
        self._store.blobs.release_stale_holds()
        self._scrub()

    def search(self, text: str, limit: int = 50, session_id: str | None = None) -> list[Hit]:
        """The best hits in titles and on every branch, of all sessions or of one."""
        return self._store.index.search(text, limit, session_id)

    def find(self, session_id: str, text: str) -> list[int]:
        """The depths on the current branch that contain `text`, whatever its case and accents."""
        return self._store.index.find(session_id, text)

    def _purge(self, session_id: str) -> bool:
        """First come the files that may hold the session's text too, which makes room."""
        database, folders = self._desk.database, self._desk.folders
        if database and self._lifecycle.is_deleted(session_id):
            try:
                for path in earlier_formats(database):
                    path.unlink(missing_ok=True)
                if database == folders.database:
                    folders.clipboard.unlink(missing_ok=True)
                    empty_tool_logs(folders)
            except OSError as error:
                raise cannot_write(Path(error.filename), error) from error
        return self._lifecycle.purge(session_id)

    def _scrub(self) -> bool:
        try:
            return Scrubber(self._store).scrub()
        finally:
            self._store.database.keep_room()

    def _change(self, session_id: str, **changes: Unpack[SessionChanges]) -> None:
        with self._store.database.write():
            self._store.sessions.get(session_id)
            self._store.sessions.update(session_id, **changes)
