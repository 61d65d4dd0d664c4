"""Opens the Plugins screen."""

from agentdesk.engine.desk import Desk
from agentdesk.system.threads import in_thread
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.session_view import SessionView
from agentdesk.ui.plugins.screen import PluginsScreen


async def show(app: BaseApp, desk: Desk, view: SessionView) -> None:
    await in_thread(desk.installed.add_new_files)
    await app.ask(PluginsScreen(desk))
    view.show_agent()
