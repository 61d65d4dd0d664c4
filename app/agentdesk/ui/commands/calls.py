"""Finding calls, and looking at them."""

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.text import revealed
from agentdesk.engine.desk import Desk
from agentdesk.service.calls import can_undo, file_paths, whole_output
from agentdesk.service.calls import undo as undo_call
from agentdesk.service.engine_thread import EngineThread
from agentdesk.service.runner import SessionRunner
from agentdesk.system.threads import in_thread
from agentdesk.ui.approval.looks import arguments_of, blocks_of
from agentdesk.ui.approval.pane import ApprovalPane
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.session_view import SessionView
from agentdesk.ui.chat.sidebar_presenter import SidebarPresenter
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.command_runner import CommandRunner
from agentdesk.ui.commands.cursor import back_from_cursor
from agentdesk.ui.dialogs.dialog import Confirm, Viewer
from agentdesk.ui.dialogs.picker import Item, Picker
from agentdesk.ui.transcript.view import Transcript
from agentdesk.ui.widgets import plain


async def attend(
    view: SessionView,
    pane: ApprovalPane,
    sidebar: SidebarPresenter,
    commands: CommandRunner,
    wanted: str,
) -> None:
    """Go to the call or the session with that id, else to the one in view, else to the oldest."""
    if wanted in sidebar.resumable:
        view.open(wanted)
        await commands.call("turns.resume")
        return
    named = [call for call in sidebar.calls if call.id == wanted]
    here = sidebar.needing_user(view.state.session_id) if view.state.session else []
    shown = [call for call in here if call == pane.call]
    calls = named or shown or here or sidebar.needing_user() or pane.calls
    if not calls:
        await commands.call(inbox)
        return
    if calls[0].session_id != view.state.session_id:
        view.open(calls[0].session_id)
    pane.attend(calls[0].id)


async def inbox(app: BaseApp, sidebar: SidebarPresenter, commands: CommandRunner) -> None:
    summaries = {call.id: call.review.summary for call in sidebar.calls}
    items = [
        Item(row.key, row.label + "  " + plain.line(summaries.get(row.key, "")), str(row.mark))
        for row in sidebar.inbox_rows()
    ]
    empty = "Nothing waits for you. Calls that need a decision, and running jobs, appear here."
    if key := await app.ask(Picker("Inbox", items, empty=empty, verb="open")):
        await commands.call(attend, key)


async def show(app: BaseApp, pane: ApprovalPane) -> None:
    if call := pane.call:
        blocks = blocks_of(call)
        if call.review.previews:
            blocks.append(arguments_of(call, "Arguments"))
        blocks.append(("Folder", revealed(call.workspace), "text"))
        await app.ask(Viewer(revealed(call.tool_name), blocks))


async def output(
    app: BaseApp, state: ChatState, transcript: Transcript, commands: CommandRunner
) -> None:
    if call := await _pick(app, _before_cursor(state, transcript), "No tool has been called here."):
        await commands.call(show_output, call)


async def show_output(app: BaseApp, desk: Desk, commands: CommandRunner, call: ToolCall) -> None:
    whole = await in_thread(whole_output, desk, call)
    blocks = blocks_of(call.model_copy(update={"output": whole}))
    if call.error:
        blocks.append(("Error", call.error, "text"))
    blocks += [(name, str(path), "text") for name, path in file_paths(desk, call)]
    verb = "undo the change" if can_undo(desk, call) else ""
    if await app.ask(Viewer(call.tool_name, blocks, verb)):
        await commands.call(_undo, call)


async def undo(
    app: BaseApp, state: ChatState, desk: Desk, transcript: Transcript, commands: CommandRunner
) -> None:
    calls = [call for call in _before_cursor(state, transcript) if can_undo(desk, call)]
    if call := await _pick(app, calls, "No tool has changed a file here."):
        note = f"Put back what {call.tool_name} changed in {call.review.summary}?"
        if await app.ask(Confirm("Undo", note, "undo")):
            await commands.call(_undo, call)


async def _undo(app: BaseApp, engine: EngineThread, runner: SessionRunner, call: ToolCall) -> None:
    paths = await engine.run(undo_call, runner, call)
    app.notify(f"Undid the change to {', '.join(path.name for path in paths)}.")


def _before_cursor(state: ChatState, transcript: Transcript) -> list[ToolCall]:
    """The calls up to the cursor, newest first."""
    messages = back_from_cursor(state, transcript)
    return [call for each in messages for call in reversed(each.requested_actions)]


async def _pick(app: BaseApp, calls: list[ToolCall], none: str) -> ToolCall | None:
    if not calls:
        app.notify(none)
    if len(calls) < 2:
        return next(iter(calls), None)
    items = [Item(call, f"{call.tool_name}  {call.review.summary}", call.state) for call in calls]
    return await app.ask(Picker("Which call?", items))
