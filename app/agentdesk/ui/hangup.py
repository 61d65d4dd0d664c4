"""Ends the app in good order when its terminal goes away, or when it is told to by a signal."""

import asyncio
import os
import signal
import sys

from textual.app import App

_CHECK_SECONDS = 0.5


async def leave_on_hangup(app: App[None], loaded: asyncio.Event) -> None:
    """No SIGHUP may come, as under `make`, and Textual would read a dead terminal for ever."""
    if app.is_headless or sys.platform == "win32":
        return
    gone = asyncio.Event()
    for number in (signal.SIGHUP, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, gone.set)
    app.set_interval(_CHECK_SECONDS, lambda: None if os.isatty(0) else gone.set())
    await gone.wait()
    await loaded.wait()  # Only the engine can save what has been typed.
    app.exit(return_code=1)
