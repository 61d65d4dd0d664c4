"""Sharing a run's workers among its iterations, so that the server is never left idle."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from agentdesk.domain.events import EndEvent
from agentdesk.domain.prompt import Prompt
from agentdesk.domain.specs import AgentSpec
from agentdesk.engine.providers.connection import ProviderConnection, Receiver
from agentdesk.plans.work import Run

START_GAP = 0.011
"""Seconds between two starts. With less than an iteration costs this process, they bunch up."""
HEAD_START = 0.004
"""Seconds in which the next request is sent, before this reply is checked and stored."""


class Slots:
    def __init__(self, count: int) -> None:
        self.count = count
        self._free = asyncio.Semaphore(count)
        self._next_start = 0.0

    @asynccontextmanager
    async def taken(self) -> AsyncIterator[None]:
        """Requests that begin together hold each other up, and then end together again."""
        async with self._free:
            now = asyncio.get_running_loop().time()
            start = max(now, self._next_start)
            self._next_start = start + START_GAP
            await asyncio.sleep(start - now)
            yield


class CheckedConnection(ProviderConnection):
    """A connection on which a request is sent only if `check` does not raise."""

    def __init__(self, run: Run, agent: AgentSpec) -> None:
        super().__init__(agent, run.desk.providers.make, run.listener)
        self.check: Callable[[], None] = lambda: None

    async def stream(self, prompt: Prompt, reply: Receiver) -> EndEvent:
        self.check()
        return await super().stream(prompt, reply)


class SlottedConnection(CheckedConnection):
    """Takes a slot only for the request, so that files are read and results stored meanwhile."""

    def __init__(self, run: Run, agent: AgentSpec, slots: Slots) -> None:
        super().__init__(run, agent)
        self._slots = slots

    async def stream(self, prompt: Prompt, reply: Receiver) -> EndEvent:
        async with self._slots.taken():
            end = await super().stream(prompt, reply)
        await asyncio.sleep(HEAD_START)
        return end
