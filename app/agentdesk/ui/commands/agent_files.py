"""Making, changing and deleting saved agents."""

from agentdesk.domain.tools import Toolbox
from agentdesk.engine.desk import Desk
from agentdesk.service.agents import on_same_model
from agentdesk.store.agent_files import as_toml
from agentdesk.system.threads import in_thread
from agentdesk.ui.agents.form import AgentForm
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.session_view import SessionView
from agentdesk.ui.chat.sidebar_presenter import SidebarPresenter
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.command_runner import CommandRunner
from agentdesk.ui.commands.agents import pick_agent, switch
from agentdesk.ui.dialogs.dialog import Ask, Confirm


async def new(state: ChatState, commands: CommandRunner, name: str) -> None:
    """It starts out on the server and model in use."""
    await commands.call(_create, name, "agent", as_toml(on_same_model("agent", state.spec)))


async def duplicate(desk: Desk, commands: CommandRunner, typed: str) -> None:
    if name := await commands.call(_target, typed, "Duplicate which agent?"):
        await commands.call(_create, "", f"{name}-copy", desk.agents.source(name))


async def edit(
    app: BaseApp, desk: Desk, view: SessionView, commands: CommandRunner, typed: str
) -> None:
    if name := await commands.call(_target, typed, "Edit which agent?"):
        await _open_form(app, desk, view, name, desk.agents.source(name))


async def delete(
    app: BaseApp, desk: Desk, view: SessionView, commands: CommandRunner, typed: str
) -> None:
    if name := await commands.call(_target, typed, "Delete which agent?"):
        desk.agents.check_own(name)
        note = f"{desk.agents.path(name)} will be removed. Its sessions stay."
        if await app.ask(Confirm(f"Delete {name}?", note, "delete")):
            desk.agents.delete(name)
            view.forget_agent(name)


async def _target(
    app: BaseApp, state: ChatState, desk: Desk, sidebar: SidebarPresenter, typed: str, question: str
) -> str | None:
    """The agent that was named, or is under the sidebar's cursor, or that the user picks."""
    return typed or sidebar.agents.key or await pick_agent(app, state, desk, question)


async def _create(
    app: BaseApp,
    desk: Desk,
    view: SessionView,
    commands: CommandRunner,
    name: str,
    like: str,
    source: str,
) -> None:
    note = "Its name, which is also its file's."
    question = Ask("New agent", note, desk.agents.free_id(like), proposal=True)
    if agent_id := name or await app.ask(question):
        desk.agents.check_free(agent_id)
        if await _open_form(app, desk, view, agent_id, source):
            await commands.call(switch, agent_id)


async def _open_form(
    app: BaseApp, desk: Desk, view: SessionView, agent_id: str, source: str
) -> bool:
    tools = {
        name: tool.description if isinstance(tool, Toolbox) else tool.spec.description
        for name, tool in (await in_thread(desk.plugins.tools)).items()
    }
    saved = await app.ask(AgentForm(desk, agent_id, source, tools))
    view.show_agent()
    return bool(saved)
