"""Opens the Plugins screen."""

from agentdesk.system.threads import in_thread
from agentdesk.ui.chat.chat import Chat
from agentdesk.ui.plugins.screen import PluginsScreen


async def show(chat: Chat, _: str) -> None:
    await in_thread(chat.desk.installed.add_new_files)
    await chat.app.ask(PluginsScreen(chat.desk))
    chat.show_agent()
