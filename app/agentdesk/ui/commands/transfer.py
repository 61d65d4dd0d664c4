"""Exporting and importing sessions."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.events import StatusEvent
from agentdesk.domain.progress import Progress
from agentdesk.service.transfer.exporting import export_session
from agentdesk.service.transfer.importing import import_sessions
from agentdesk.system.files import write_private
from agentdesk.system.threads import in_thread
from agentdesk.ui.chat.chat import Chat
from agentdesk.ui.commands.sessions import target
from agentdesk.ui.dialogs.browser import browse
from agentdesk.ui.dialogs.dialog import Ask, Confirm
from agentdesk.ui.files.paths import typed_path

_FORMS = "A name that ends in .json gets all branches, calls and attachments; any other, Markdown."


async def export(chat: Chat, typed: str) -> None:
    info = target(chat)
    stem = re.sub(r"\W+", "-", info.title.lower()).strip("-")[:50] or info.session_id

    def text(path: Path) -> Iterable[str]:
        return export_session(chat.desk, info.session_id, as_json=path.suffix.lower() == ".json")

    await save_as(chat, typed, _FORMS, f"{stem}.md", text)


async def save_as(
    chat: Chat, typed: str, note: str, proposed: str, text: Callable[[Path], Iterable[str]]
) -> None:
    """Ask for a file name unless one was typed, and write the pieces of text that suit it."""
    if not (name := typed or await chat.app.ask(Ask("Export to", note, proposed, proposal=True))):
        return
    path = typed_path(chat.current_workspace, name)
    if os.path.isdir(path):  # noqa: PTH112  Unlike Path's, it never raises.
        raise DefinitionError(f"{path} is a folder.", "Give the name of a file.")
    question = Confirm("Replace it?", str(path), "replace")
    if os.path.lexists(path) and not await chat.app.ask(question):
        return
    await in_thread(lambda: write_private(path, map(str.encode, text(path))))
    chat.app.notify(f"Exported to {path}.")


async def import_file(chat: Chat, typed: str) -> None:
    if not (name := typed or await browse(chat.app, "Import sessions", chat.current_workspace)):
        return

    def report(progress: Progress) -> None:
        chat.readout.chore = StatusEvent(progress.stage, progress.done / max(progress.total, 1))

    path = typed_path(chat.current_workspace, name)
    with chat.readout.showing_chore():
        imported = await in_thread(lambda: list(import_sessions(chat.desk, path, report)))
    notes = sorted({note for each in imported for note in each.notes})
    count = f"{len(imported):,} session{'s' * (len(imported) != 1)}"
    chat.app.notify(" ".join([f"Imported {count}.", *notes]), timeout=12 if notes else None)
    if len(imported) == 1:
        chat.open(chat.desk.session(imported[0].session_id))
    chat.overview.show_sessions()
