"""Records each request and its reply as the provider sends and receives them."""

import json
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from itertools import compress, count
from operator import ne
from typing import Any

from agentdesk.domain.errors import NotFoundError
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.domain.prompt import Prompt
from agentdesk.domain.text import well_formed, without_key
from agentdesk.domain.wire import SETTINGS, WireTurn, current_recorder
from agentdesk.store.store import Store
from agentdesk.store.wire import Chain, digest
from agentdesk.system.threads import in_thread

Listener = Callable[[WireTurn, bool], None]
"""Gets what has not gone over the wire before, and whether that begins a turn."""

_MANY = 200
"""More new turns than this are stored off the event loop."""
_NOT_RECORDED = "This provider records nothing. These are the turns that it was given."


class _Turns:
    """One chain. It turns into text, and digests, only what an earlier chain does not share."""

    def __init__(
        self, values: Sequence[tuple[str, Any]], key: str | None, earlier: Sequence["_Turns"] = ()
    ) -> None:
        self.values = values
        self._key = key
        self._digests: list[bytes] = []
        self.shared = 0
        for other in reversed(earlier):
            differences = compress(count(), map(ne, values, other.values))
            shared = next(differences, min(len(values), len(other.values)))
            if shared > self.shared:
                self.shared, self._digests = shared, other._digests[:shared]
            if shared and shared == len(other.values):
                break

    @property
    def undigested(self) -> int:
        return len(self.values) - len(self._digests)

    def turn_at(self, place: int) -> WireTurn:
        role, value = self.values[place]
        text = value if isinstance(value, str) else json.dumps(value, default=str)
        return WireTurn(well_formed(role), without_key(well_formed(text), self._key))

    def chain(self) -> Chain:
        digests = self._digests
        for place in range(len(digests), len(self.values)):
            digests.append(digest(digests[-1] if digests else b"", self.turn_at(place)))
        return Chain(digests, self.turn_at)


class ExchangeLog:
    """One session's record."""

    def __init__(self, store: Store, session_id: str) -> None:
        self._store = store
        self._session_id = session_id
        self.listener: Listener | None = None
        # Two requests of three chains each, as autonomous mode alternates between two.
        self._recent: deque[_Turns] = deque(maxlen=6)
        self.last_reply: tuple[str, str] | None = None

    @asynccontextmanager
    async def recording(self, outcome: Callable[[], SessionMessage | None]) -> AsyncIterator[None]:
        """The last request made within is kept with the message that `outcome` gives at the end."""
        exchange = _Exchange(self)
        token = current_recorder.set(exchange)
        try:
            yield
        finally:
            current_recorder.reset(token)
            message = outcome()
            parts = exchange.close(message)
            if message and parts:
                if sum(part.undigested for part in parts) > _MANY:
                    await in_thread(self._save, message, parts)
                else:
                    self._save(message, parts)

    def turns_of(self, message: SessionMessage) -> list[WireTurn]:
        """The exchange that wrote the message, or else the first on its branch that sent it."""
        tree, session_id = self._store.messages, self._session_id
        for depth in range(message.depth, tree.length(session_id)):
            (later,) = tree.page(session_id, depth, depth + 1)
            if turns := self._store.wire.read(session_id, later.id):
                return turns
            if later.role == MessageRole.ASSISTANT:
                raise NotFoundError(
                    "There is no record of this message.",
                    "It is still arriving, was never requested, or was edited, imported or forked.",
                )
        raise NotFoundError("This message has not been sent yet.")

    def _save(self, message: SessionMessage, parts: list[_Turns]) -> None:
        self._store.wire.save(self._session_id, message.id, [part.chain() for part in parts])

    def sending(self, values: Sequence[tuple[str, Any]], key: str | None) -> _Turns:
        turns = _Turns(values, key, self._recent)
        self._recent.append(turns)
        if self.listener:
            for turn in map(turns.turn_at, range(turns.shared, len(values))):
                # A format that replays a reply as it came has nothing new to show of it.
                if turn != self.last_reply:
                    self.listener(turn, True)
        return turns


class _Exchange:
    def __init__(self, wire: ExchangeLog) -> None:
        self._wire = wire
        self._prompt: Prompt | None = None
        self._key: str | None = None
        self._request: list[_Turns] = []
        self._reply: list[tuple[str, list[str]]] = []
        self._held = ""
        """The end of the reply, while it may be the start of the key."""

    def expect(self, prompt: Prompt, key: str | None) -> None:
        self._prompt, self._key = prompt, key
        self._restart()

    def request(self, turns: Sequence[tuple[str, Any]], settings: str) -> None:
        self._restart()
        # These two change now and then, which must not make every later turn a new one.
        lead = 1 if turns and turns[0][0] == MessageRole.SYSTEM else 0
        chains = ([(SETTINGS, settings)] if settings else [], turns[:lead], turns[lead:])
        self._request = [self._wire.sending(values, self._key) for values in chains]

    def reply(self, piece: str, role: str) -> None:
        begins = not self._reply or self._reply[-1][0] != role
        if begins:
            self._release()
            self._reply.append((role, []))
        self._reply[-1][1].append(piece)
        if listener := self._wire.listener:
            text, key = without_key(self._held + piece, self._key), self._key or ""
            sizes = range(min(len(key), len(text)), 0, -1)
            self._held = next((key[:size] for size in sizes if text.endswith(key[:size])), "")
            listener(WireTurn(role, well_formed(text.removesuffix(self._held))), begins)

    def close(self, message: SessionMessage | None) -> list[_Turns]:
        if not self._request and (prompt := self._prompt) and message and message.text:
            given = [(each.role.value, each.text) for each in prompt.messages]
            system = [("system", prompt.instructions)] if prompt.instructions else []
            self.request(system + given, _NOT_RECORDED)
            self.reply(message.text, MessageRole.ASSISTANT.value)
        self._release()
        reply = [(role, "".join(pieces)) for role, pieces in self._reply]
        self._wire.last_reply = reply[-1] if reply else None
        return [*self._request, _Turns(reply, self._key)] if self._request else []

    def _restart(self) -> None:
        self._release()
        self._request, self._reply = [], []

    def _release(self) -> None:
        held, self._held = self._held, ""
        if held and self._wire.listener:
            self._wire.listener(WireTurn(self._reply[-1][0], held), False)


def expect_request(prompt: Prompt, key: str | None) -> None:
    """A provider is about to be given this prompt, and holds this key."""
    if isinstance(exchange := current_recorder.get(), _Exchange):
        exchange.expect(prompt, key)
