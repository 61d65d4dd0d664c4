"""A session: one conversation's tree, and whoever is listening to it."""

import asyncio
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentdesk.domain.assignments import SessionSpec
from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.events import CallEvent, MessageEvent, RunEvent
from agentdesk.domain.files import SessionFile
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.domain.rules import Rule
from agentdesk.domain.sessions import SessionInfo
from agentdesk.engine.context.history import History
from agentdesk.engine.providers.recording import ExchangeLog
from agentdesk.engine.session.given_messages import add_given, as_message
from agentdesk.engine.session.tool_results import cancel_abandoned
from agentdesk.system.threads import in_thread

if TYPE_CHECKING:
    from agentdesk.engine.desk import Desk
    from agentdesk.engine.loop.reply import Reply

Listener = Callable[[RunEvent], None]


class Session:
    """A program gets one from `new`, `open` or `from_spec`; an interface, from its `Desk`."""

    def __init__(self, desk: "Desk", session_id: str) -> None:
        self.desk = desk
        self.store = desk.store
        self.id = session_id
        self.history = History(desk.store, session_id)
        self.wire = ExchangeLog(desk.store, session_id)
        self.reply: Reply | None = None
        """The reply that this process is streaming into it."""
        self._listeners: list[Listener] = []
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
        from agentdesk.service.sessions import Sessions

        shelf = Sessions(self.desk)
        shelf.delete(self.id)
        await in_thread(shelf.purge, self.id)

    @property
    def info(self) -> SessionInfo:
        return self.store.sessions.get(self.id)

    @property
    def parameters(self) -> dict[str, Any]:
        """For its tools. They are stored, except secrets and whatever JSON cannot hold."""
        return self.store.parameters.of(self.id)

    @parameters.setter
    def parameters(self, values: Mapping[str, Any]) -> None:
        self.store.parameters.of(self.id).replace(values)

    def is_busy_elsewhere(self) -> bool:
        """Whether another process, or another desk, is running a turn in it."""
        return self._claimant is None and self.store.sessions.is_claimed(self.id)

    def length(self) -> int:
        return self.store.messages.length(self.id)

    def messages(self, start: int = 0, stop: int = 2**62) -> list[SessionMessage]:
        """The current branch, or the part of it from depth `start` up to `stop`."""
        return self.store.messages.page(self.id, start, stop)

    def newest_first(self, stop: int = 2**62) -> Iterator[SessionMessage]:
        """The current branch before depth `stop`, read only as far as it is wanted."""
        while message := self.store.messages.last(self.id, stop):
            stop = message.depth
            yield message

    def last(self) -> SessionMessage | None:
        return self.store.messages.last(self.id)

    def siblings(self, message: SessionMessage) -> tuple[int, int]:
        """The message's place among its alternatives, from 1, and how many there are."""
        ids = self.store.messages.children(self.id, message.parent_id)
        return (ids.index(message.id) + 1, len(ids)) if message.id in ids else (1, 1)

    def waiting_calls(self) -> list[ToolCall]:
        return [call for call in self.store.calls.unsettled(self.id) if not call.state.ended]

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Call `listener` with each event of this process. Returns what unsubscribes it."""
        if inspect.iscoroutinefunction(listener):
            raise DefinitionError("A listener is never awaited.", "Make it a plain function.")
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def emit(self, event: RunEvent) -> None:
        for listener in tuple(self._listeners):
            listener(event)

    def announce(self, call: ToolCall | None) -> ToolCall | None:
        """Tell the listeners of a call that has moved, and pass it on."""
        if call:
            self.emit(CallEvent(call))
        return call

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
        return await self._add(message, None)

    async def add_queued(self) -> SessionMessage | None:
        """Store the oldest message of the queue, which leaves the queue in the same step."""
        if not self.store.drafts.queue(self.id):
            return None
        with self.claim():
            for place, message in self.store.drafts.queue(self.id).items():
                return await self._add(message, place)
        return None

    async def _add(self, message: SessionMessage | str, queued_at: int | None) -> SessionMessage:
        waiting = len(self._next_files)
        message = self.drafted(message)
        with self.claim():
            if message.files or message.parts:
                message = await self.desk.attachments.prepare(message)
            with self.store.database.write(durable=True):
                stored = add_given(self, message)
                if queued_at is not None:
                    self.store.drafts.dequeue(queued_at)
        if message.role == MessageRole.USER:
            del self._next_files[:waiting]
        return stored

    def drafted(self, message: SessionMessage | str) -> SessionMessage:
        """The message as it would be added: a user's has the files that wait for it."""
        message = as_message(message)
        if self._next_files and message.role == MessageRole.USER:
            return message.model_copy(update={"files": self._next_files + message.files})
        return message

    def append(self, message: SessionMessage) -> SessionMessage:
        """The engine's own way in. The caller holds the claim."""
        stored = self.store.messages.append(self.id, message)
        self.emit(MessageEvent(stored))
        return stored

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
