"""One step at work: its stored sessions, its clock, and its breakpoints."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agentdesk.domain.calls import ToolCall, WaitPolicy
from agentdesk.domain.errors import AgentdeskError, NotFoundError, StoreError
from agentdesk.domain.events import CallEvent, RunEvent, StatusEvent, WarningEvent
from agentdesk.domain.text import well_formed
from agentdesk.engine.agent import Agent
from agentdesk.engine.agent_choice import Choice
from agentdesk.engine.desk import Desk
from agentdesk.engine.session.session import Session
from agentdesk.plans.check import seconds
from agentdesk.plans.format import Plan
from agentdesk.plans.progress import PlanListener, StepStatus
from agentdesk.store.plans import RunOrder, Step, StepState


class AttemptError(AgentdeskError):
    """A failure that another attempt may not meet."""


class Breakpoint(Exception):
    """A call waits in the inbox, and the run does not wait with it."""


@dataclass(frozen=True)
class Run:
    """What all the steps of a run share."""

    id: str
    desk: Desk
    order: RunOrder
    plan: Plan
    wait_for: WaitPolicy
    listener: PlanListener

    @property
    def folder(self) -> Path:
        return self.order.path.parent if self.order.path else self.order.workspace

    def choice(self, agent_id: str) -> Choice:
        """The agent that a session names, or else the run's."""
        return Choice(agent_id) if agent_id else Choice(self.order.agent_id, self.order.overrides)

    def mark(self, step: Step, state: StepState, error: str | None = None) -> None:
        step.state, step.error = state, error and well_formed(error)
        self.desk.store.plans.save(self.id, step)
        self.listener(StepStatus.of(step))


class Work:
    """One step of a run, while it is carried out."""

    def __init__(self, run: Run, step: Step, choice: Choice, agent: Agent) -> None:
        self.run = run
        self.step = step
        self.agent = agent
        self.failure: AgentdeskError | None = None
        self._choice = choice
        self._clock: asyncio.Timeout | None = None
        self._sessions: dict[str, Session] = {}
        self._held = ExitStack()

    @contextmanager
    def running(self) -> Iterator[None]:
        """A failure or a breakpoint ends the block, and becomes the step's state."""
        try:
            with self._held:
                self.run.mark(self.step, "running")
                yield
        except Breakpoint:
            self.run.mark(self.step, "waiting")
        except StoreError:
            raise
        except AgentdeskError as error:
            self.failure = error
            self.run.mark(self.step, "failed", str(error))

    @asynccontextmanager
    async def timed(self, duration: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds(duration)) as self._clock:
                yield
        except TimeoutError:
            raise AttemptError(f"It timed out after {duration}.") from None
        finally:
            self._clock = None

    def conversation(self) -> Session:
        return self._session("session_id")

    def calls_session(self) -> Session:
        return self._session("calls_session_id")

    def waits_inside(self, call: ToolCall) -> bool:
        """The run loop itself waits only for the question of a tool that it is running."""
        return self.run.desk.inbox.holds_up_a_tool(call) and self.run.wait_for(call)

    async def pause(self, session: Session, calls: Sequence[ToolCall]) -> None:
        """Wait until one of the calls has moved, off the clock, or raise `Breakpoint`."""
        clock, loop = self._clock, asyncio.get_running_loop()
        deadline, began = clock.when() if clock else None, loop.time()
        if clock:
            clock.reschedule(None)
        self.run.mark(self.step, "waiting")
        states, wait_for = session.call_states, self.run.wait_for
        if not await states.changed(calls, lambda now: any(map(wait_for, now)), questions=True):
            raise Breakpoint
        if clock and deadline:
            clock.reschedule(deadline + loop.time() - began)
        self.run.mark(self.step, "running")

    def _session(self, column: str) -> Session:
        if column not in self._sessions:
            with self.run.desk.store.database.write():
                session = self._sessions[column] = self._stored(column) or self._new(column)
                for rule in self.run.order.allow:
                    session.allow(rule)
                self._held.enter_context(session.claim())
            self._held.callback(session.subscribe(self._pass_on))
            self.run.listener(StepStatus.of(self.step))
        return self._sessions[column]

    def _stored(self, column: str) -> Session | None:
        with suppress(NotFoundError):  # The user may have deleted it.
            if session_id := getattr(self.step, column):
                return self.run.desk.session(session_id)
        return None

    def _new(self, column: str) -> Session:
        desk, step, choice = self.run.desk, self.step, self._choice
        session = desk.new_session(self.run.order.workspace, "plan")
        title = StepStatus.of(step).title
        desk.store.sessions.update(
            session.id, title=title, agent_id=choice.agent_id, overrides=choice.overrides
        )
        setattr(step, column, session.id)
        if column == "session_id":
            step.stage = step.stage_depth = 0
        desk.store.plans.save(self.run.id, step)
        return session

    def _pass_on(self, event: RunEvent) -> None:
        if isinstance(event, CallEvent | StatusEvent | WarningEvent):
            self.run.listener(event)
