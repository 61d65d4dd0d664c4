"""A row of keys with what they do. Each can be clicked."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from textual import events
from textual.content import Content
from textual.widget import Widget

_GAP = 2


class Hint(NamedTuple):
    key: str
    label: str
    act: Callable[[], object]

    @property
    def content(self) -> Content:
        return Content.assemble((self.key, "bold $text-primary"), " ", (self.label, "$text-muted"))


def fitting(hints: Sequence[Hint], width: int) -> list[Hint]:
    """As many as fit, from the first on. An action that the user has left no key is skipped."""
    kept = []
    for hint in filter(lambda hint: hint.key, hints):
        width -= hint.content.cell_length + _GAP
        if width < -_GAP:
            break
        kept.append(hint)
    return kept


def row_of(hints: Sequence[Hint]) -> Content:
    return Content(" " * _GAP).join(hint.content for hint in hints)


def click_row(hints: Sequence[Hint], x: int) -> None:
    """Act on the hint that is `x` cells into their row."""
    for hint in hints:
        if 0 <= x < hint.content.cell_length:
            hint.act()
        x -= hint.content.cell_length + _GAP


class KeyHints(Widget):
    DEFAULT_CSS = "KeyHints { height: 1; }"
    ALLOW_SELECT = False

    def __init__(self, *hints: Hint) -> None:
        super().__init__()
        self._hints: Sequence[Hint] = hints

    def show(self, hints: Sequence[Hint]) -> None:
        before, self._hints = self._hints, hints
        if [hint[:2] for hint in hints] != [hint[:2] for hint in before]:
            self.refresh()

    def render(self) -> Content:
        return row_of(fitting(self._hints, self.size.width))

    def on_click(self, event: events.Click) -> None:
        event.stop()
        click_row(fitting(self._hints, self.size.width), event.x)
