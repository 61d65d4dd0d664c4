"""Opens the Extras screen."""

from agentdesk.engine.desk import Desk
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.extras.screen import ExtrasScreen


async def show(app: BaseApp, desk: Desk) -> None:
    await app.ask(ExtrasScreen(desk.extras))
