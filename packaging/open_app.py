"""Opens the installed app without a terminal, and checks that it shows the last conversation."""

import asyncio

from agentdesk.ui.app import DeskApp
from agentdesk.ui.options import Launch


async def main() -> None:
    app = DeskApp(Launch(continue_last=True))
    async with app.run_test(size=(120, 40)) as pilot, asyncio.timeout(60):
        while not app.failure and "Paris" not in app.export_screenshot():
            await pilot.pause(0.1)
    if app.failure:
        raise app.failure


asyncio.run(main())
