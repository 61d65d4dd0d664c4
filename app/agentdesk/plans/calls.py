"""The calls that a plan makes itself. They are rows like a model's, under the same rules."""

import json
import re
from dataclasses import dataclass, field

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.errors import NotFoundError, ToolError
from agentdesk.domain.events import CallRequest
from agentdesk.domain.files import SessionFile
from agentdesk.domain.messages import SessionMessage
from agentdesk.engine.session.tool_results import close_round, unanswered_message
from agentdesk.engine.tools.dispatch import Dispatcher
from agentdesk.engine.tools.toolset import AvailableTool, gather_tools
from agentdesk.plans.format import Json, PlanCall, PlanTool
from agentdesk.plans.scope import Scope
from agentdesk.plans.templates import as_text
from agentdesk.plans.tools import Shaping, answers_to, homes_of_call, with_tools
from agentdesk.plans.work import AttemptError, Work
from agentdesk.system.threads import in_thread

_AGAIN = "It was stopped before, and may have done part of its work."
_MORE_TO_READ = re.compile(r"offset=\d+[^\n]*\]\Z")


@dataclass
class Material:
    """What goes before a prompt."""

    blocks: list[str] = field(default_factory=list)
    files: list[SessionFile] = field(default_factory=list)
    partial: list[str | None] = field(default_factory=list)
    """The ids of the files of which a part will do."""

    def __add__(self, other: "Material") -> "Material":
        return Material(
            self.blocks + other.blocks, self.files + other.files, self.partial + other.partial
        )


@dataclass
class CallResults:
    scope: Scope
    shown: Material = field(default_factory=Material)
    output: Json = field(default_factory=dict)


async def make_pre_calls(
    work: Work, calls: list[PlanCall], tools: list[PlanTool], scope: Scope
) -> CallResults:
    """In order, each seeing the results of those before it."""
    plan, desk, results = work.run.plan, work.run.desk, CallResults(scope)
    for number, each in enumerate(calls, 1):
        agent = with_tools(work.agent, homes_of_call(each.name, plan, tools, desk))
        gathered = await gather_tools(agent, work.calls_session())
        name = next((name for name in gathered if answers_to(name, each.name)), None)
        if name is None:
            known = ", ".join(gathered) or "none"
            raise NotFoundError(f"There is no tool {each.name!r}.", f"Its servers offer: {known}.")
        scope = results.scope
        shaping = Shaping(name, plan.transformers, scope)
        arguments = shaping.arguments({k: scope.argument(v) for k, v in each.args.items()})
        call = await make_call(work, f"The plan's preCall {number}", gathered[name], arguments)
        text = desk.store.calls.result(call.id)
        _require_whole_file(call, text, keeps_pictures=each.into == "ai")
        value = await in_thread(shaping.result, text)
        if each.into == "vars":
            results.scope = scope.with_data(each.var or each.name, value)
        elif each.into == "context":
            results.output[each.var or each.name] = value
            results.scope = scope.with_context(scope.context | results.output)
        else:
            parts = [f'<result of="{each.name}">', each.description, as_text(value), "</result>"]
            results.shown += Material(["\n".join(filter(None, parts))], call.files)
    return results


async def make_call(work: Work, label: str, available: AvailableTool, arguments: Json) -> ToolCall:
    """The finished call. One that has finished before, under this label, is not made again."""
    session, name = work.calls_session(), available.tool.spec.name
    earlier = [m.requested_actions[0] for m in session.messages() if _is_request(m, label)]
    call = earlier[-1] if earlier else None
    undecided = unanswered_message(session)
    if not (call and undecided and undecided.id == call.message_id):
        if call and call.state is CallState.DONE:
            return call
        close_round(session)
    dispatcher = Dispatcher(session, work.agent, {name: available}, work.waits_inside)
    if not (call and unanswered_message(session)):
        stopped = call and call.state is CallState.CANCELLED and call.started_at
        why_ask = _AGAIN if stopped and not available.tool.spec.read_only else ""
        call = await dispatcher.add_call(CallRequest(name, json.dumps(arguments)), label, why_ask)
    try:
        await dispatcher.advance()
        while waiting := session.waiting_calls():
            if not dispatcher.is_behind(waiting):
                await work.pause(session, waiting)
            await dispatcher.advance()
    finally:
        if (call := session.store.calls.get(call.id)).state.ended:
            close_round(session)
    if call.state is CallState.DONE:
        return call
    why = f"The call to {name} {'' if call.state is CallState.FAILED else 'was '}{call.state}."
    raise (AttemptError if call.state is CallState.FAILED else ToolError)(why, call.error or "")


def _require_whole_file(call: ToolCall, text: str, *, keeps_pictures: bool) -> None:
    """`read_file` gives a page at a time, and no model can ask a preCall for the next one."""
    if call.tool_name != "read_file" or call.arguments.keys() != {"path"}:
        return
    if _MORE_TO_READ.search(text[-200:]) or (call.files and not keeps_pictures):
        raise ToolError(
            f"The preCall to read_file gives only a part of {call.arguments['path']}.",
            "Make the file a resource, or give a `limit` if a part will do.",
        )


def _is_request(message: SessionMessage, label: str) -> bool:
    return bool(message.requested_actions) and message.text == label
