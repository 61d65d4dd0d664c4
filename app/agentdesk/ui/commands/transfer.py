"""Exporting and importing sessions."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.events import StatusEvent
from agentdesk.domain.progress import Progress
from agentdesk.engine.desk import Desk
from agentdesk.service.sessions import Sessions
from agentdesk.service.transfer.exporting import export_session
from agentdesk.service.transfer.importing import import_sessions
from agentdesk.system.files import write_private
from agentdesk.system.threads import in_thread
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.session_view import SessionView
from agentdesk.ui.chat.sidebar_presenter import SidebarPresenter
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.chat.status_presenter import StatusPresenter
from agentdesk.ui.commands.sessions import target
from agentdesk.ui.dialogs.browser import browse
from agentdesk.ui.dialogs.dialog import Ask, Confirm
from agentdesk.ui.files.paths import typed_path

_FORMS = "A name that ends in .json gets all branches, calls and attachments; any other, Markdown."


async def export(
    app: BaseApp,
    state: ChatState,
    desk: Desk,
    sessions: Sessions,
    sidebar: SidebarPresenter,
    typed: str,
) -> None:
    info = target(state, sessions, sidebar)
    stem = re.sub(r"\W+", "-", info.title.lower()).strip("-")[:50] or info.session_id

    def text(path: Path) -> Iterable[str]:
        return export_session(desk, info.session_id, as_json=path.suffix.lower() == ".json")

    await save_as(app, state, typed, _FORMS, f"{stem}.md", text)


async def save_as(
    app: BaseApp,
    state: ChatState,
    typed: str,
    note: str,
    proposed: str,
    text: Callable[[Path], Iterable[str]],
) -> None:
    """Ask for a file name unless one was typed, and write the pieces of text that suit it."""
    if not (name := typed or await app.ask(Ask("Export to", note, proposed, proposal=True))):
        return
    path = typed_path(state.current_workspace, name)
    if os.path.isdir(path):  # noqa: PTH112  Unlike Path's, it never raises.
        raise DefinitionError(f"{path} is a folder.", "Give the name of a file.")
    question = Confirm("Replace it?", str(path), "replace")
    if os.path.lexists(path) and not await app.ask(question):
        return
    await in_thread(lambda: write_private(path, map(str.encode, text(path))))
    app.notify(f"Exported to {path}.")


async def import_file(
    app: BaseApp,
    state: ChatState,
    desk: Desk,
    view: SessionView,
    sidebar: SidebarPresenter,
    status: StatusPresenter,
    typed: str,
) -> None:
    if not (name := typed or await browse(app, "Import sessions", state.current_workspace)):
        return

    def report(progress: Progress) -> None:
        status.chore = StatusEvent(progress.stage, progress.done / max(progress.total, 1))

    path = typed_path(state.current_workspace, name)
    with status.showing_chore():
        imported = await in_thread(lambda: list(import_sessions(desk, path, report)))
    notes = sorted({note for each in imported for note in each.notes})
    count = f"{len(imported):,} session{'s' * (len(imported) != 1)}"
    app.notify(" ".join([f"Imported {count}.", *notes]), timeout=12 if notes else None)
    if len(imported) == 1:
        view.open(imported[0].session_id)
    sidebar.show_sessions()
