"""Opening sessions, and changing their details."""

import asyncio
import time
from contextlib import suppress

from agentdesk.domain.errors import NotFoundError
from agentdesk.domain.sessions import SessionInfo
from agentdesk.engine.desk import workspace_at
from agentdesk.service.sessions import Sessions
from agentdesk.system.threads import in_thread
from agentdesk.ui.chat.chat import Chat
from agentdesk.ui.commands.cursor import current
from agentdesk.ui.dialogs.dialog import Ask
from agentdesk.ui.dialogs.picker import Item, Picker
from agentdesk.ui.files.paths import typed_path
from agentdesk.ui.widgets import plain


async def new(chat: Chat, _: str) -> None:
    chat.open(None)


async def pick(chat: Chat, wanted: str) -> None:
    """`wanted` is a session's id, or words to look for in the titles."""
    with suppress(NotFoundError):
        return chat.open(chat.desk.session(wanted))
    await _choose(chat, "Sessions", wanted, "No sessions yet. Send a message to begin one.")


async def archived(chat: Chat, typed: str) -> None:
    none = "Nothing is archived. /archive puts the open session here."
    await _choose(chat, "Archived", typed, none, archived=True)


async def _choose(chat: Chat, title: str, typed: str, none: str, *, archived: bool = False) -> None:
    def listed() -> list[Item[str]]:
        return [
            Item(info.session_id, info.title or "Untitled", plain.age(info.updated_at))
            for info in chat.desk.store.sessions.listed(archived=archived)
        ]

    items = await in_thread(listed)
    no_match = "No title matches. /search looks in the messages too."
    picker = Picker(title, items, empty=none, no_match=no_match, verb="open", typed=typed)
    if session_id := await chat.app.ask(picker):
        chat.open(chat.desk.session(session_id))


async def workspace(chat: Chat, typed: str) -> None:
    now = chat.current_workspace
    note = "Tools work in this folder, and may read its ordinary files without asking."
    if answer := typed or await chat.app.ask(Ask("Workspace", note, str(now))):
        chat.workspace = workspace_at(typed_path(now, answer))
        if chat.session:
            chat.desk.store.sessions.update(chat.session.id, workspace=chat.workspace)
        chat.reload()


UNDO_SECONDS = 30


def target(chat: Chat) -> SessionInfo:
    """The session under the sidebar's cursor, or else the open one."""
    return chat.desk.store.sessions.get(chat.overview.sessions.key or chat.session_id or "")


async def rename(chat: Chat, typed: str) -> None:
    info = target(chat)
    question = Ask("Rename the session", value=info.title, proposal=True)
    if title := typed or await chat.app.ask(question):
        Sessions(chat.desk).rename(info.session_id, title)
        chat.overview.show_sessions()


async def pin(chat: Chat, _: str) -> None:
    info = target(chat)
    Sessions(chat.desk).pin(info.session_id, not info.pinned)
    chat.overview.show_sessions()


async def archive(chat: Chat, _: str) -> None:
    info = target(chat)
    Sessions(chat.desk).archive(info.session_id, not info.archived)
    if not info.archived:
        _leave(chat, info)
        chat.app.notify(f"Archived “{info.title}”. /archived lists it, and search still finds it.")
    chat.overview.show_sessions()


async def fork(chat: Chat, _: str) -> None:
    assert chat.session
    message = current(chat)
    chat.live.require_idle(chat.session)
    chat.open(
        chat.desk.session(await in_thread(Sessions(chat.desk).fork, chat.session.id, message.id))
    )
    chat.app.notify("This is the fork. The session that it came from is unchanged.")


async def delete(chat: Chat, _: str) -> None:
    """It becomes final after a while, or when the app closes."""
    info, shelf = target(chat), Sessions(chat.desk)
    shelf.delete(info.session_id)
    when = chat.deleted[info.session_id] = time.monotonic()
    _leave(chat, info)
    chat.live.poll_now()
    chat.reload()
    note = f"Deleted “{info.title}”. /undelete brings it back for {UNDO_SECONDS} seconds."
    chat.app.notify(note, timeout=8)
    await asyncio.sleep(UNDO_SECONDS)
    if chat.deleted.get(info.session_id) == when:  # It may have been undone and deleted again.
        await make_final(chat, info.session_id)
        chat.readout.show()


async def make_final(chat: Chat, session_id: str) -> None:
    del chat.deleted[session_id]
    await in_thread(Sessions(chat.desk).purge, session_id)


async def tidy(chat: Chat) -> None:
    await in_thread(Sessions(chat.desk).purge_expired)


async def undelete(chat: Chat, _: str) -> None:
    session_id = chat.deleted.popitem()[0]
    with suppress(NotFoundError):
        Sessions(chat.desk).undelete(session_id)
    chat.app.clear_notifications()
    chat.live.poll_now()
    chat.open(chat.desk.session(session_id))


def _leave(chat: Chat, info: SessionInfo) -> None:
    if info.session_id == chat.session_id:
        focused = chat.screen.focused
        chat.open(None)
        chat.screen.call_later(chat.screen.set_focus, focused)
