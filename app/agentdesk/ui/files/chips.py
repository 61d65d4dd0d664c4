"""The row of chips above the prompt, one for each attached file."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.widget import Widget

from agentdesk.domain.files import SessionFile
from agentdesk.ui.widgets import plain

_CROSS = " ✕ "


@dataclass(eq=False)
class Chip:
    file: SessionFile
    progress: float | None = None
    """None once it has been read."""
    task: asyncio.Task[None] | None = None

    @property
    def name(self) -> str:
        return self.file.file_name or self.file.url or ""

    @property
    def size(self) -> str:
        if self.progress is not None:
            return f"reading {self.progress:.0%}"
        return tokens(self.file) + (" !" if self.file.notes else "")


def tokens(file: SessionFile) -> str:
    if not (count := file.tokens) and file.images:
        return "picture"
    return f"{count / 1000:,.1f}k tokens" if count >= 1000 else f"{count} token{'s' * (count != 1)}"


class Chips(Widget):
    """A click on a name opens that chip, and one on its cross removes it."""

    DEFAULT_CSS = "Chips { display: none; height: 1; margin: 0 1; }"
    ALLOW_SELECT = False

    def __init__(
        self, open_chip: Callable[[Chip | None], object], remove: Callable[[Chip], object]
    ) -> None:
        super().__init__()
        self._open = open_chip
        self._remove = remove
        self._chips: Sequence[Chip] = ()
        self._ends: list[int] = []

    def show(self, chips: Sequence[Chip]) -> None:
        self._chips, self.display = chips, bool(chips)
        self.refresh()

    def render(self) -> Content:
        row, self._ends = Content(), []
        for place, chip in enumerate(self._chips):
            style = (
                "$text-warning" if chip.progress is not None or chip.file.notes else "$text-muted"
            )
            label = Content.assemble(
                " ",
                plain.line(chip.name, limit=32),
                " ",
                (chip.size, style),
                (_CROSS, "$text-muted"),
            ).stylize_before("on $panel")
            more = plain.text(f"+{len(self._chips) - place} more", "$text-primary")
            if row.cell_length + label.cell_length + 10 > self.size.width:
                return row + more
            self._ends.append(row.cell_length + label.cell_length)
            row = Content.assemble(row, label, " ")
        return row

    def on_click(self, event: events.Click) -> None:
        for chip, end in zip(self._chips, self._ends, strict=False):
            if event.x < end:
                (self._remove if event.x >= end - len(_CROSS) else self._open)(chip)
                return
        self._open(None)
