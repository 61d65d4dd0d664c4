"""Runs sessions for a long-lived interface: sending, queueing, retrying and stopping."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from agentdesk.domain.calls import CallState
from agentdesk.domain.errors import (
    AgentdeskError,
    SessionBusyError,
)
from agentdesk.domain.events import CallEvent, RunEvent
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.results import RunResult, RunResultType
from agentdesk.engine.agent import Agent
from agentdesk.engine.agent_choice import choose, for_waiting_calls
from agentdesk.engine.assignment import Assignment, check_agent
from agentdesk.engine.desk import Desk
from agentdesk.engine.loop.turn import continuable_reply
from agentdesk.engine.session.session import Session
from agentdesk.service.autonomous import AutonomousRun
from agentdesk.service.watcher import StoreChangedEvent, StoreWatcher, WatcherEvent
from agentdesk.system.threads import in_thread


@dataclass(frozen=True, slots=True)
class BusyEvent:
    """The runner began or ceased to work on a session, which may take several queued turns.

    `error` is one that the transcript does not show by itself.
    """

    running: bool
    error: str | None = None


@dataclass(frozen=True, slots=True)
class QueueEvent:
    """The messages that wait for the reply to end have changed."""


RunnerEvent = RunEvent | BusyEvent | QueueEvent | WatcherEvent
_Work = Callable[[Assignment], Awaitable[RunResult]]


class SessionRunner:
    """Runs the turns of many sessions side by side, on one event loop.

    `listener` gets each event with its session's id, or with None if it concerns them all.
    """

    def __init__(self, desk: Desk, listener: Callable[[str | None, RunnerEvent], None]) -> None:
        self.desk = desk
        self.autonomous: dict[str | None, AutonomousRun] = {}
        """The sessions in autonomous mode, paused or not."""
        self._listener = listener
        self._turns: dict[str, asyncio.Task[None]] = {}
        self._sending = asyncio.Lock()
        self._unasked: set[str] = set()
        """Turns that the watcher began. Another app may get there first, which is no failure."""
        self._watcher = StoreWatcher(desk, self._hear_watch, self.is_running, self._resume_unasked)

    def is_running(self, session_id: str | None) -> bool:
        return session_id in self._turns

    def is_unsaved(self, message_id: int | None) -> bool:
        """Whether a reply that the store refused has still not been stored."""
        return message_id in self.desk.store.deferred

    def require_idle(self, session: Session) -> None:
        if self.is_running(session.id):
            raise SessionBusyError("A reply is under way.", "Stop it first.")

    async def send(self, session: Session, message: SessionMessage) -> None:
        """Store the message and have it answered, now or after the reply under way.

        If this raises, nothing was stored. `message.agent_id` asks that agent, this once.
        """
        async with self._sending:  # Messages keep the order in which they were sent.
            assignment = Assignment(await self.agent_for(session, message.agent_id), session)
            if (turn := self._turns.get(session.id)) and turn.done():
                await asyncio.sleep(0)  # It will not look at the queue again.
            if taken_over := self.autonomous.pop(session.id, None):
                taken_over.pause()
            if self.is_running(session.id):
                self.desk.store.drafts.enqueue(session.id, message)
                self._listener(session.id, QueueEvent())
                return
            with self.relaying(session):
                while await self._send_queued(assignment):
                    pass
                await assignment.add_message(message)
            self.resume(session, message.agent_id)

    async def start_autonomous(self, session: Session, autonomous: AutonomousRun) -> None:
        """Have the user's turns written, until `stop` pauses that or `send` takes over."""
        await self.agent_for(session)
        if (turn := self._turns.get(session.id)) and (turn.done() or turn.cancelling()):
            await asyncio.wait([turn])
        if (former := self.autonomous.get(session.id, autonomous)) is not autonomous:
            former.pause()
        self.autonomous[session.id], autonomous.paused = autonomous, False

        async def begin(assignment: Assignment) -> RunResult:
            return await autonomous.opening(session) or await self._answer(assignment)

        if not self.is_running(session.id):
            self._start(session, None, begin)

    async def continue_reply(self, session: Session) -> None:
        """Have the agent that wrote the last reply go on with it, on a new branch."""
        writer = continuable_reply(session).agent_id
        is_guest = writer != session.info.agent_id and writer in self.desk.agents.ids()
        agent_id = writer if is_guest else None
        await self.agent_for(session, agent_id)
        self.require_idle(session)
        self._start(session, agent_id, self._continue)

    async def compact(self, session: Session) -> None:
        """Have all but the newest messages summarised. It runs, and is stopped, like a turn."""
        await self.agent_for(session)
        self.require_idle(session)
        self._start(session, None, self._compact)

    def resume(self, session: Session, agent_id: str | None = None) -> None:
        """Go on from wherever the session stands."""
        if not self.is_running(session.id):
            self._start(session, agent_id, self._answer)

    def stop(self, session_id: str) -> None:
        if autonomous := self.autonomous.get(session_id):
            autonomous.pause()
        if (turn := self._turns.get(session_id)) and not turn.cancelling():
            turn.cancel()

    def poll_now(self) -> None:
        """Have the watcher look at the store now, after a change made here. Any thread may ask."""
        self._watcher.poll_now()

    async def watch(self) -> None:
        await self._watcher.run()

    async def aclose(self) -> None:
        turns = list(self._turns.values())
        for session_id in list(self._turns):
            self.stop(session_id)
        await asyncio.gather(*turns, return_exceptions=True)
        await self.desk.aclose()

    async def agent_for(self, session: Session, agent_id: str | None = None) -> Agent:
        """The agent that answers next in the session, checked for mistakes."""
        choice = choose(self.desk, session, agent_id)
        agent = (choice if agent_id else for_waiting_calls(choice, session)).agent(self.desk)
        await in_thread(check_agent, agent, self.desk)
        return agent

    @contextmanager
    def relaying(self, session: Session) -> Iterator[None]:
        """Pass the session's events on to the listener meanwhile."""
        unsubscribe = session.subscribe(partial(self._relay, session.id))
        try:
            yield
        finally:
            unsubscribe()

    def _hear_watch(self, session_id: str | None, event: WatcherEvent) -> None:
        if isinstance(event, StoreChangedEvent) and event.restored:
            self.autonomous.clear()
        self._listener(session_id, event)

    def _resume_unasked(self, session: Session) -> None:
        self._unasked.add(session.id)
        self.resume(session)

    def _start(self, session: Session, agent_id: str | None, work: _Work) -> None:
        task = self._turns[session.id] = asyncio.create_task(self._run(session, agent_id, work))
        task.add_done_callback(partial(self._ended, session.id))
        self._listener(session.id, BusyEvent(running=True))

    async def _run(self, session: Session, agent_id: str | None, work: _Work) -> None:
        with self.relaying(session), session.claim():
            while True:
                assignment = Assignment(await self.agent_for(session, agent_id), session)
                result = await work(assignment)
                if result.error and not any(each.error for each in result.messages):
                    raise AgentdeskError(result.error)
                # A queued message would cancel an approval that the user has yet to see.
                undecided = any(c.state is CallState.AWAITING_APPROVAL for c in result.tool_calls)
                if result.result_type is RunResultType.ERROR or undecided:
                    return
                if not (message := await self._next_message(assignment, result)):
                    return
                agent_id = None if message.kind == "generated" else message.agent_id
                work = self._answer

    async def _next_message(self, assignment: Assignment, last: RunResult) -> SessionMessage | None:
        """While a turn is being generated, the user may queue one, or start another run."""
        tried = None
        while not (message := await self._send_queued(assignment)):
            autonomous = self.autonomous.get(assignment.session.id)
            if not autonomous or autonomous is tried:
                return None
            if message := await (tried := autonomous).follow(assignment, last):
                break
        return message

    async def _answer(self, assignment: Assignment) -> RunResult:
        outcome = await assignment.run_until_breakpoint(wait_for=self.desk.inbox.holds_up_a_tool)
        return outcome.last_run_result

    async def _continue(self, assignment: Assignment) -> RunResult:
        outcome = await assignment.continue_reply(wait_for=self.desk.inbox.holds_up_a_tool)
        return outcome.last_run_result

    async def _compact(self, assignment: Assignment) -> RunResult:
        await assignment.compact()
        calls = assignment.session.waiting_calls()
        return RunResult(result_type=RunResultType.MESSAGE_RESPONSE, tool_calls=calls)

    async def _send_queued(self, assignment: Assignment) -> SessionMessage | None:
        if message := await assignment.session.add_queued():
            self._listener(assignment.session.id, QueueEvent())
        return message

    def _ended(self, session_id: str, task: asyncio.Task[None]) -> None:
        del self._turns[session_id]
        if task.cancelled():
            self._watcher.leave_alone(session_id)
        error = None if task.cancelled() else task.exception()
        if session_id in self._unasked and isinstance(error, SessionBusyError):
            error = None
        self._unasked.discard(session_id)
        if error and not isinstance(error, AgentdeskError):
            logging.getLogger("agentdesk").error("A turn failed.", exc_info=error)
            error = AgentdeskError(f"The turn failed: {error!r}.", "The log has the details.")
        autonomous = self.autonomous.get(session_id)
        if autonomous and (error or not self.desk.store.calls.unsettled(session_id)):
            autonomous.pause()  # Only a call that waits leads back into the run by itself.
            if autonomous.written == autonomous.turns:
                del self.autonomous[session_id]
        self._listener(session_id, BusyEvent(running=False, error=str(error) if error else None))
        self.poll_now()

    def _relay(self, session_id: str, event: RunEvent) -> None:
        self._listener(session_id, event)
        if isinstance(event, CallEvent):
            self.poll_now()
