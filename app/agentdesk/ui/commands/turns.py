"""Sending and stopping."""

import re

from agentdesk.domain.errors import DefinitionError, NotFoundError
from agentdesk.domain.messages import SessionMessage
from agentdesk.engine.agent_choice import choose
from agentdesk.engine.assignment import check_agent
from agentdesk.engine.session.session import Session
from agentdesk.system.threads import in_thread
from agentdesk.ui.actions import SLASH_COMMANDS
from agentdesk.ui.chat.chat import Chat

_COMMAND = re.compile(r"/([a-z][\w-]*)(?:\s+(.*))?", re.DOTALL)
_MENTION = re.compile(r"@(\S+)\s+(\S.*)", re.DOTALL)
_HABITS = {"exit": "quit", "clear": "new"}
"""What other programs call these commands."""


async def submit(chat: Chat, typed: str) -> None:
    """What the prompt held when the user pressed Enter. If it cannot be sent, it goes back."""
    chat.app.clear_seen_notifications()
    with chat.composer.holding(typed):
        async with chat.sending:
            if command := _COMMAND.fullmatch(typed.rstrip()):
                _run_command(chat, command[1], command[2] or "")
            elif typed.strip() or chat.tray.chips:
                await _send(chat, typed)


async def stop(chat: Chat, _: str) -> None:
    prompt = chat.screen.prompt
    if not prompt.has_focus:
        watching = chat.running and chat.screen.transcript.has_focus
        chat.screen.set_class(chat.screen.has_class("toggled", "wide"), "toggled")
        chat.screen.set_focus(prompt)
        if not watching:
            return
    if chat.session and (chat.running or (chat.autonomous and not chat.autonomous.paused)):
        chat.live.stop(chat.session.id)
        chat.readout.show()
    else:
        chat.screen.transcript.follow()
        chat.app.clear_notifications()


async def interrupt(chat: Chat, _: str) -> None:
    in_vain = chat.screen.prompt.has_focus and not (chat.running or chat.autonomous)
    await stop(chat, "")
    if in_vain:
        chat.app.notify(f"{chat.screen.keys.label('quit')} quits.")


async def resume(chat: Chat, _: str) -> None:
    chat.live.resume(chat.begin_session())


async def usable_session(chat: Chat, agent_id: str | None = None) -> Session:
    """The open session. A mistake in the agent leaves no empty one behind."""
    if not chat.session:
        chat.show_agent()
        choice = chat.choice or choose(chat.desk, None, agent_id)
        await in_thread(check_agent, choice.agent(chat.desk), chat.desk)
        if chat.session_id:
            raise DefinitionError("Nothing was sent, as another session was opened meanwhile.")
    elif not agent_id and (own := chat.session.info.agent_id) and own not in chat.desk.agents.ids():
        raise NotFoundError(
            f"This session's agent, {own}, is gone.",
            f"Press {chat.screen.keys.label('agent.switch')} to choose who answers.",
        )
    return chat.begin_session()


def _run_command(chat: Chat, name: str, argument: str) -> None:
    if not (action := SLASH_COMMANDS.get(_HABITS.get(name, name))):
        raise DefinitionError(
            f"There is no command /{name}.", "To send it as a message, begin with a space."
        )
    if not action.when(chat):
        if action.needs_rest and chat.session:
            chat.live.require_idle(chat.session)
        raise DefinitionError(f"/{name} has nothing to act on just now.")
    chat.screen.act(action.id, argument.strip())


async def _send(chat: Chat, text: str) -> None:
    message = await chat.tray.message(text)
    if (mention := _MENTION.fullmatch(text)) and mention[1] in chat.desk.agents.ids():
        message = SessionMessage(text=mention[2], files=message.files, agent_id=mention[1])
    await chat.live.send(await usable_session(chat, message.agent_id), message)
    chat.tray.sent(message)
    chat.screen.transcript.follow()
