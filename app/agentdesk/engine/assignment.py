"""An agent assigned to a session."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from typing import Any, Self, TypedDict, TypeVar, Unpack, overload

from agentdesk.domain.assignments import AssignmentSpec, SessionSpec, inherit
from agentdesk.domain.calls import ToolCall, ToolCallResult, WaitPolicy
from agentdesk.domain.errors import DefinitionError, NotFoundError
from agentdesk.domain.events import TurnEndEvent, TurnStartEvent
from agentdesk.domain.files import SessionFile
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.prompt import Prompt
from agentdesk.domain.results import AssignmentRunResult, TypedRunResult
from agentdesk.domain.specs import ToolSpec
from agentdesk.domain.tools import Tool
from agentdesk.engine.agent import Agent
from agentdesk.engine.desk import Desk
from agentdesk.engine.loop.options import PLAIN, TurnOptions, output_form
from agentdesk.engine.loop.prompt import preview
from agentdesk.engine.loop.turn import Turn
from agentdesk.engine.providers.connection import ProviderConnection
from agentdesk.engine.session.session import Session
from agentdesk.engine.session.tool_results import cancel_after_stop
from agentdesk.engine.tools.toolset import gather_tools, tool_sources
from agentdesk.system.threads import in_thread

T = TypeVar("T")


class RunOptions(TypedDict, total=False):
    """The keyword options of a run."""

    repairs: int
    """How often the model is asked to correct a typed answer. The default is 2."""
    action_choice: str
    """`auto` or `none`; or for the first reply, `required` or a tool's name."""
    headers: Mapping[str, str]
    """Further HTTP headers."""


def _never(call: ToolCall) -> bool:
    return False


