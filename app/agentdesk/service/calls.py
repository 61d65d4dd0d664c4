"""What the user can do with a call besides deciding it: edit it, read all of it, and undo it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.errors import SessionBusyError, StaleDecisionError
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.engine.agent_choice import agent_of_call
from agentdesk.engine.desk import Desk
from agentdesk.engine.inbox import edited
from agentdesk.engine.tools.review import CallReviewer
from agentdesk.engine.tools.toolset import gather_tools
from agentdesk.service.runner import SessionRunner
from agentdesk.system.threads import in_thread


async def revise(runner: SessionRunner, call: ToolCall, arguments: dict[str, Any]) -> None:
    """Give a call the user's arguments, and show what those would do. It still waits."""
    if arguments == call.arguments:
        return
    session, changes = runner.desk.session(call.session_id), edited(call, arguments)
    changes["must_ask"] = True
    agent = agent_of_call(call, session, await runner.agent_for(session))
    reviewer = CallReviewer(session, agent, await gather_tools(agent, session))
    review, verdict = await reviewer.review(call.model_copy(update=changes))
    if call.state is CallState.AWAITING_APPROVAL:
        changes["why_asked"] = verdict.why
    if not session.call_states.revise(call, review=review, **changes):
        raise StaleDecisionError("The call has changed meanwhile.", "Look at it again.")
    runner.poll_now()


async def undo(runner: SessionRunner, call: ToolCall) -> list[Path]:
    """Put back the files that a call wrote. A session at rest gets a note, for the model."""
    session = runner.desk.session(call.session_id)
    paths = await in_thread(runner.desk.store.file_changes.undo, call.id)
    if paths and not session.waiting_calls():
        names = ", ".join(path.name for path in paths)
        note = f"The user undid what {call.tool_name} changed in {names}."
        with suppress(SessionBusyError), runner.relaying(session):
            await session.add_message(SessionMessage(role=MessageRole.SYSTEM, text=note))
    return paths


def can_undo(desk: Desk, call: ToolCall) -> bool:
    return desk.store.file_changes.can_undo(call.id)


def whole_output(desk: Desk, call: ToolCall) -> str:
    """All that the call returned, or else has printed. It may be long."""
    return desk.store.calls.result(call.id) or call.output


def file_paths(desk: Desk, call: ToolCall) -> list[tuple[str, Path]]:
    """The name of each file that the call gave, and where it is stored."""
    return [(file.file_name, desk.store.blobs.path(file.id)) for file in call.files if file.id]
