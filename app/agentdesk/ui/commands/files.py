"""Attaching files, looking at them, and the files that the desk has stored."""

from agentdesk.domain.files import SessionFile
from agentdesk.system.threads import in_thread
from agentdesk.ui.chat.chat import Chat
from agentdesk.ui.commands.cursor import back_from_cursor
from agentdesk.ui.dialogs.browser import browse
from agentdesk.ui.dialogs.dialog import Viewer
from agentdesk.ui.dialogs.picker import Item, Picker
from agentdesk.ui.files.chips import Chip, tokens
from agentdesk.ui.pager.code_view import PROSE
from agentdesk.ui.widgets import plain

_PREVIEW = 2000
"""Passages."""


async def attach(chat: Chat, typed: str) -> None:
    if source := typed or await browse(chat.app, "Attach", chat.current_workspace):
        await chat.tray.attach(source.strip('"'))


async def attach_mentions(chat: Chat, text: str) -> None:
    await chat.tray.attach_mentions(text)


async def attached(chat: Chat, _: str) -> None:
    chips = list(chat.tray.chips)
    if len(chips) == 1:
        return await open_chip(chat, chips[0])
    items: list[Item[Chip | str]] = [Item("all", f"Remove all {len(chips):,}")]
    items += [Item(each, each.name, each.size) for each in chips]
    chosen = await chat.app.ask(Picker[Chip | str]("Attached", items, start=chips[0]))
    if isinstance(chosen, Chip):
        await open_chip(chat, chosen)
    elif chosen:
        chat.tray.remove(*chips)


async def open_chip(chat: Chat, chip: Chip | None) -> None:
    """None stands for a click beside the chips."""
    if chip is None:
        chat.screen.act("attached")
    elif await _look_at(chat, chip.file, "remove it"):
        chat.tray.remove(chip)


async def sent_with(chat: Chat, _: str) -> None:
    """What the model was given of the files that went with the last message to have any."""
    recent = back_from_cursor(chat, 50)
    if not (files := next((each.files for each in recent if each.files), None)):
        return chat.app.notify("No file went with this message.")
    blocks = [(f.file_name, await chat.desk.attachments.preview(f, _PREVIEW), PROSE) for f in files]
    await chat.app.ask(Viewer("As the model saw it", blocks))


async def stored(chat: Chat, typed: str) -> None:
    attachments = chat.desk.attachments
    items = [
        Item(each, each.file.file_name, f"{tokens(each.file)} · {plain.age(each.added_at)}")
        for each in await in_thread(attachments.stored)
    ]
    empty = "No files yet. Type @ in the prompt to attach one."
    if not (chosen := await chat.app.ask(Picker("Files", items, empty=empty, typed=typed))):
        return
    file = chosen.file
    verbs = [Item("attach", "Attach it"), Item("look", "See it as the model will")]
    verbs += [Item("delete", "Delete it", "no session uses it")] * (not chosen.sessions)
    verb = await chat.app.ask(Picker(file.file_name, verbs))
    if verb == "delete":
        await in_thread(attachments.remove, file.id)
        chat.app.notify(f"Deleted {file.file_name}.")
    elif verb == "attach" or (verb and await _look_at(chat, file, "attach it")):
        chat.tray.add(file)


async def _look_at(chat: Chat, file: SessionFile, verb: str) -> bool | None:
    text = await chat.desk.attachments.preview(file, _PREVIEW) if file.id else "Still being read."
    return await chat.app.ask(Viewer(file.file_name, [("", text, PROSE)], verb))
