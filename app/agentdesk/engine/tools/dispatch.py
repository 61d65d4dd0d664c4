"""Starts the calls that may run: read-only ones together, the rest in the model's order."""

import asyncio
from collections.abc import Sequence
from itertools import groupby

from agentdesk.domain.calls import CallState, ToolCall, ToolType, WaitPolicy
from agentdesk.domain.errors import NotFoundError
from agentdesk.domain.events import CallRequest
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.engine.agent import Agent
from agentdesk.engine.agent_choice import agent_of_call
from agentdesk.engine.call_states import NOT_STARTED
from agentdesk.engine.session.session import Session
from agentdesk.engine.tools.context import CallContext
from agentdesk.engine.tools.execution import execute
from agentdesk.engine.tools.review import CallReviewer
from agentdesk.engine.tools.toolset import AvailableTool, gather_tools
from agentdesk.store.calls import OPEN

_BLOCKING = NOT_STARTED | {CallState.INTERRUPTED}
_NO_AGENT = "The agent that made this call no longer exists, so it was not started."


class Dispatcher:
    """Starts a session's calls once they are allowed."""

    def __init__(
        self, session: Session, agent: Agent, tools: dict[str, AvailableTool], wait_for: WaitPolicy
    ) -> None:
        self.reviewer = CallReviewer(session, agent, tools)
        self._session = session
        self._agent = agent
        self._tools = tools
        self._wait_for = wait_for
        self._left: dict[str, CallState] = {}
        """The state in which the last pass left each call."""

    async def advance(self) -> None:
        """Take every call of the session as far as it can go without anyone's word."""
        waiting = [call for call in self._session.waiting_calls() if not call.parent_id]
        self._left = {call.id: call.state for call in waiting}
        for _, calls in groupby(waiting, lambda call: call.message_id):
            await self._advance_as_made(list(calls))

    async def add_call(self, request: CallRequest, label: str, why_ask: str = "") -> ToolCall:
        """Store one call that no model asked for, in a reply whose text is `label`.

        `advance` then takes it on, under the rules. With `why_ask`, no rule may decide it.
        """
        call = await self.reviewer.review_unrequested(request)
        if why_ask:
            call.must_ask, call.why_asked = True, why_ask
        message = SessionMessage(
            role=MessageRole.ASSISTANT,
            text=label,
            requested_actions=[call],
            agent_id=self._agent.spec.id,
        )
        stored = self._session.append(message).requested_actions
        self._session.call_states.created(stored)
        return stored[0]

    def is_behind(self, waiting: Sequence[ToolCall]) -> bool:
        """Whether someone has moved a call since the last pass looked at it."""
        now = {call.id: call.state for call in waiting if not call.parent_id}
        return now != {call_id: state for call_id, state in self._left.items() if state in OPEN}

    async def _advance_as_made(self, calls: Sequence[ToolCall]) -> None:
        """A round runs under the agent that made it. If that one is gone, it does not run."""
        session = self._session
        if not (unstarted := [call for call in calls if call.state in NOT_STARTED]):
            return await self._advance_round(calls)
        try:
            maker = agent_of_call(unstarted[0], session, self._agent)
        except NotFoundError:
            for call in unstarted:
                session.call_states.fail_to_start(call.id, _NO_AGENT)
                self._left[call.id] = CallState.FAILED
            return None
        if maker is self._agent:
            return await self._advance_round(calls)
        other = Dispatcher(session, maker, await gather_tools(maker, session), self._wait_for)
        await other._advance_round(calls)
        self._left |= other._left

    async def _advance_round(self, calls: Sequence[ToolCall]) -> None:
        """Each group waits until nothing in the one before it is undecided."""
        groups: list[list[ToolCall]] = []
        for call in calls:
            if groups and self._read_only(call) and self._read_only(groups[-1][-1]):
                groups[-1].append(call)
            else:
                groups.append([call])
        for group in groups:
            # `gather` passes a cancellation on at once, so that no call starts after it.
            steps = (self._advance(call.id) for call in group)
            states = await asyncio.gather(*steps, return_exceptions=True)
            for state in states:
                if isinstance(state, BaseException):
                    raise state
            if _BLOCKING.intersection(states):
                return

    async def _advance(self, call_id: str) -> CallState:
        calls = self._session.store.calls
        call = calls.get(call_id)
        available = self._tools.get(call.tool_name)
        # Only the program that holds a tool can run it.
        foreign = call.source == "program" and (available is None or available.source != "program")
        if call.state in NOT_STARTED and not foreign:
            call = await self.reviewer.recheck(call)
            if available and call.state is CallState.APPROVED:
                await self._start(call, available)
                call = calls.get(call_id)
        self._left[call_id] = call.state
        return call.state

    async def _start(self, call: ToolCall, available: AvailableTool) -> None:
        session, timeout = self._session, available.tool.spec.timeout
        if available.is_answered:
            session.call_states.await_answer(call.id)
        elif available.tool_type is ToolType.ASYNC and session.desk.database:
            from agentdesk.engine.tools.jobs import start_job

            await start_job(session, self._agent, call)
        else:  # No other process can reach a store in memory, so there a job runs here too.
            if available.tool_type is ToolType.SYNC:
                timeout = timeout or self._agent.spec.tool_timeout
            context = CallContext(session, self._agent, call, self._wait_for)
            await execute(available.tool, context, timeout)

    def _read_only(self, call: ToolCall) -> bool:
        available = self._tools.get(call.tool_name)
        return bool(available and available.tool.spec.read_only)
