"""Keeping sessions: listing, naming, forking, deleting and searching them."""

import time
from pathlib import Path
from typing import Any, Unpack

from agentdesk.domain.errors import DefinitionError, NotFoundError
from agentdesk.domain.sessions import SessionInfo
from agentdesk.domain.text import one_line
from agentdesk.engine.desk import Desk
from agentdesk.service.transfer.conversation import TITLE_LIMIT, stored_conversation
from agentdesk.service.transfer.writer import SessionWriter
from agentdesk.store.deletions import Deletions
from agentdesk.store.search import Hit
from agentdesk.store.sessions import SessionChanges

_PROMPTS_RECALLED = 200


class Sessions(Deletions):
    """The stored sessions, for an interface to list, change and search.

    Any method may run in a thread. `fork` and the purges can take seconds, so they should.
    """

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk.store, desk.folders)

    def info(self, session_id: str) -> SessionInfo:
        return self._store.sessions.get(session_id)

    def newest(self) -> list[SessionInfo]:
        """All that lists show, archived or not, newest first."""
        return self._store.sessions.newest()

    def listed(self, *, archived: bool = False, limit: int = -1) -> list[SessionInfo]:
        """The pinned sessions, then the rest, each newest first."""
        return self._store.sessions.listed(archived=archived, limit=limit)

    def is_in_a_turn(self, session_id: str) -> bool:
        """Whether any process is running a turn in it."""
        return self._store.sessions.is_claimed(session_id)

    def plan_run(self, session_id: str) -> str | None:
        """The id of the plan's run that it is a step of."""
        return self._store.plans.run_of(session_id)

    def output_schema(self, session_id: str) -> dict[str, Any] | None:
        """The schema of the typed run that is under way in it."""
        return self._store.output_schemas.current(session_id)

    def recent_prompts(self) -> list[str]:
        """What the user has lately sent in any session, newest first."""
        return self._store.messages.recent_prompts(_PROMPTS_RECALLED)

    def rules(self, session_id: str) -> list[str]:
        return self._store.sessions.rules(session_id)

    def remove_rule(self, session_id: str, rule: str) -> None:
        self._store.sessions.remove_rule(session_id, rule)

    def set_workspace(self, session_id: str, workspace: Path) -> None:
        self._change(session_id, workspace=workspace)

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

    def search(self, text: str, limit: int = 50, session_id: str | None = None) -> list[Hit]:
        """The best hits in titles and on every branch, of all sessions or of one."""
        return self._store.index.search(text, limit, session_id)

    def find(self, session_id: str, text: str) -> list[int]:
        """The depths on the current branch that contain `text`, whatever its case and accents."""
        return self._store.index.find(session_id, text)

    def _change(self, session_id: str, **changes: Unpack[SessionChanges]) -> None:
        with self._store.database.write():
            self._store.sessions.get(session_id)
            self._store.sessions.update(session_id, **changes)
