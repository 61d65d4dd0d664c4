"""Changing what was said: each change is a new branch, and the old one stays."""

from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.messages import MessageRole, SessionMessage, is_prompt
from agentdesk.engine.desk import Desk
from agentdesk.service import branches
from agentdesk.service.engine_thread import EngineThread
from agentdesk.service.runner import SessionRunner
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.session_view import SessionView
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.command_runner import CommandRunner
from agentdesk.ui.commands.agents import pick_agent
from agentdesk.ui.commands.cursor import back_from_cursor, current
from agentdesk.ui.dialogs.dialog import Ask
from agentdesk.ui.transcript.view import Transcript


async def retry(
    engine: EngineThread,
    runner: SessionRunner,
    view: SessionView,
    transcript: Transcript,
    agent_id: str,
) -> None:
    """The reply under the cursor, or the one to the user's message under it."""
    message = current(transcript)
    depth = message.depth + (message.role != MessageRole.ASSISTANT)
    await engine.run(branches.retry, runner, await view.begin(), depth, agent_id or None)
    _show_end(view, transcript)


async def retry_with(
    app: BaseApp, state: ChatState, desk: Desk, commands: CommandRunner, typed: str
) -> None:
    if agent_id := typed or await pick_agent(app, state, desk, "Retry with"):
        await commands.call(retry, agent_id)


async def edit(
    app: BaseApp,
    engine: EngineThread,
    runner: SessionRunner,
    view: SessionView,
    transcript: Transcript,
) -> None:
    """From the prompt, the user's own last message; else the one under the cursor."""
    message = current(transcript)
    if not transcript.has_focus:
        message = next(filter(is_prompt, back_from_cursor(view.state, transcript)), message)
    note = "The session goes on from here on a new branch. The old one is kept."
    text = await app.ask(Ask("Edit the message", note, message.text))
    if text and text != message.text.strip():
        await engine.run(branches.edit, runner, await view.begin(), message, text)
        _show_end(view, transcript)


async def continue_reply(
    engine: EngineThread, runner: SessionRunner, view: SessionView, transcript: Transcript
) -> None:
    await engine.run(runner.continue_reply, await view.begin())
    _show_end(view, transcript)


async def compact(engine: EngineThread, runner: SessionRunner, view: SessionView) -> None:
    await engine.run(runner.compact, await view.begin())


async def previous(state: ChatState, transcript: Transcript, commands: CommandRunner) -> None:
    await commands.call(switch, _fork_point(state, transcript), -1)


async def following(state: ChatState, transcript: Transcript, commands: CommandRunner) -> None:
    await commands.call(switch, _fork_point(state, transcript), 1)


async def switch(
    engine: EngineThread,
    runner: SessionRunner,
    view: SessionView,
    message: SessionMessage,
    step: int,
) -> None:
    if session := view.state.session:
        await engine.run(branches.step_aside, runner, session, message, step)
        view.reload()


def _fork_point(state: ChatState, transcript: Transcript) -> SessionMessage:
    """The nearest message, from the cursor up, that has alternatives."""
    assert state.session
    for message in back_from_cursor(state, transcript):
        if state.session.siblings(message)[1] > 1:
            return message
    raise DefinitionError("There is no other branch here.", "Editing or retrying makes one.")


def _show_end(view: SessionView, transcript: Transcript) -> None:
    view.reload()
    transcript.follow()
