"""A read-only view of code, diffs and output of any size."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message

from agentdesk.ui.pager.lines import BLANK, Span
from agentdesk.ui.pager.listing import Listing, Plain
from agentdesk.ui.pager.pager import Pager, paging_bindings
from agentdesk.ui.pager.sheet import Place, Sheet, Single, Stack, rows_from

PROSE = "prose"
"""In place of a language: text that is wrapped between words."""
_MARGIN = Span("  ")


class _Blocks:
    def __init__(self, blocks: Iterable[tuple[str, str, str]] = ()) -> None:
        self._sheets: list[Sheet] = []
        self._weights: list[int] = []
        for title, text, language in blocks:
            gap = [Single(lambda _: [BLANK])] if self._sheets else []
            body = Plain(text, "", _MARGIN) if language == PROSE else Listing(text, language)
            self._sheets.append(Stack([*gap, Plain(title, "bold muted"), body]))
            sample = text[:10_000]
            lines = max(sample.count("\n"), len(sample) // 80)
            self._weights.append(2 + lines * len(text) // max(len(sample), 1))

    def __len__(self) -> int:
        return len(self._sheets)

    def sheet(self, item: int) -> Sheet:
        return self._sheets[item]

    def weight(self, item: int) -> int:
        return self._weights[item]


class CodeView(Pager):
    """Wraps long lines. With `height: auto` it is as tall as its text, up to `max-height`."""

    DEFAULT_CSS = "CodeView { height: 1fr; color: $foreground; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "lines(-1)", "Up", show=False, tooltip="Scroll up", id="code.up"),
        Binding("down", "lines(1)", "Down", show=False, tooltip="Scroll down", id="code.down"),
        *paging_bindings("code"),
    ]

    class Copy(Pager.Copy):
        """The user has selected `text` with the mouse."""

    @dataclass
    class Overflow(Message):
        """Whether there is text out of view, each time that this changes."""

        above: bool
        below: bool

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(_Blocks(), follows=False, id=id, classes=classes)
        self._overflow = (False, False)

    def set_blocks(
        self, blocks: Iterable[tuple[str, str, str]], *, keep_position: bool = False
    ) -> None:
        """Show each (title, text, language), from the top. A title may be empty.

        `keep_position` is for text that has grown: a reader who was at the end stays at the end.
        """
        port = self._port
        port.items = _Blocks(blocks)
        if not keep_position:
            self._picked = None
            port.go(Place(0))
        elif port.at_end:
            port.go(Place(len(port.items)))
        self._redraw()
        if self.styles.is_auto_height and not (keep_position and self._has_its_height()):
            self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        rows = rows_from(self._port.items, Place(0), self._text_width(width))
        # A parent of `height: auto` would ignore a `max-height` that is not in cells.
        most = self.styles.max_height
        limit = int(most.resolve(container, viewport)) if most else viewport.height
        return len(list(islice(rows, limit)))

    def _has_its_height(self) -> bool:
        """Laying out the whole screen costs far more than asking this."""
        width, height = self.content_size
        return self.get_content_height(self.container_size, self.app.size, width) == height

    def _paint(self) -> None:
        super()._paint()
        if (overflow := (not self._port.at_start, not self._port.at_end)) != self._overflow:
            self._overflow = overflow
            self.post_message(self.Overflow(*overflow))
