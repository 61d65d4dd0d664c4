"""The whole app under Textual's pilot, on the scripted server: the `open_app` fixture.

    async with open_app() as user:          also open_app(size=(120, 40), continue_last=True)
        server.reply("Hi there")
        await user.send("Hello")            types it and presses Enter
        await user.sees("Hi there")         waits until the screen shows it
        await user.press("ctrl+n")
        await user.until(lambda: user.chat.state.session is None)

The saved agent `tester` is that of the `chat` fixture, with its tools; `chat.configure` changes it.
An exception in the app fails the test, at the next wait or at the end of the block.
"""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest
from textual import events

from agentdesk.ui.app import DeskApp
from agentdesk.ui.options import Launch

PATIENCE = 20


class User:
    def __init__(self, pilot):
        self.pilot, self.app, self.main = pilot, pilot.app, pilot.app.main
        self.prompt = self.main.prompt

    @property
    def chat(self):
        return self.app.chat

    @property
    def lines(self):
        """The rows of the screen, as they are painted."""
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def toasts(self):
        """They are not painted unless the app is opened with `toasts=True`."""
        return "\n".join(toast.message for toast in self.app._notifications)

    @property
    def in_dialog(self):
        return self.app.screen is not self.main

    async def until(self, condition, step=0.02):
        """The condition's value, once it is true."""
        deadline = time.monotonic() + PATIENCE
        while True:
            if self.app.failure:
                raise self.app.failure
            if value := condition():
                return value
            assert time.monotonic() < deadline, f"Waited in vain.\n{self.text}\n{self.toasts}"
            await asyncio.sleep(step)

    async def ready(self):
        await self.until(lambda: self.chat and self.chat.sidebar.inbox.option_count)

    async def sees(self, *texts):
        await self.until(lambda: all(map(self.text.__contains__, texts)))

    async def sees_no(self, text):
        await self.until(lambda: text not in self.text)

    async def is_told(self, text):
        await self.until(lambda: text in self.toasts)

    async def dialog(self):
        """Wait until one is open and painted."""
        await self.until(lambda: self.in_dialog and "esc" in self.text)
        await self.until(lambda: self.app.screen.focused or not self.app.screen.focus_chain)
        await self.settle()
        return self.app.screen

    async def idle(self):
        """Wait until what was sent has been taken, and the open session's turn has ended."""
        await self.settle()
        await self.until(lambda: not self.main.sending.locked() and not self.chat.state.running)
        await self.settle()

    async def settle(self):
        """Let the app handle the messages that it has."""
        # The app comes first, as it holds keys back while an action is under way.
        reached = asyncio.Event()
        if self.app.call_later(reached.set):
            await self.until(lambda: reached.is_set() or not self.app.is_running, step=0.001)
        await self.pilot.pause(0)
        await self.pilot.pause(0)

    async def press(self, *keys):
        for key in keys:
            await self.burst(key)

    async def burst(self, *keys):
        """With no pause between them, as they may come over a network."""
        for key in keys:
            self.app.post_message(_key(key))
        await self.settle()

    async def type(self, text):
        await self.burst(*text)

    async def paste(self, text):
        self.app.post_message(events.Paste(text))
        await self.settle()

    async def send(self, text):
        await self.type(text)
        await self.press("enter")

    async def click(self, text, **options):
        """On the last place that shows it."""
        await self.sees(text)
        y, line = [(y, line) for y, line in enumerate(self.lines) if text in line][-1]
        await self.pilot.click(offset=(line.index(text), y), **options)

    async def attend(self, *texts):
        """Go to the approval pane, once it shows those texts and takes decisions."""
        await self.until(lambda: self.chat.pane.call)
        await self.sees(*texts)
        await self.press("ctrl+g")
        await self.until(lambda: self.chat.pane.has_focus and self.chat.pane.settled)


def _key(key):
    names = {" ": "space", ",": "comma"}
    return events.Key(names.get(key, key), key if len(key) == 1 else None)


@asynccontextmanager
async def running_app(*, size=(80, 24), wait=True, toasts=False, **launch):
    """With no agent set up. `wait=False` gives the app at its first frame."""
    app = DeskApp(Launch(**launch))
    async with app.run_test(size=size, notifications=toasts) as pilot:
        user = User(pilot)
        if wait:
            await user.ready()
        yield user
    if app.failure:
        raise app.failure


@pytest.fixture
def open_app(chat):
    """The store starts empty, without the session that `chat` has made."""
    with chat.desk.store.database.write() as database:
        database.execute("DELETE FROM sessions")
    return running_app
