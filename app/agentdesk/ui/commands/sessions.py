"""Opening, naming, sorting, forking and deleting sessions."""

import asyncio
import time
from contextlib import suppress

from agentdesk.domain.errors import AgentdeskError, NotFoundError
from agentdesk.domain.sessions import SessionInfo
from agentdesk.engine.desk import workspace_at
from agentdesk.service.engine_thread import EngineThread
from agentdesk.service.runner import SessionRunner
from agentdesk.service.sessions import Sessions
from agentdesk.system.threads import in_thread
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.screen import ChatScreen
from agentdesk.ui.chat.session_view import SessionView
from agentdesk.ui.chat.sidebar_presenter import SidebarPresenter
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.chat.status_presenter import StatusPresenter
from agentdesk.ui.commands.cursor import current
from agentdesk.ui.dialogs.dialog import Ask
from agentdesk.ui.dialogs.picker import Item, Picker
from agentdesk.ui.files.paths import typed_path
from agentdesk.ui.transcript.view import Transcript
from agentdesk.ui.widgets import plain

UNDO_SECONDS = 30


async def new(view: SessionView) -> None:
    view.open(None)


async def pick(app: BaseApp, sessions: Sessions, view: SessionView, wanted: str) -> None:
    """`wanted` is a session's id, or words to look for in the titles."""
    with suppress(NotFoundError):
        return view.open(wanted)
    none = "No sessions yet. Send a message to begin one."
    await _choose(app, sessions, view, "Sessions", wanted, none)


async def archived(app: BaseApp, sessions: Sessions, view: SessionView, typed: str) -> None:
    none = "Nothing is archived. /archive puts the open session here."
    await _choose(app, sessions, view, "Archived", typed, none, archived=True)


async def workspace(
    app: BaseApp,
    state: ChatState,
    engine: EngineThread,
    sessions: Sessions,
    view: SessionView,
    typed: str,
) -> None:
    now = state.current_workspace
    note = "Tools work in this folder, and may read its ordinary files without asking."
    if answer := typed or await app.ask(Ask("Workspace", note, str(now))):
        state.workspace = workspace_at(typed_path(now, answer))
        if state.session:
            await engine.run(sessions.set_workspace, state.session.id, state.workspace)
        view.reload()


def target(state: ChatState, sessions: Sessions, sidebar: SidebarPresenter) -> SessionInfo:
    """The session under the sidebar's cursor, or else the open one."""
    return sessions.info(sidebar.sessions.key or state.session_id or "")


async def rename(
    app: BaseApp,
    state: ChatState,
    engine: EngineThread,
    sessions: Sessions,
    sidebar: SidebarPresenter,
    typed: str,
) -> None:
    info = target(state, sessions, sidebar)
    question = Ask("Rename the session", value=info.title, proposal=True)
    if title := typed or await app.ask(question):
        await engine.run(sessions.rename, info.session_id, title)
        sidebar.show_sessions()


async def pin(
    state: ChatState, engine: EngineThread, sessions: Sessions, sidebar: SidebarPresenter
) -> None:
    info = target(state, sessions, sidebar)
    await engine.run(sessions.pin, info.session_id, not info.pinned)
    sidebar.show_sessions()


async def archive(
    engine: EngineThread,
    sessions: Sessions,
    view: SessionView,
    screen: ChatScreen,
    sidebar: SidebarPresenter,
) -> None:
    info = target(view.state, sessions, sidebar)
    await engine.run(sessions.archive, info.session_id, not info.archived)
    if not info.archived:
        _leave(view, screen, info)
        screen.app.notify(
            f"Archived “{info.title}”. /archived lists it, and search still finds it."
        )
    sidebar.show_sessions()


async def fork(
    app: BaseApp,
    runner: SessionRunner,
    sessions: Sessions,
    view: SessionView,
    transcript: Transcript,
) -> None:
    assert view.state.session
    runner.require_idle(view.state.session)
    view.open(await in_thread(sessions.fork, view.state.session.id, current(transcript).id))
    app.notify("This is the fork. The session that it came from is unchanged.")


async def delete(
    engine: EngineThread,
    runner: SessionRunner,
    sessions: Sessions,
    view: SessionView,
    screen: ChatScreen,
    sidebar: SidebarPresenter,
) -> None:
    """It becomes final after a while, or when the app closes."""
    info, deleted = target(view.state, sessions, sidebar), view.state.deleted
    if info.session_id in deleted:  # The key was pressed again while the store was locked.
        return
    when = deleted[info.session_id] = time.monotonic()
    try:
        await engine.run(sessions.delete, info.session_id)
    except AgentdeskError:
        deleted.pop(info.session_id, None)
        raise
    _leave(view, screen, info)
    runner.poll_now()
    view.reload()
    note = f"Deleted “{info.title}”. /undelete brings it back for {UNDO_SECONDS} seconds."
    screen.app.notify(note, timeout=8)
    screen.commands.perform(_make_final, info.session_id, when)


async def _make_final(
    state: ChatState, sessions: Sessions, status: StatusPresenter, session_id: str, when: float
) -> None:
    await asyncio.sleep(UNDO_SECONDS)
    if state.deleted.get(session_id) == when:  # It may have been undone and deleted again.
        del state.deleted[session_id]
        await in_thread(sessions.purge, session_id)
        status.show()


async def tidy(sessions: Sessions) -> None:
    await in_thread(sessions.purge_expired)


async def undelete(
    app: BaseApp, engine: EngineThread, runner: SessionRunner, sessions: Sessions, view: SessionView
) -> None:
    session_id = view.state.deleted.popitem()[0]
    with suppress(NotFoundError):
        await engine.run(sessions.undelete, session_id)
    app.clear_notifications()
    runner.poll_now()
    view.open(session_id)


async def _choose(
    app: BaseApp,
    sessions: Sessions,
    view: SessionView,
    title: str,
    typed: str,
    none: str,
    *,
    archived: bool = False,
) -> None:
    def listed() -> list[Item[str]]:
        return [
            Item(info.session_id, info.title or "Untitled", plain.age(info.updated_at))
            for info in sessions.listed(archived=archived)
        ]

    items = await in_thread(listed)
    no_match = "No title matches. /search looks in the messages too."
    picker = Picker(title, items, empty=none, no_match=no_match, verb="open", typed=typed)
    if session_id := await app.ask(picker):
        view.open(session_id)


def _leave(view: SessionView, screen: ChatScreen, info: SessionInfo) -> None:
    if info.session_id == view.state.session_id:
        focused = screen.focused
        view.open(None)
        screen.call_later(screen.set_focus, focused)
