"""Sending and stopping."""

import re

from agentdesk.domain.errors import DefinitionError, NotFoundError
from agentdesk.domain.messages import SessionMessage
from agentdesk.engine.agent_choice import choose
from agentdesk.engine.assignment import check_agent
from agentdesk.engine.desk import Desk
from agentdesk.engine.session.session import Session
from agentdesk.service.engine_thread import EngineThread
from agentdesk.service.runner import SessionRunner
from agentdesk.system.threads import in_thread
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.composer import Composer
from agentdesk.ui.chat.screen import ChatScreen
from agentdesk.ui.chat.session_view import SessionView
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.chat.status_presenter import StatusPresenter
from agentdesk.ui.chat.tray import Tray
from agentdesk.ui.command_runner import CommandRunner

_COMMAND = re.compile(r"/([a-z][\w-]*)(?:\s+(.*))?", re.DOTALL)
_MENTION = re.compile(r"@(\S+)\s+(\S.*)", re.DOTALL)
_HABITS = {"exit": "quit", "clear": "new"}
"""What other programs call these commands."""


async def submit(
    app: BaseApp, screen: ChatScreen, composer: Composer, tray: Tray, typed: str
) -> None:
    """What the prompt held when the user pressed Enter. If it cannot be sent, it goes back."""
    app.clear_seen_notifications()
    with composer.holding(typed):
        async with screen.sending:
            if command := _COMMAND.fullmatch(typed.rstrip()):
                await screen.commands.call(_run_command, command[1], command[2] or "")
            elif typed.strip() or tray.chips:
                await screen.commands.call(_send, typed)


async def stop(
    state: ChatState,
    engine: EngineThread,
    runner: SessionRunner,
    screen: ChatScreen,
    status: StatusPresenter,
) -> None:
    if not screen.prompt.has_focus:
        watching = state.running and screen.transcript.has_focus
        screen.set_class(screen.has_class("toggled", "wide"), "toggled")
        screen.set_focus(screen.prompt)
        if not watching:
            return
    run = runner.autonomous.get(state.session_id)
    if state.session and (state.running or (run and not run.paused)):
        await engine.run(runner.stop, state.session.id)
        status.show()
    else:
        screen.transcript.follow()
        screen.app.clear_notifications()


async def interrupt(state: ChatState, runner: SessionRunner, screen: ChatScreen) -> None:
    is_idle = not (state.running or state.session_id in runner.autonomous)
    in_vain = screen.prompt.has_focus and is_idle
    await screen.commands.call(stop)
    if in_vain:
        screen.app.notify(f"{screen.keys.label('quit')} quits.")


async def resume(engine: EngineThread, runner: SessionRunner, view: SessionView) -> None:
    await engine.run(runner.resume, await view.begin())


async def usable_session(
    desk: Desk, view: SessionView, screen: ChatScreen, agent_id: str | None = None
) -> Session:
    """The open session. A mistake in the agent leaves no empty one behind."""
    if not (session := view.state.session):
        view.show_agent()
        choice = view.state.choice or choose(desk, None, agent_id)
        await in_thread(check_agent, choice.agent(desk), desk)
        if view.state.session_id:
            raise DefinitionError("Nothing was sent, as another session was opened meanwhile.")
    elif not agent_id and (own := session.info.agent_id) and own not in desk.agents.ids():
        raise NotFoundError(
            f"This session's agent, {own}, is gone.",
            f"Press {screen.keys.label('agent.switch')} to choose who answers.",
        )
    return await view.begin()


async def _run_command(
    state: ChatState, runner: SessionRunner, commands: CommandRunner, name: str, argument: str
) -> None:
    if not (action := commands.actions.by_slash.get(_HABITS.get(name, name))):
        raise DefinitionError(
            f"There is no command /{name}.", "To send it as a message, begin with a space."
        )
    if not action.when(commands.situation()):
        if action.needs_rest and state.session:
            runner.require_idle(state.session)
        raise DefinitionError(f"/{name} has nothing to act on just now.")
    commands.act(action.id, argument.strip())


async def _send(
    desk: Desk,
    engine: EngineThread,
    runner: SessionRunner,
    view: SessionView,
    screen: ChatScreen,
    tray: Tray,
    text: str,
) -> None:
    message = await tray.message(text)
    if (mention := _MENTION.fullmatch(text)) and mention[1] in desk.agents.ids():
        message = SessionMessage(text=mention[2], files=message.files, agent_id=mention[1])
    session = await usable_session(desk, view, screen, message.agent_id)
    await engine.run(runner.send, session, message)
    tray.sent(message)
    screen.transcript.follow()
