"""The Textual app. Its main screen paints and takes input at once, and the engine loads behind."""

import asyncio
import gc
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from textual import events

from agentdesk.domain.errors import AgentdeskError
from agentdesk.system.threads import in_thread
from agentdesk.ui.actions import bindings_for
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.screen import ChatScreen
from agentdesk.ui.gc_tuning import keep_pauses_short
from agentdesk.ui.hangup import leave_on_hangup
from agentdesk.ui.key_order import act_in_turn, take_key
from agentdesk.ui.keymap import unknown_ids
from agentdesk.ui.options import Launch
from agentdesk.ui.pager.pager import Pager

if TYPE_CHECKING:
    from agentdesk.ui.chat.chat import Chat

_WIDE = 100


class DeskApp(BaseApp, inherit_bindings=False):
    """The whole app: the main screen, and the engine behind it."""

    TITLE = "agentdesk"
    CSS_PATH = Path(__file__).with_name("app.tcss")
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (_WIDE, "wide")]  # noqa: RUF012
    BINDINGS = bindings_for("app")

    def __init__(self, launch: Launch) -> None:
        super().__init__()
        self.main = ChatScreen(self.actions, self.keys, self._load)
        self.chat: Chat | None = None
        """It is there once the engine has loaded."""
        self._launch = launch
        self._wide = False

    def get_default_screen(self) -> ChatScreen:
        return self.main

    def on_mount(self) -> None:
        self._hangup = asyncio.create_task(leave_on_hangup(self, self.main.commands.loaded))
        if self.keys.rebound or self.keys.problems:
            self.run_worker(self._report_keys())

    async def on_event(self, event: events.Event) -> None:
        if not (isinstance(event, events.Key) and await take_key(self.main, event)):
            await super().on_event(event)

    def on_resize(self, event: events.Resize) -> None:
        """A sidebar that was hidden on a wide screen must not turn into one shown on a narrow."""
        wide, self._wide = self._wide, event.size.width >= _WIDE
        if wide != self._wide:
            self.main.remove_class("toggled")

    def on_code_view_copy(self, event: Pager.Copy) -> None:
        self.main.commands.perform("text.to_clipboard", event.text)

    async def action_act(self, action_id: str) -> None:
        if action_id == "quit" and self.chat:
            self.chat.engine.hurry()  # Even the opening of the session may be waiting for a lock.
        await act_in_turn(self.main, action_id)

    async def _load(self) -> None:
        try:
            module = await in_thread(import_module, "agentdesk.ui.chat.chat")
            desk = await in_thread(module.open_desk, self._launch)
            chat = self.chat = module.Chat(self, self.main, desk, self._launch)
            await chat.start()
        except AgentdeskError as error:
            typed = self.main.prompt.draft
            self.fail(AgentdeskError(f"{error}\nYou had typed:\n\n{typed}") if typed else error)
            return
        await chat.settle_in()
        if not gc.isenabled():  # `run_app` has taken the process over.
            keep_pauses_short()
            gc.freeze()
            gc.enable()

    async def _report_keys(self) -> None:
        await self.main.commands.loaded.wait()
        known = [action.id for action in self.actions]
        unknown = await in_thread(unknown_ids, self.keys.rebound, known)
        if problems := self.keys.problems + unknown:
            self.notify("\n".join(problems), severity="error")
