"""Making, changing and deleting saved agents."""

from agentdesk.domain.tools import Toolbox
from agentdesk.service.agents import on_same_model
from agentdesk.store.agent_files import as_toml
from agentdesk.system.threads import in_thread
from agentdesk.ui.agents.form import AgentForm
from agentdesk.ui.chat.chat import Chat
from agentdesk.ui.commands.agents import pick_agent, switch
from agentdesk.ui.dialogs.dialog import Ask, Confirm


async def new(chat: Chat, name: str) -> None:
    """It starts out on the server and model in use."""
    await _create(chat, name, "agent", as_toml(on_same_model("agent", chat.spec)))


async def duplicate(chat: Chat, name: str) -> None:
    if agent_id := await _target(chat, name, "Duplicate which agent?"):
        await _create(chat, "", f"{agent_id}-copy", chat.desk.agents.source(agent_id))


async def edit(chat: Chat, name: str) -> None:
    if agent_id := await _target(chat, name, "Edit which agent?"):
        await _open_form(chat, agent_id, chat.desk.agents.source(agent_id))


async def delete(chat: Chat, name: str) -> None:
    if agent_id := await _target(chat, name, "Delete which agent?"):
        chat.desk.agents.check_own(agent_id)
        note = f"{chat.desk.agents.path(agent_id)} will be removed. Its sessions stay."
        if await chat.app.ask(Confirm(f"Delete {agent_id}?", note, "delete")):
            chat.desk.agents.delete(agent_id)
            chat.forget_agent(agent_id)


async def _target(chat: Chat, name: str, question: str) -> str | None:
    return name or chat.overview.agents.key or await pick_agent(chat, question)


async def _create(chat: Chat, name: str, like: str, source: str) -> None:
    agents = chat.desk.agents
    note = "Its name, which is also its file's."
    question = Ask("New agent", note, agents.free_id(like), proposal=True)
    if agent_id := name or await chat.app.ask(question):
        agents.check_free(agent_id)
        if await _open_form(chat, agent_id, source):
            await switch(chat, agent_id)


async def _open_form(chat: Chat, agent_id: str, source: str) -> bool:
    tools = {
        name: tool.description if isinstance(tool, Toolbox) else tool.spec.description
        for name, tool in (await in_thread(chat.desk.plugins.tools)).items()
    }
    saved = await chat.app.ask(AgentForm(chat.desk, agent_id, source, tools))
    chat.show_agent()
    return bool(saved)
