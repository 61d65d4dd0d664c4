"""Attaching files, looking at them, and the files that the desk has stored."""

from agentdesk.domain.files import SessionFile
from agentdesk.engine.desk import Desk
from agentdesk.system.threads import in_thread
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.chat.tray import Tray
from agentdesk.ui.command_runner import CommandRunner
from agentdesk.ui.commands.cursor import back_from_cursor
from agentdesk.ui.dialogs.browser import browse
from agentdesk.ui.dialogs.dialog import Viewer
from agentdesk.ui.dialogs.picker import Item, Picker
from agentdesk.ui.files.chips import Chip, tokens
from agentdesk.ui.pager.code_view import PROSE
from agentdesk.ui.transcript.view import Transcript
from agentdesk.ui.widgets import plain

_PREVIEW = 2000
"""Passages."""


async def attach(app: BaseApp, state: ChatState, tray: Tray, typed: str) -> None:
    if source := typed or await browse(app, "Attach", state.current_workspace):
        await tray.attach(source.strip('"'))


async def attach_mentions(tray: Tray, text: str) -> None:
    await tray.attach_mentions(text)


async def attached(app: BaseApp, tray: Tray, commands: CommandRunner) -> None:
    chips = list(tray.chips)
    if len(chips) == 1:
        await commands.call(open_chip, chips[0])
        return
    items: list[Item[Chip | str]] = [Item("all", f"Remove all {len(chips):,}")]
    items += [Item(each, each.name, each.size) for each in chips]
    chosen = await app.ask(Picker[Chip | str]("Attached", items, start=chips[0]))
    if isinstance(chosen, Chip):
        await commands.call(open_chip, chosen)
    elif chosen:
        tray.remove(*chips)


async def open_chip(
    app: BaseApp, desk: Desk, tray: Tray, commands: CommandRunner, chip: Chip | None
) -> None:
    """None stands for a click beside the chips."""
    if chip is None:
        commands.act("attached")
    elif await _look_at(app, desk, chip.file, "remove it"):
        tray.remove(chip)


async def sent_with(app: BaseApp, state: ChatState, desk: Desk, transcript: Transcript) -> None:
    """What the model was given of the files that went with the last message to have any."""
    recent = back_from_cursor(state, transcript, 50)
    if not (files := next((each.files for each in recent if each.files), None)):
        return app.notify("No file went with this message.")
    blocks = [(f.file_name, await desk.attachments.preview(f, _PREVIEW), PROSE) for f in files]
    await app.ask(Viewer("As the model saw it", blocks))


async def stored(app: BaseApp, desk: Desk, tray: Tray, typed: str) -> None:
    attachments = desk.attachments
    items = [
        Item(each, each.file.file_name, f"{tokens(each.file)} · {plain.age(each.added_at)}")
        for each in await in_thread(attachments.stored)
    ]
    empty = "No files yet. Type @ in the prompt to attach one."
    if not (chosen := await app.ask(Picker("Files", items, empty=empty, typed=typed))):
        return
    file = chosen.file
    verbs = [Item("attach", "Attach it"), Item("look", "See it as the model will")]
    verbs += [Item("delete", "Delete it", "no session uses it")] if not chosen.sessions else []
    verb = await app.ask(Picker(file.file_name, verbs))
    if verb == "delete":
        await in_thread(attachments.remove, file.id)
        app.notify(f"Deleted {file.file_name}.")
    elif verb == "attach" or (verb and await _look_at(app, desk, file, "attach it")):
        tray.add(file)


async def _look_at(app: BaseApp, desk: Desk, file: SessionFile, verb: str) -> bool | None:
    text = await desk.attachments.preview(file, _PREVIEW) if file.id else "Still being read."
    return await app.ask(Viewer(file.file_name, [("", text, PROSE)], verb))
