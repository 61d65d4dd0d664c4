"""The run loop. The app, the command line and the library all go through it."""

from contextlib import aclosing, nullcontext
from functools import partial

from agentdesk.domain.calls import ToolCall, WaitPolicy
from agentdesk.domain.errors import AgentdeskError, DefinitionError, StoreError
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.domain.results import RunResult, RunResultType
from agentdesk.domain.text import abridged
from agentdesk.engine.agent import Agent
from agentdesk.engine.loop.generation import Generation
from agentdesk.engine.loop.guidance import Guidance
from agentdesk.engine.loop.notes import with_notes
from agentdesk.engine.loop.options import PLAIN, TurnOptions, repair_request
from agentdesk.engine.loop.prompt import PromptBuilder
from agentdesk.engine.loop.reply import Reply
from agentdesk.engine.providers.connection import ProviderConnection
from agentdesk.engine.session.session import Session
from agentdesk.engine.session.tool_results import (
    append_late_results,
    close_round,
    unanswered_message,
)
from agentdesk.engine.tools.dispatch import Dispatcher
from agentdesk.engine.tools.loop_guard import LoopGuard
from agentdesk.engine.tools.toolset import AvailableTool, add_attachment_tools

_PROBLEM_LIMIT = 1_000


class Turn:
    """Runs a session until an answer, an error or a breakpoint.

    It keeps no state that a restart needs.
    """

    def __init__(
        self,
        agent: Agent,
        session: Session,
        tools: dict[str, AvailableTool],
        wait_for: WaitPolicy,
        options: TurnOptions = PLAIN,
        connection: ProviderConnection | None = None,
    ) -> None:
        """A `connection` that it is given is left open."""
        self._agent = agent
        self._session = session
        self._wait_for = wait_for
        self._tools = tools
        self._options = options
        self._repairs_left = options.repairs
        self._builder = PromptBuilder(agent, session, tools, options, session.history)
        self._dispatcher = Dispatcher(session, agent, tools, wait_for)
        self._connection = connection or session.desk.providers.connection(agent.spec, session.emit)
        self._closing = nullcontext() if connection else aclosing(self._connection)
        on_cut = partial(add_attachment_tools, tools, session)
        self._generation = Generation(
            session, agent.spec, self._connection, session.history, on_cut
        )
        self._guard = LoopGuard(agent.spec.max_rounds, session.history)
        self._reply: SessionMessage | None = None

    async def run(self, *, once: bool, continuing: bool = False) -> RunResult:
        """With `once`, it returns after one reply and leaves that reply's calls alone.

        With `continuing`, the first reply takes up the last one, on a new branch.
        """
        async with self._closing:
            result = await self._continue() if continuing else None
            while not result:
                if once and self._reply and self._reply.requested_actions:
                    return self._result(RunResultType.TOOL_CALL)
                result = self._answer() if once and self._reply else await self._step()
            return result

    async def compact(self) -> None:
        """Summarise all but the newest messages now."""
        if unanswered_message(self._session):
            raise DefinitionError(
                "The last reply's calls have no results yet.", "Decide on them, or resume, first."
            )
        async with self._closing:
            await self._session.history.refresh()
            self._session.append(await self._generation.window.summary(self._builder.prompt))

    async def _continue(self) -> RunResult | None:
        unfinished = continuable_reply(self._session)
        self._session.rewind(unfinished.depth)
        return await self._generate(unfinished)

    async def _step(self) -> RunResult | None:
        session, history = self._session, self._session.history
        await self._dispatcher.advance()
        if asking := unanswered_message(session):
            if not all(call.state.ended for call in asking.requested_actions):
                return await self._pause()
            self._guard.record(asking.requested_actions)
            close_round(session)
            if reason := self._guard.reason_to_stop():
                return RunResult(result_type=RunResultType.ERROR, messages=[asking], error=reason)
        await history.refresh()
        if history.pending:
            append_late_results(session)
            await history.refresh()
        if history.wants_reply:
            return await self._generate()
        if self._reply:
            return None if self._nudged(self._reply) else self._answer()
        if session.waiting_calls():
            return await self._pause()
        if (last := _last_reply(session)) is None:
            raise DefinitionError("There is nothing to answer yet.", "Add a message first.")
        if last.incomplete:
            session.rewind(last.depth)
            return None
        return self._answer()

    async def _generate(self, unfinished: SessionMessage | None = None) -> RunResult | None:
        session = self._session
        reply = Reply(session, self._agent.spec, self._connection.model, unfinished)
        try:
            await session.history.refresh(reply.depth)
            await self._add_notes()
            build = partial(self._builder.prompt, unfinished=unfinished)
            if await self._generation.fit_attachments(build):
                add_attachment_tools(self._tools, session)
            async with session.wire.recording(reply.so_far):
                end = await self._generation.send(build, reply)
            calls = await self._dispatcher.reviewer.review_new(end, self._guard)
        except BaseException as error:
            expected = isinstance(error, AgentdeskError)
            failed = reply.close(str(error) if expected else None)
            if not expected or isinstance(error, StoreError):
                raise
            return RunResult(result_type=RunResultType.ERROR, messages=[failed], error=failed.error)
        message = self._reply = reply.finish(end, calls)
        session.call_states.created(message.requested_actions)
        if message.error and (end.reason != "length" or not message.text.strip()):
            return self._result(RunResultType.ERROR, message.error)
        return None

    async def _add_notes(self) -> None:
        session, model = self._session, await self._generation.window.model()
        if noted := await with_notes(self._agent, session, self._tools, session.history, model):
            session.update(noted)
            session.history.replace(noted)

    async def _pause(self) -> RunResult | None:
        """Return at the breakpoint, or wait there until one of its calls has moved."""

        def is_awaited(calls: list[ToolCall]) -> bool:
            return any(map(self._wait_for, calls))

        waiting = self._session.waiting_calls()
        if not waiting or self._dispatcher.is_behind(waiting):
            return None
        if not is_awaited(waiting):
            return self._result(RunResultType.TOOL_CALL)
        await self._session.call_states.changed(waiting, is_awaited, questions=True, announce=True)
        return None

    def _nudged(self, reply: SessionMessage) -> bool:
        """Whether the model has been given one more chance to act."""
        model, options = self._connection.model, self._options
        if (
            not (model and model.needs_guidance)
            or options.is_typed
            or options.action_choice == "none"
        ):
            return False
        tools = [available.tool.spec for available in self._tools.values()]
        if nudge := Guidance(self._session.history, tools).nudge(reply):
            self._reply = None
            self._session.append(nudge)
        return bool(nudge)

    def _answer(self) -> RunResult | None:
        """None: the model has been asked to correct it."""
        result = self._result(RunResultType.MESSAGE_RESPONSE)
        if not (self._options.is_typed and result.messages):
            return result
        try:
            result.output = self._options.read(result.messages[0].text)
        except ValueError as error:
            problem = abridged(str(error), _PROBLEM_LIMIT)
            if self._repairs_left <= 0:
                why = f"The model's answer is not of the form that was asked for. {problem}"
                return self._result(RunResultType.ERROR, why)
            self._repairs_left -= 1
            self._reply = None
            self._session.append(repair_request(problem))
            return None
        return result

    def _result(self, kind: RunResultType, error: str | None = None) -> RunResult:
        last = _last_reply(self._session)
        return RunResult(
            result_type=kind,
            messages=[last] if last else [],
            tool_calls=self._session.waiting_calls(),
            error=error,
        )


def continuable_reply(session: Session) -> SessionMessage:
    if (last := _last_reply(session)) is None or last.requested_actions:
        raise DefinitionError(
            "There is no reply to continue.", "Only the last one can be, if it called no tool."
        )
    return last


def _last_reply(session: Session) -> SessionMessage | None:
    """The reply that ends the branch, notes and summaries aside."""
    for message in session.newest_first():
        if message.role != MessageRole.SYSTEM:
            return message if message.role == MessageRole.ASSISTANT else None
    return None
