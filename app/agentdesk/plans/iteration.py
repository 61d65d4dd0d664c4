"""One iteration of a session: its preCalls, its prePrompts and its prompt, with attempts."""

from dataclasses import dataclass, replace
from typing import Any

from agentdesk.domain.events import WarningEvent
from agentdesk.domain.json_schema import check
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.domain.results import RunResultType
from agentdesk.engine.agent import Agent
from agentdesk.engine.assignment import Assignment
from agentdesk.engine.loop.options import TurnOptions, repair_request
from agentdesk.engine.session.session import Session
from agentdesk.plans.calls import Material, make_pre_calls
from agentdesk.plans.coverage import Coverage
from agentdesk.plans.format import Json, PlanSession
from agentdesk.plans.resources import Loaded, Resources
from agentdesk.plans.schemas import asked, completed
from agentdesk.plans.scope import Scope
from agentdesk.plans.slots import CheckedConnection
from agentdesk.plans.templates import as_json
from agentdesk.plans.tools import equipped, with_tools
from agentdesk.plans.work import AttemptError, Work

_NO_VALUE = "<no value>"


class NoReplyError(AttemptError):
    """The server did not finish a reply."""


@dataclass(frozen=True)
class Task:
    """What the iterations of one session share."""

    session: PlanSession
    schema: Json | None
    resources: Resources


class Iteration:
    """One iteration of a plan's session.

    Its step says how far the conversation has come, so any attempt goes on from there.
    """

    def __init__(
        self, work: Work, task: Task, loaded: Loaded, connection: CheckedConnection
    ) -> None:
        self._work = work
        self._connection = connection
        self._task = task
        self._session = task.session
        self._loaded = loaded
        self._afresh = work.step.state == "failed"

    async def run(self) -> None:
        work = self._work
        with work.running():
            loaded = await self._task.resources.load_own(work, self._loaded)
            for left in reversed(range(self._session.attempts)):
                try:
                    async with work.timed(self._session.timeout):
                        work.step.output = await self._attempt(loaded)
                    break
                except AttemptError:
                    await self._connection.aclose()  # The server may come back elsewhere.
                    if not left:
                        raise
                    await self._say_what_was_wrong()
            work.run.mark(work.step, "done")

    async def _attempt(self, loaded: Loaded) -> Json:
        work, session, step = self._work, self._session, self._work.step
        calls = await make_pre_calls(work, session.pre_calls, session.tools, loaded.scope)
        scope, has_prompt = calls.scope, bool(session.prompt.strip())
        if not (session.pre_prompt or has_prompt):
            return calls.output
        conversation = work.conversation()
        opening = _context(session, scope) + calls.shown + loaded.first
        coverage = Coverage(conversation, opening + loaded.last, work.run.listener)
        while step.stage < len(session.pre_prompt):
            if self._afresh and not _has_calls(conversation, step.stage_depth):
                conversation.rewind(step.stage_depth)  # Its files may fit now.
            agent = await equipped(work.agent, conversation, session.tools, work.run.plan, scope)
            material = Material() if step.stage else opening
            await self._ask(agent, session.pre_prompt[step.stage], material, scope, None, coverage)
            step.stage, step.stage_depth = step.stage + 1, conversation.length()
            work.run.desk.store.plans.save(work.run.id, step)
            self._afresh = False
        if not has_prompt:
            return calls.output
        if self._afresh:  # A resumed run does not carry on an exchange that got nowhere.
            conversation.rewind(step.stage_depth)
            self._afresh = False
        material = (Material() if step.stage else opening) + loaded.last
        schema, agent = self._task.schema, with_tools(work.agent, [])
        answer = await self._ask(agent, session.prompt, material, scope, asked(schema), coverage)
        if schema is None:
            return calls.output | {step.name: [answer]}
        own = {name: value for name, value in answer.items() if name in schema["properties"]}
        if (whole := completed(own, schema, scope.argument)) != own:
            check(whole, schema, "what `x-value` gives")
        return {**calls.output, **whole}

    async def _ask(
        self,
        agent: Agent,
        prompt: str,
        material: Material,
        scope: Scope,
        schema: Json | None,
        coverage: Coverage,
    ) -> Any:
        work, conversation = self._work, self._work.conversation()
        assignment = Assignment(agent, conversation, connection=self._connection)
        if conversation.length() <= work.step.stage_depth:
            if _NO_VALUE in (rendered := scope.render(prompt)) and _NO_VALUE not in prompt:
                why = f"A prompt of `{work.step.name}` says {_NO_VALUE} for a name that has none."
                work.run.listener(WarningEvent(why))
            text = "\n\n".join([*material.blocks, rendered])
            await assignment.add_message(SessionMessage(text=text, files=material.files))
        is_last = work.step.stage == len(self._session.pre_prompt)
        self._connection.check = coverage.check
        while True:
            outcome = await assignment.run_until_breakpoint(
                output=schema,
                repairs=0,
                action_choice="none" if is_last else "auto",
                wait_for=work.waits_inside,
            )
            result = outcome.last_run_result
            if coverage.failure:
                raise coverage.failure
            if result.result_type is RunResultType.ERROR:
                replied = any(message.usage for message in result.messages)
                cut = next((m.error for m in result.messages if m.error != result.error), None)
                raise (AttemptError if replied else NoReplyError)(result.error or "", cut or "")
            if self._session.resources:
                coverage.check_replies(result.messages)
            if not result.tool_calls:
                return result.messages[0].text if schema is None else result.output
            await work.pause(conversation, result.tool_calls)

    async def _say_what_was_wrong(self) -> None:
        """Only about an answer that the model finished. One that broke off is asked for again."""
        work = self._work
        if not work.step.session_id or work.step.stage < len(self._session.pre_prompt):
            return
        last = work.conversation().last()
        if not (self._task.schema and last and last.role == MessageRole.ASSISTANT and last.usage):
            return
        try:
            TurnOptions(asked(self._task.schema)).read(last.text)
        except ValueError as error:
            problem = "It was too long, and was cut off." if last.incomplete else str(error)
            await work.conversation().add_message(repair_request(problem))


def _has_calls(conversation: Session, start: int) -> bool:
    return any(message.requested_actions for message in conversation.messages(start))


def _context(session: PlanSession, scope: Scope) -> Material:
    if session.context is False:
        return Material()
    text = as_json(scope.context) if session.context is True else scope.render(session.context)
    return Material([f"<context>\n{text}\n</context>"] if text else [])


def for_item(loaded: Loaded, item: Any) -> Loaded:
    return replace(loaded, scope=loaded.scope.with_names(it=item))
