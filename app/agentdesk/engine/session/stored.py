"""The part of a session that needs no desk: its branch, its calls and its listeners."""

import inspect
from collections.abc import Callable, Iterator

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.events import MessageEvent, RunEvent
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.sessions import SessionInfo
from agentdesk.engine.call_states import CallStates
from agentdesk.engine.context.history import History
from agentdesk.store.store import Store

Listener = Callable[[RunEvent], None]


class StoredSession:
    """Reads a session's current branch, appends to it, and tells listeners what happens there."""

    def __init__(self, store: Store, call_states: CallStates, session_id: str) -> None:
        self.store = store
        self.call_states = call_states
        self.id = session_id
        self.history = History(store, session_id)
        self._listeners: list[Listener] = []

    @property
    def info(self) -> SessionInfo:
        return self.store.sessions.get(self.id)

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
        return self.call_states.open(self.id)

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Call `listener` with each event of this process. Returns what unsubscribes it."""
        if inspect.iscoroutinefunction(listener):
            raise DefinitionError("A listener is never awaited.", "Make it a plain function.")
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def emit(self, event: RunEvent) -> None:
        for listener in tuple(self._listeners):
            listener(event)

    def append(self, message: SessionMessage) -> SessionMessage:
        """Store a message that the engine has made. The caller holds the claim."""
        stored = self.store.messages.append(self.id, message)
        self.emit(MessageEvent(stored))
        return stored

    def update(self, message: SessionMessage) -> None:
        """Store what now goes with a message of the branch: its notes, or its files' text."""
        self.store.messages.save(self.id, message, final=False)
        self.emit(MessageEvent(message))
