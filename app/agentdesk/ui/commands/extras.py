"""Opens the Extras screen."""

from agentdesk.ui.chat.chat import Chat
from agentdesk.ui.extras.screen import ExtrasScreen


async def show(chat: Chat, _: str) -> None:
    await chat.app.ask(ExtrasScreen(chat.desk.extras))
