"""The Textual app: its theme, its keys and its one main screen."""

import asyncio
import os
import time
from pathlib import Path
from typing import TypeVar

from textual import events
from textual.app import App
from textual.notifications import SeverityLevel
from textual.screen import Screen

from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.text import one_line, printable
from agentdesk.store.toml_files import read_toml
from agentdesk.system.files import user_folders
from agentdesk.system.threads import in_thread
from agentdesk.ui.actions import ACTIONS, Keys, bindings_for
from agentdesk.ui.chat.screen import ChatScreen
from agentdesk.ui.hangup import leave_on_hangup
from agentdesk.ui.key_order import act_in_turn, take_key
from agentdesk.ui.keymap import unknown_ids
from agentdesk.ui.launch import Launch
from agentdesk.ui.pager.pager import Pager
from agentdesk.ui.themes import DEFAULT_THEME, Themes

Answer = TypeVar("Answer")
_WIDE = 100
_GLANCE_SECONDS = 1.5


class DeskApp(App[None], inherit_bindings=False):
    TITLE = "agentdesk"
    CSS_PATH = Path(__file__).with_name("app.tcss")
    ENABLE_COMMAND_PALETTE = False
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (_WIDE, "wide")]  # noqa: RUF012
    BINDINGS = bindings_for("app")

    def __init__(self, launch: Launch) -> None:
        colourless = bool(os.environ.get("NO_COLOR"))
        if not colourless:  # An empty value does not count, though Textual would count it.
            os.environ.pop("NO_COLOR", None)
        # With `ansi_color`, Textual drops colours instead of turning them into greys.
        super().__init__(ansi_color=colourless or None)
        self.folders = user_folders()
        self.failure: Exception | None = None
        self._wide = False
        self._last_toast = "", 0.0
        """Its text, and when it came."""
        self.animation_level = "none"
        config = read_toml(self.folders.config_file)
        self.themes = Themes(self.folders, config.get("theme"), colourless=colourless)
        self.keys = Keys(config.get("keys", {}))
        self.set_keymap(self.keys.keymap)
        self.main = ChatScreen(launch, self.keys)
        try:
            self.apply_theme(self.themes.chosen())
        except DefinitionError as error:
            self.apply_theme(DEFAULT_THEME)
            self.call_later(self.notify, str(error), severity="error")

    def get_default_screen(self) -> ChatScreen:
        return self.main

    def on_mount(self) -> None:
        self._hangup = asyncio.create_task(leave_on_hangup(self))
        if self.keys.rebound or self.keys.problems:
            self.run_worker(self._report_keys())

    async def on_event(self, event: events.Event) -> None:
        if not (isinstance(event, events.Key) and await take_key(self, event)):
            await super().on_event(event)

    def on_resize(self, event: events.Resize) -> None:
        """A sidebar that was hidden on a wide screen must not turn into one shown on a narrow."""
        wide, self._wide = self._wide, event.size.width >= _WIDE
        if wide != self._wide:
            self.main.remove_class("toggled")

    def on_code_view_copy(self, event: Pager.Copy) -> None:
        self.main.perform("text.to_clipboard", event.text)

    def apply_theme(self, name: str) -> None:
        self.register_theme(self.themes.load(name))
        self.theme = name

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Toasts quote models, files and servers, so they are only ever text."""
        seconds = timeout or (4 if severity == "information" else 12)
        text, title = printable(message[:1500]), one_line(title)
        now = time.monotonic()
        if self._last_toast[0] == text and now < self._last_toast[1] + _GLANCE_SECONDS:
            return  # One fault can fail several things at once.
        super().notify(text, title=title, severity=severity, timeout=seconds, markup=False)
        self._last_toast = text, now

    def clear_notifications(self) -> None:
        self._last_toast = "", 0.0
        super().clear_notifications()

    def clear_seen_notifications(self) -> None:
        """For when the user moves on. Those that have only just come up stay."""
        if time.monotonic() - self._last_toast[1] > _GLANCE_SECONDS:
            self.clear_notifications()

    async def ask(self, screen: Screen[Answer | None]) -> Answer | None:
        """Show a dialog and wait for its answer, which is None if the user backs out."""
        if screen.is_modal:
            self.clear_seen_notifications()
        return await self.push_screen_wait(screen)

    async def action_act(self, action_id: str) -> None:
        await act_in_turn(self, action_id)

    def fail(self, error: Exception) -> None:
        """Leave the terminal as it was, and have the command line report `error`."""
        self.failure = self.failure or error
        self.exit(return_code=1)

    async def _report_keys(self) -> None:
        await self.main.ready()
        unknown = await in_thread(unknown_ids, self.keys.rebound, ACTIONS)
        if problems := self.keys.problems + unknown:
            self.notify("\n".join(problems), severity="error")

    def _handle_exception(self, error: Exception) -> None:
        # Textual has no public hook here, and its own report prints local variables, keys included.
        self.fail(getattr(error, "error", error))
