"""The text of a session's replies, as `begin`, `text` and `end` events for many subscribers."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Literal
from weakref import WeakSet

from agentdesk.domain.events import MessageEvent, RewriteEvent, RunEvent, TextDelta


@dataclass(frozen=True, slots=True)
class StreamEvent:
    """The beginning, a piece or the end of a started agent's reply.

    `content` is a piece of the reply in a `text` event, and None in the others.
    """

    type: Literal["begin", "text", "end"]
    content: str | None = None


class Broadcast:
    """Passes replies on to many subscribers.

    Each subscriber has a queue of its own, so a slow one loses nothing and delays nobody.
    """

    def __init__(self) -> None:
        self._queues: WeakSet[asyncio.Queue[StreamEvent | None]] = WeakSet()
        self._current: list[StreamEvent] = []
        self._closed = False

    def subscribe(self) -> AsyncIterator[StreamEvent]:
        """One who joins in the middle of a reply gets it from its `begin`."""
        queue: asyncio.Queue[StreamEvent | None] = asyncio.Queue()
        for event in [None] if self._closed else self._current:
            queue.put_nowait(event)
        self._queues.add(queue)

        async def events() -> AsyncIterator[StreamEvent]:
            while event := await queue.get():
                yield event

        return events()

    def take(self, event: RunEvent) -> None:
        match event:
            case TextDelta(text):
                self._text(text)
            case RewriteEvent(text):
                self._end()
                self._text(text)
            case MessageEvent(streaming=False):
                self._end()

    def close(self) -> None:
        self._closed = True
        for queue in self._queues:
            queue.put_nowait(None)

    def _text(self, text: str) -> None:
        if text:
            if not self._current:
                self._send(StreamEvent("begin"))
            self._send(StreamEvent("text", text))

    def _end(self) -> None:
        if self._current:
            self._send(StreamEvent("end"))
            self._current = []

    def _send(self, event: StreamEvent) -> None:
        self._current.append(event)
        for queue in self._queues:
            queue.put_nowait(event)
