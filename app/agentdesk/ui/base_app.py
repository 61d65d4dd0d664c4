"""What every screen and dialog can use of the app: keys, themes, toasts and questions."""

import os
import time
from typing import TypeVar

from textual.app import App
from textual.notifications import SeverityLevel
from textual.screen import Screen

from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.text import one_line, printable
from agentdesk.store.toml_files import read_toml
from agentdesk.system.files import user_folders
from agentdesk.ui.actions import ActionTable, Keys
from agentdesk.ui.themes import DEFAULT_THEME, Themes

Answer = TypeVar("Answer")

_GLANCE_SECONDS = 1.5


class BaseApp(App[None], inherit_bindings=False):
    """The app without its main screen, so that widgets can name it and not import that."""

    def __init__(self) -> None:
        colourless = bool(os.environ.get("NO_COLOR"))
        if not colourless:  # An empty value does not count, though Textual would count it.
            os.environ.pop("NO_COLOR", None)
        # With `ansi_color`, Textual drops colours instead of turning them into greys.
        super().__init__(ansi_color=colourless or None)
        self.folders = user_folders()
        self.failure: Exception | None = None
        self._last_toast = "", 0.0
        """Its text, and when it came."""
        self.animation_level = "none"
        config = read_toml(self.folders.config_file)
        self.themes = Themes(self.folders, config.get("theme"), colourless=colourless)
        self.actions = ActionTable()
        self.keys = Keys(config.get("keys", {}), self.actions)
        self.set_keymap(self.keys.keymap)
        try:
            self.apply_theme(self.themes.chosen())
        except DefinitionError as error:
            self.apply_theme(DEFAULT_THEME)
            self.call_later(self.notify, str(error), severity="error")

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

    def fail(self, error: Exception) -> None:
        """Leave the terminal as it was, and have the command line report `error`."""
        self.failure = self.failure or error
        self.exit(return_code=1)

    def _handle_exception(self, error: Exception) -> None:
        # Textual has no public hook here, and its own report prints local variables, keys included.
        self.fail(getattr(error, "error", error))
