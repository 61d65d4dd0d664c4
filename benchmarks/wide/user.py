"""The whole app, writing real frames, with keys for input and its screen for output."""

import asyncio
import gc
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from textual import events
from textual.geometry import Size

from agentdesk.ui.app import DeskApp
from agentdesk.ui.options import Launch


class _App(DeskApp):
    frames = 0

    def post_display_hook(self) -> None:
        self.frames += 1


class User:
    def __init__(self, app: _App) -> None:
        self.app = app
        self._read = -1, ""

    @property
    def text(self) -> str:
        """The screen at its latest frame."""
        if self._read[0] != self.app.frames:
            strips = self.app.screen._compositor.render_strips()
            self._read = self.app.frames, "\n".join(strip.text for strip in strips)
        return self._read[1]

    async def until(self, condition: Callable[[], object], patience: float = 20) -> None:
        started = time.monotonic()
        while not condition():
            if self.app.failure:
                raise self.app.failure
            waited = time.monotonic() - started
            assert waited < patience, f"Waited in vain.\n{self.text}"
            await asyncio.sleep(min(0.002 + waited / 30, 0.1))

    async def sees(self, text: str, patience: float = 20) -> None:
        await self.until(lambda: text in self.text, patience)

    async def painted(self) -> None:
        """Wait until what has been sent to the app is handled and drawn."""
        for pump in (self.app, self.app.focused, self.app):
            done = asyncio.Event()
            if pump and pump.call_after_refresh(done.set):
                await self.until(lambda: done.is_set() or not pump.is_running)  # noqa: B023

    async def rest(self, seconds: float = 0.3) -> None:
        """Leave time for what follows an action, such as saving the draft."""
        await asyncio.sleep(seconds)

    def keys(self, *keys: str) -> None:
        for key in keys:
            name = "space" if key == " " else key
            self.app.post_message(events.Key(name, key if len(key) == 1 else None))

    async def press(self, *keys: str) -> None:
        for key in keys:
            self.keys(key)
            await self.painted()

    async def paste(self, text: str) -> None:
        self.app.post_message(events.Paste(text))
        await self.painted()

    async def send(self, text: str) -> None:
        await self.paste(text)
        self.keys("enter")

    async def answered(self, text: str, patience: float = 40) -> None:
        """Wait until the reply has ended, with that on the screen."""
        await self.sees(text, patience)
        await self.until(lambda: self.app.chat and not self.app.chat.state.running)
        await self.painted()

    async def dialog(self, text: str = "esc") -> None:
        await self.until(lambda: self.app.screen is not self.app.main and text in self.text)

    async def back(self) -> None:
        self.keys("escape")
        await self.until(lambda: self.app.screen is self.app.main)
        await self.painted()

    async def resize(self, width: int, height: int) -> None:
        self.app.post_message(events.Resize(Size(width, height), Size(width, height)))
        await self.until(lambda: self.app.screen.size == (width, height))
        await self.painted()


@asynccontextmanager
async def running_app(session_id: str | None) -> AsyncIterator[User]:
    app = _App(Launch(agent_id="bench", session_id=session_id))
    async with app.run_test(headless=False, size=(120, 40), notifications=True):
        user = User(app)
        await user.until(gc.isenabled)
        await user.painted()
        yield user
    if app.failure:
        raise app.failure
