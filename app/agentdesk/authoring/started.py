"""A started agent: an assignment that takes its messages in the background, one at a time."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable
from typing import Self, Unpack

from agentdesk.authoring.logs import Log, settled
from agentdesk.authoring.streams import Broadcast, StreamEvent
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.results import AssignmentRunResult, RunResultType
from agentdesk.engine.assignment import Assignment, RunOptions
from agentdesk.engine.session.given_messages import as_message

OnMessage = Callable[["StartedAgent", SessionMessage], object]


class StartedAgent:
    """An agent at work in the background.

    Get one from `AgentDefinition.start`. `async with` waits for its work, then stops it.
    """

    def __init__(
        self, agent_id: str, assignment: Assignment, log: Log | None, on_message: OnMessage | None
    ) -> None:
        self.id = agent_id
        self.assignment = assignment
        self.log = log
        self._session = assignment.session
        self._on_message = on_message
        self._loop = asyncio.get_running_loop()
        self._work: deque[tuple[SessionMessage | None, RunOptions | None]] = deque()
        """Messages to store, each with its run's options, or None if it gets no reply."""
        self._worker: asyncio.Task[None] | None = None
        self._failure: BaseException | None = None
        self._result: AssignmentRunResult | None = None
        self._stopped = False
        self._logged = self._session.last()
        self._broadcast = Broadcast()
        self._unsubscribe = self._session.subscribe(self._broadcast.take)

    @property
    def context(self) -> list[SessionMessage]:
        """The messages so far. The prompt is not one of them."""
        return self._session.messages()

    @property
    def context_length(self) -> int:
        return self._session.length()

    def send_message(self, message: SessionMessage | str, **options: Unpack[RunOptions]) -> None:
        """Have the model answer, after any earlier messages. It returns at once, in any thread."""
        self._enqueue(as_message(message), options)

    async def append(self, *messages: SessionMessage | str) -> None:
        """Add to the context, with no reply. While the agent works, they wait their turn."""
        idle = not (self._worker or self._work)
        for message in messages:
            self._enqueue(as_message(message), None)
        if idle:
            await self.wait()

    def resume(self) -> None:
        """Go on from a breakpoint whose calls have been decided, or try a failed reply again."""
        self._enqueue(None, {})

    def stream(self) -> AsyncIterator[StreamEvent]:
        """The text of every reply from now on. It ends when the agent is stopped."""
        return self._broadcast.subscribe()

    async def wait(self) -> AssignmentRunResult | None:
        """Wait until nothing is left to do, and give the last run's result.

        It raises what the callback, the log or a bad message raised meanwhile.
        """
        if self._worker is asyncio.current_task():
            raise DefinitionError("An agent's callback cannot wait for that agent.")
        self._wake()
        while self._worker:
            await asyncio.wait([self._worker])
        failure, self._failure = self._failure, None
        if failure:
            raise failure
        return self._result

    async def stop(self) -> None:
        """Stop the reply and end the streams. Messages that were waiting are kept, unanswered."""
        if self._stopped:
            return
        self._stopped = True
        if self._worker and self._worker is not asyncio.current_task():
            self._worker.cancel()
            await asyncio.wait([self._worker])
        self._unsubscribe()
        self._broadcast.close()
        while self._work:
            await self._take(self._work.popleft()[0], None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                await self.wait()
        finally:
            await self.stop()

    def _enqueue(self, message: SessionMessage | None, options: RunOptions | None) -> None:
        if self._stopped:
            raise DefinitionError(
                f"The agent {self.id} has been stopped.", "Start it again with the same id."
            )
        self._work.append((message, options))
        self._loop.call_soon_threadsafe(self._wake)

    def _wake(self) -> None:
        if self._work and not (self._worker or self._stopped):
            self._worker = self._loop.create_task(self._take_next())
            self._worker.add_done_callback(self._finished)

    async def _take_next(self) -> None:
        await self._take(*self._work.popleft())

    def _finished(self, worker: asyncio.Task[None]) -> None:
        self._worker = None
        if worker.cancelled():
            return
        if failure := worker.exception():
            self._failure = self._failure or failure
            # Nobody may ever wait for it.
            logging.getLogger("agentdesk").error("The agent %s failed: %r", self.id, failure)
        self._wake()

    async def _take(self, message: SessionMessage | None, options: RunOptions | None) -> None:
        if message:
            await self.assignment.add_message(message)
            await self._update_log()
        if options is None:
            return
        try:
            self._result = await self.assignment.run_until_breakpoint(**options)
        finally:
            await self._update_log()
        result = self._result.last_run_result
        if self._on_message and result.messages and result.result_type != RunResultType.TOOL_CALL:
            reply = result.messages[0]
            reply.error = result.error or reply.error
            await settled(self._on_message(self, reply))

    async def _update_log(self) -> None:
        """Go by ids, which only grow: a reply that is tried again takes the same depth."""
        if self.log is None:
            return
        depth, known = (self._logged.depth, self._logged.id or 0) if self._logged else (0, 0)
        for message in self._session.messages(depth):
            never_began = message.incomplete and not (message.text or message.requested_actions)
            if (message.id or 0) > known and not never_began:
                await settled(self.log.append(self.id, message))
                self._logged = message
