"""Changing what was said: each change is a new branch, and the old one stays."""

from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.ui.chat.chat import Chat
from agentdesk.ui.commands.agents import pick_agent
from agentdesk.ui.commands.cursor import back_from_cursor, current
from agentdesk.ui.dialogs.dialog import Ask


async def retry(chat: Chat, agent_id: str) -> None:
    """The reply under the cursor, or the one to the user's message under it."""
    message = current(chat)
    depth = message.depth + (message.role != MessageRole.ASSISTANT)
    await chat.live.retry(chat.begin_session(), depth, agent_id or None)
    _show_end(chat)


async def retry_with(chat: Chat, typed: str) -> None:
    if agent_id := typed or await pick_agent(chat, "Retry with"):
        await retry(chat, agent_id)


async def edit(chat: Chat, _: str) -> None:
    """From the prompt, the user's own last message; else the one under the cursor."""
    message = current(chat)
    if not chat.screen.transcript.has_focus:
        recent = back_from_cursor(chat)
        own = (m for m in recent if m.role == MessageRole.USER and m.kind == "message")
        message = next(own, message)
    note = "The session goes on from here on a new branch. The old one is kept."
    text = await chat.app.ask(Ask("Edit the message", note, message.text))
    if text and text != message.text.strip():
        await chat.live.edit(chat.begin_session(), message, text)
        _show_end(chat)


async def continue_reply(chat: Chat, _: str) -> None:
    await chat.live.continue_reply(chat.begin_session())
    _show_end(chat)


async def compact(chat: Chat, _: str) -> None:
    await chat.live.compact(chat.begin_session())


async def previous(chat: Chat, _: str) -> None:
    await switch(chat, _fork_point(chat), -1)


async def following(chat: Chat, _: str) -> None:
    await switch(chat, _fork_point(chat), 1)


async def switch(chat: Chat, message: SessionMessage, step: int) -> None:
    if session := chat.session:
        chat.live.require_idle(session)
        others = session.store.messages.children(session.id, message.parent_id)
        session.switch_to(others[(others.index(message.id or 0) + step) % len(others)])
        chat.reload()
        chat.live.poll_now()


def _fork_point(chat: Chat) -> SessionMessage:
    """The nearest message, from the cursor up, that has alternatives."""
    assert chat.session
    for message in back_from_cursor(chat):
        if chat.session.siblings(message)[1] > 1:
            return message
    raise DefinitionError("There is no other branch here.", "Editing or retrying makes one.")


def _show_end(chat: Chat) -> None:
    chat.reload()
    chat.screen.transcript.follow()
