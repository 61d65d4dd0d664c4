"""A session: one conversation's tree, and whoever is listening to it."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentdesk.domain.assignments import SessionSpec
from agentdesk.domain.files import SessionFile
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.domain.rules import Rule
from agentdesk.engine.providers.recording import ExchangeLog
from agentdesk.engine.session.given_messages import add_given, as_message
from agentdesk.engine.session.stored import StoredSession
from agentdesk.engine.session.tool_results import cancel_abandoned
from agentdesk.system.threads import in_thread

if TYPE_CHECKING:
    from agentdesk.engine.desk import Desk


class Session(StoredSession):
    """One conversation: a tree of messages, of which one branch is current.

    A program gets one from `new`, `open` or `from_spec`; an interface, from its `Desk`.
    """

    def __init__(self, desk: "Desk", session_id: str) -> None:
        super().__init__(desk.store, desk.call_states, session_id)
        self.desk = desk
        self.wire = ExchangeLog(desk.store, session_id)
        self._claimant: object = None
        self._next_files: list[SessionFile] = []

    @staticmethod
    async def new(desk: "Desk | None" = None, *, workspace: str | Path | None = None) -> "Session":
        """In memory, unless a desk is given. An open app leaves it for the program to run."""
        return _or_default(desk).new_session(workspace, "program")

    @staticmethod
    async def open(session_id: str, desk: "Desk | None" = None) -> "Session":
        return _or_default(desk).session(session_id)

    @staticmethod
    async def from_spec(spec: SessionSpec, desk: "Desk | None" = None) -> "Session":
        """The spec's files go with the first user message."""
        spec = SessionSpec.parse(spec, "The session")
        if spec.id:
            session = await Session.open(spec.id, desk)
        else:
            session = await Session.new(desk, workspace=spec.workspace)
            try:
                for file in spec.files:
                    await session.add_file(file)
                for message in spec.messages:
                    await session.add_message(message)
            except BaseException:
                await session.delete()
                raise
        session.parameters.update(spec.parameters)
        return session

    async def delete(self) -> None:
        """Remove the session and its files for good."""
        self.desk.deletions.delete(self.id)
        await in_thread(self.desk.deletions.purge, self.id)

    @property
    def parameters(self) -> dict[str, Any]:
        """For its tools. They are stored, except secrets and whatever JSON cannot hold."""
        return self.store.parameters.of(self.id)

    @parameters.setter
    def parameters(self, values: Mapping[str, Any]) -> None:
        self.store.parameters.of(self.id).replace(values)

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Be the only writer, among all tasks and processes, or raise `SessionBusyError`."""
        claimant: object = self
        with suppress(RuntimeError):
            claimant = asyncio.current_task() or self
        if self._claimant is claimant:
            yield
            return
        self.store.deferred.retry()
        self.store.sessions.claim(self.id)
        self._claimant = claimant
        try:
            yield
        finally:
            self._claimant = None
            self.store.sessions.release(self.id)

    async def add_file(self, file: SessionFile) -> SessionFile:
        """Store and read a file, which then goes with the next user message."""
        added = await self.desk.attachments.add(SessionFile.parse(file, "The file"))
        self._next_files.append(added)
        return added

    async def add_message(self, message: SessionMessage | str) -> SessionMessage:
        """Store a message. Calls that have not started are cancelled; the others become pending.

        Its files and parts are read first. If one cannot be, the session stays as it was.
        """
        waiting = len(self._next_files)
        message = self.drafted(message)
        with self.claim():
            message = await self._prepared(message)
            with self.store.database.write(durable=True):
                stored = add_given(self, message)
        if message.role == MessageRole.USER:
            del self._next_files[:waiting]
        return stored

    async def add_queued(self) -> SessionMessage | None:
        """Store the oldest message of the queue, which leaves the queue in the same step."""
        if not self.store.drafts.queue(self.id):
            return None
        with self.claim():
            for place, message in self.store.drafts.queue(self.id).items():
                message = await self._prepared(message)
                with self.store.database.write(durable=True):
                    if place not in self.store.drafts.withdrawn:  # It may have been, meanwhile.
                        self.store.drafts.dequeue(place)
                        return add_given(self, message)
        return None

    async def _prepared(self, message: SessionMessage) -> SessionMessage:
        has_content = message.files or message.parts
        return await self.desk.attachments.prepare(message) if has_content else message

    def drafted(self, message: SessionMessage | str) -> SessionMessage:
        """The message as it would be added: a user's has the files that wait for it."""
        message = as_message(message)
        if self._next_files and message.role == MessageRole.USER:
            return message.model_copy(update={"files": self._next_files + message.files})
        return message

    def rewind(self, length: int) -> None:
        """Go on from the first `length` messages. The rest stay, as a side branch."""
        with self.claim(), self.store.database.write():
            left = self.messages(length, length + 1)
            self.store.messages.rewind(self.id, length)
            for message in left:
                self.store.messages.discard_if_empty(self.id, message)
            cancel_abandoned(self)

    def switch_to(self, message_id: int) -> None:
        """Make the newest branch through that message the current one."""
        with self.claim(), self.store.database.write():
            self.store.messages.make_current(self.id, message_id)
            cancel_abandoned(self)

    def allow(self, rule: str) -> None:
        self.store.sessions.add_rule(self.id, str(Rule.parse(rule)))


def _or_default(desk: "Desk | None") -> "Desk":
    from agentdesk.engine.desk import Desk

    return Desk.or_default(desk)
