"""Finding calls, and looking at them."""

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.text import revealed
from agentdesk.system.threads import in_thread
from agentdesk.ui.approval.looks import arguments_of, blocks_of
from agentdesk.ui.chat.chat import Chat
from agentdesk.ui.commands.cursor import back_from_cursor
from agentdesk.ui.dialogs.dialog import Confirm, Viewer
from agentdesk.ui.dialogs.picker import Item, Picker
from agentdesk.ui.widgets import plain


async def attend(chat: Chat, wanted: str) -> None:
    """Go to the call or the session with that id, else to the one in view, else to the oldest."""
    overview = chat.overview
    if wanted in overview.resumable:
        chat.open(chat.desk.session(wanted))
        return chat.live.resume(chat.begin_session())
    named = [call for call in overview.calls if call.id == wanted]
    here = overview.needing_user(chat.session_id) if chat.session else []
    shown = [call for call in here if call == chat.pane.call]
    calls = named or shown or here or overview.needing_user() or chat.pane.calls
    if not calls:
        return await inbox(chat, "")
    if calls[0].session_id != chat.session_id:
        chat.open(chat.desk.session(calls[0].session_id))
    chat.pane.attend(calls[0].id)


async def inbox(chat: Chat, _: str) -> None:
    summaries = {call.id: call.review.summary for call in chat.overview.calls}
    items = [
        Item(row.key, row.label + "  " + plain.line(summaries.get(row.key, "")), str(row.mark))
        for row in chat.overview.inbox_rows()
    ]
    empty = "Nothing waits for you. Calls that need a decision, and running jobs, appear here."
    if key := await chat.app.ask(Picker("Inbox", items, empty=empty, verb="open")):
        await attend(chat, key)


async def view(chat: Chat, _: str) -> None:
    if call := chat.shown_call:
        blocks = blocks_of(call)
        blocks += [arguments_of(call, "Arguments")] * bool(call.review.previews)
        blocks.append(("Folder", revealed(call.workspace), "text"))
        await chat.app.ask(Viewer(revealed(call.tool_name), blocks))


async def output(chat: Chat, _: str) -> None:
    if call := await _pick(chat, _calls_before_cursor(chat), "No tool has been called here."):
        await show_output(chat, call)


async def show_output(chat: Chat, call: ToolCall) -> None:
    store = chat.desk.store
    whole = await in_thread(store.calls.result, call.id)
    blocks = blocks_of(call.model_copy(update={"output": whole or call.output}))
    blocks += [("Error", call.error or "", "text")] * bool(call.error)
    blocks += [(f.file_name, str(store.blobs.path(f.id)), "text") for f in call.files if f.id]
    verb = "undo the change" * store.file_changes.can_undo(call.id)
    if await chat.app.ask(Viewer(call.tool_name, blocks, verb)):
        await _undo(chat, call)


async def undo(chat: Chat, _: str) -> None:
    changes = chat.desk.store.file_changes
    calls = [call for call in _calls_before_cursor(chat) if changes.can_undo(call.id)]
    if call := await _pick(chat, calls, "No tool has changed a file here."):
        note = f"Put back what {call.tool_name} changed in {call.review.summary}?"
        if await chat.app.ask(Confirm("Undo", note, "undo")):
            await _undo(chat, call)


async def _undo(chat: Chat, call: ToolCall) -> None:
    paths = await chat.live.undo(call)
    chat.app.notify(f"Undid the change to {', '.join(path.name for path in paths)}.")


def _calls_before_cursor(chat: Chat) -> list[ToolCall]:
    """Newest first."""
    return [call for each in back_from_cursor(chat) for call in reversed(each.requested_actions)]


async def _pick(chat: Chat, calls: list[ToolCall], none: str) -> ToolCall | None:
    if not calls:
        chat.app.notify(none)
    if len(calls) < 2:
        return next(iter(calls), None)
    items = [Item(call, f"{call.tool_name}  {call.review.summary}", call.state) for call in calls]
    return await chat.app.ask(Picker("Which call?", items))