class Assignment:
    """An agent assigned to a session. Every interface runs its turns through one."""

    def __init__(
        self, agent: Agent, session: Session, *, connection: ProviderConnection | None = None
    ) -> None:
        """A `connection` to the agent's server lets many short runs, in turn, connect only once."""
        for given, kind in ((agent, Agent), (session, Session)):
            if not isinstance(given, kind):
                raise DefinitionError(
                    f"Assignment needs {kind.__name__}, not {type(given).__name__}.",
                    "Get them with `await Agent.from_spec(...)` and `await Session.new()`.",
                )
        self.agent = agent
        self.session = session
        self._tools: list[Tool | ToolSpec] = []
        self._options = PLAIN
        self._connection = connection

    @classmethod
    async def from_spec(cls, spec: AssignmentSpec, desk: Desk | None = None) -> Self:
        spec, desk = AssignmentSpec.parse(spec, "The assignment"), Desk.or_default(desk)
        inherited = {
            "tools": [*spec.agent.tools, *spec.additional_tools],
            "parameters": inherit(spec.parameters, spec.agent.parameters),
        }
        agent = Agent(spec.agent.model_copy(update=inherited))
        desk.plugins.provider(agent.spec.type)
        session = await Session.from_spec(spec.session, desk)
        session.parameters.update(inherit(spec.parameters, spec.session.parameters))
        assignment = cls(agent, session)
        if query := spec.query or (None if session.length() else agent.spec.default_query):
            await assignment.add_message(query)
        return assignment

    @classmethod
    async def from_prompt(cls, agent: Agent, prompt: Prompt, desk: Desk | None = None) -> Self:
        """A new session with the prompt's messages. The rest of the prompt holds for every run."""
        if prompt.max_tokens:
            agent, sampling = copy(agent), agent.spec.sampling | {"max_tokens": prompt.max_tokens}
            agent.spec = agent.spec.model_copy(update={"sampling": sampling})
        assignment = cls(
            agent, await Session.from_spec(SessionSpec(messages=prompt.messages), desk)
        )
        assignment.add_tools(
            action
            for action in prompt.actions
            if action.name not in agent.tools and action.name not in agent.spec.tools
        )
        assignment._options = TurnOptions(
            output_schema=prompt.output_schema and output_form(prompt.output_schema)[0],
            action_choice=prompt.action_choice,
            headers=prompt.headers,
            instructions=prompt.instructions,
        )
        return assignment

    def add_tools(self, tools: Iterable[Tool | ToolSpec]) -> None:
        """For this assignment only, so that one agent can serve many."""
        agent = self._equipped()
        held = len(agent.tools)
        self._tools += list(agent.add_tools(tools).tools.values())[held:]

    async def add_message(self, message: SessionMessage | str) -> SessionMessage:
        return await self.session.add_message(message)

    async def add_file(self, file: SessionFile) -> SessionFile:
        return await self.session.add_file(file)

    @overload
    async def run_until_breakpoint(
        self, *, output: None = None, wait_for: WaitPolicy = ..., **options: Unpack[RunOptions]
    ) -> AssignmentRunResult: ...
    @overload
    async def run_until_breakpoint(
        self, *, output: type[T], wait_for: WaitPolicy = ..., **options: Unpack[RunOptions]
    ) -> TypedRunResult[T]: ...
    @overload
    async def run_until_breakpoint(
        self, *, output: object, wait_for: WaitPolicy = ..., **options: Unpack[RunOptions]
    ) -> TypedRunResult[Any]: ...
    async def run_until_breakpoint(
        self, *, output: Any = None, wait_for: WaitPolicy = _never, **options: Unpack[RunOptions]
    ) -> AssignmentRunResult:
        """Run until there is an answer, an error, or calls that wait.

        With `output`, a type or a JSON Schema, the result's `value` is the validated answer.
        It keeps waiting, and keeps the session, while `wait_for` is true of a call that waits.
        Cancelling it stops the reply or the running tool. A reply that was left incomplete is
        tried again on a new branch.
        """
        return await self._run(self._turn_options(output, options), wait_for)

    async def run_once(self, **options: Unpack[RunOptions]) -> AssignmentRunResult:
        """Get one reply, and run none of its calls."""
        return await self._run(self._turn_options(None, options), _never, once=True)

    async def continue_reply(self, *, wait_for: WaitPolicy = _never) -> AssignmentRunResult:
        """Have the last reply taken up where it ended, on a new branch, and run on from there."""
        return await self._run(self._turn_options(None, {}), wait_for, continuing=True)

    async def compact(self) -> None:
        """Have all but the newest messages summarised now."""
        with self.session.claim():
            await (await self._turn(self._turn_options(None, {}), _never)).compact()

    async def preview(
        self,
        draft: SessionMessage | str | None = None,
        *,
        output: type | Mapping[str, Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> Prompt:
        """The `Prompt` that a run would send next, after `draft` if there is one.

        Nothing is stored or generated, though the server is asked about its model.
        """
        agent, turn_options = self._equipped(), self._turn_options(output, options)
        tools = await gather_tools(agent, self.session)
        message = None if draft is None else self.session.drafted(draft)
        turn_options = turn_options if message else self._resumed(turn_options)
        return await preview(agent, self.session, tools, turn_options, message)

    async def submit_tool_calls(self, results: Iterable[ToolCallResult]) -> None:
        """Record the results of calls that wait. The next run gives them to the model."""
        desk = self.session.desk
        if isinstance(results, ToolCallResult):
            raise DefinitionError("Results are given as a list.", "Write [result].")
        results = list(results)
        for result in results:
            if desk.store.calls.get(result.tool_call.id).session_id != self.session.id:
                raise NotFoundError(f"Call {result.tool_call.id} belongs to another session.")
        for result in results:
            await desk.inbox.answer(
                result.tool_call.id, result.text, files=result.files, error=result.error
            )

    def _equipped(self) -> Agent:
        agent = copy(self.agent)
        agent.tools = self.agent.tools
        return agent.add_tools(self._tools)

    def _turn_options(self, output: Any, options: RunOptions) -> TurnOptions:
        if unknown := options.keys() - RunOptions.__optional_keys__:
            raise TypeError(f"A run has no option {min(unknown)!r}.")
        base = self._options
        if output is not None:
            schema, validate = output_form(output)
            base = replace(base, output_schema=schema, validate=validate)
        return replace(
            base,
            repairs=options.get("repairs", base.repairs),
            action_choice=options.get("action_choice", base.action_choice),
            headers={**base.headers, **options.get("headers", {})},
            instructions="\n\n".join(filter(None, [self.agent.instructions(), base.instructions])),
        )

    def _resumed(self, turn_options: TurnOptions) -> TurnOptions:
        """A run that was begun as a typed one stays so, whoever goes on with it."""
        if turn_options.is_typed:
            return turn_options
        schema = self.session.store.output_schemas.current(self.session.id)
        return replace(turn_options, output_schema=schema)

    async def _turn(self, turn_options: TurnOptions, wait_for: WaitPolicy) -> Turn:
        agent, session = self._equipped(), self.session
        if any(plugin.is_third_party for plugin in session.desk.installed.all()):
            await in_thread(check_agent, agent, session.desk)  # One may be slow to load.
        else:
            check_agent(agent, session.desk)
        tools = await gather_tools(agent, session)
        return Turn(agent, session, tools, wait_for, turn_options, self._connection)

    async def _run(
        self,
        options: TurnOptions,
        wait_for: WaitPolicy,
        *,
        once: bool = False,
        continuing: bool = False,
    ) -> AssignmentRunResult:
        session, result = self.session, None
        with ExitStack() as ending, session.claim():
            session.emit(TurnStartEvent())
            ending.callback(lambda: session.emit(TurnEndEvent(result)))
            session.store.parameters.save(session.id)
            if options.output_schema is not None:
                session.store.output_schemas.keep(session.id, options.output_schema)
            options = self._resumed(options)
            try:
                turn = await self._turn(options, wait_for)
                result = await turn.run(once=once, continuing=continuing)
            except asyncio.CancelledError:
                cancel_after_stop(session)
                raise
        kind = TypedRunResult if options.is_typed else AssignmentRunResult
        return kind(session_id=session.id, last_run_result=result)


def check_agent(agent: Agent, desk: Desk) -> None:
    """Raise if it names a provider or a tool that does not exist."""
    desk.plugins.provider(agent.spec.type)
    tool_sources(agent, desk)
