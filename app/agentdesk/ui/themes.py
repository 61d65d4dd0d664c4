"""Themes: TOML files, built in or in the user's folder. Only the one in use is read."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from textual.color import Color, ColorParseError
from textual.theme import BUILTIN_THEMES, Theme

import agentdesk_themes
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.folders import Folders
from agentdesk.store.toml_files import read_toml
from agentdesk.system.files import write_private

DEFAULT_THEME = "dark"
_BUILT_IN = Path(agentdesk_themes.__file__).parent
_VARIABLES = (
    *("text-muted", "border", "border-blurred", "scrollbar"),
    *("block-cursor-background", "block-cursor-foreground"),
)


class Themes:
    """The themes that can be chosen, and the choice."""

    def __init__(self, folders: Folders, configured: object, *, colourless: bool) -> None:
        self._colourless = colourless
        self._folders = folders
        self._configured = str(configured) if configured else None
        self._choice = folders.data / "theme"

    def names(self) -> list[str]:
        return sorted(self._paths(), key=lambda name: (name not in ("dark", "light"), name))

    def chosen(self) -> str:
        """The one picked in the app, unless config.toml names one and has been edited since."""
        with suppress(OSError):
            picked_at = self._choice.stat().st_mtime
            if not self._configured or picked_at > self._folders.config_file.stat().st_mtime:
                return self._choice.read_text("utf-8")
        return self._configured or DEFAULT_THEME

    def remember(self, name: str) -> None:
        write_private(self._choice, name.encode())

    def load(self, name: str) -> Theme:
        """What a file leaves out comes from the built-in dark or light theme."""
        if not (path := self._paths().get(name)):
            raise DefinitionError(
                f"There is no theme {name!r}.", f"The themes are: {', '.join(self.names())}."
            )
        given = read_toml(path)
        dark, variables = given.pop("dark", True), given.pop("variables", {})
        if not isinstance(dark, bool) or not isinstance(variables, dict):
            raise DefinitionError(f"{path}: `dark` is true or false, and `variables` is a table.")
        colours = read_toml(_BUILT_IN / ("dark.toml" if dark else "light.toml"))
        del colours["dark"]
        if unknown := given.keys() - colours.keys():
            raise DefinitionError(
                f"{path}: unknown key `{min(unknown)}`.", f"The colours are: {', '.join(colours)}."
            )
        colours |= given
        if unknown := variables.keys() - set(_VARIABLES):
            raise DefinitionError(
                f"{path}: unknown variable `{min(unknown)}`.",
                f"There are: {', '.join(_VARIABLES)}.",
            )
        for key, value in (colours | variables).items():
            _check_colour(path, key, value)
        if self._colourless:
            colours, variables = dict.fromkeys(colours, "ansi_default"), {}
        ansi = colours["background"].startswith("ansi_")
        derived = _ansi_variables(dark) if ansi else _variables(colours)
        return Theme(name, dark=dark, ansi=ansi, variables=derived | variables, **colours)

    def _paths(self) -> dict[str, Path]:
        folders = (_BUILT_IN, self._folders.themes)
        return {path.stem: path for folder in folders for path in folder.glob("*.toml")}


def _check_colour(path: Path, key: str, value: object) -> None:
    try:
        Color.parse(str(value))
    except ColorParseError:
        raise DefinitionError(
            f"{path}: `{key}` is {value!r}, which is not a colour.", 'Write one such as "#7aa2f7".'
        ) from None


def _variables(colours: dict[str, Any]) -> dict[str, str]:
    def shade(name: str, share: float) -> str:
        return Color.parse(colours["background"]).blend(Color.parse(colours[name]), share).hex

    inks = ("primary", "accent", "success", "warning", "error")
    return {f"text-{name}": colours[name] for name in inks} | {
        "text-muted": shade("foreground", 0.68),
        "border": colours["primary"],
        "border-blurred": shade("foreground", 0.24),
        "block-cursor-background": shade("primary", 0.32),
        "block-cursor-foreground": colours["foreground"],
        "block-cursor-text-style": "bold",
        "block-cursor-blurred-background": colours["panel"],
        "scrollbar": shade("foreground", 0.3),
        "scrollbar-background": colours["background"],
    }


def _ansi_variables(dark: bool) -> dict[str, str]:
    return BUILTIN_THEMES["ansi-dark" if dark else "ansi-light"].variables | {
        "border-blurred": "ansi_bright_black",
        "border": "ansi_blue",
        "block-cursor-background": "ansi_default",
        "block-cursor-foreground": "ansi_default",
        # This alone marks the row, as Textual's lists do not draw reverse.
        "block-cursor-text-style": "bold underline",
        "input-selection-background": "ansi_bright_black",
        "input-cursor-background": "ansi_default",
        "input-cursor-foreground": "ansi_default",
        "input-cursor-text-style": "reverse",
    }
