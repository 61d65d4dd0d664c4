"""A started agent's log: the user's own copy of its messages."""

import inspect
from collections.abc import Awaitable, Sequence
from typing import Protocol, TypeVar, runtime_checkable

from agentdesk.domain.messages import SessionMessage

T = TypeVar("T")


@runtime_checkable
class Log(Protocol):
    """One log serves many agents. It runs on the event loop, so a slow one uses `async def`."""

    def context(
        self, agent_id: str, /
    ) -> Sequence[SessionMessage] | Awaitable[Sequence[SessionMessage]]:
        """That agent's messages, oldest first. An unknown id has an empty list."""

    def append(self, agent_id: str, message: SessionMessage, /) -> Awaitable[None] | None:
        """Take a new message. Each comes once, in order."""


class MemoryLog:
    """A log that keeps its entries in memory."""

    def __init__(self) -> None:
        self._messages: dict[str, list[SessionMessage]] = {}

    def context(self, agent_id: str) -> list[SessionMessage]:
        return list(self._messages.get(agent_id, ()))

    def append(self, agent_id: str, message: SessionMessage) -> None:
        self._messages.setdefault(agent_id, []).append(message)


async def settled(value: T | Awaitable[T]) -> T:
    """What a user's function gave, whether it is a `def` or an `async def`."""
    return await value if inspect.isawaitable(value) else value
