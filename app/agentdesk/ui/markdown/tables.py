"""Tables, a row at a time, fitted to the width."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len

from agentdesk.ui.markdown.inline import References, inline_spans
from agentdesk.ui.pager.lines import BLANK, Line, Span, span_width, wrap

_UNSEEN = re.compile(r"\*\*|~~|`")
_BREAK = re.compile(r"<br ?/?>")
_BAR = Span(" │ ", "faint")
_NARROWEST = 6


class Columns(NamedTuple):
    aligns: tuple[str, ...]
    header: tuple[str, ...]
    widths: tuple[int, ...]
    """What each would take if there were room."""

    def holding(self, cells: tuple[str, ...]) -> "Columns":
        return self._replace(widths=tuple(map(max, self.widths, _measure(cells))))


@lru_cache(512)
def _measure(cells: tuple[str, ...]) -> tuple[int, ...]:
    """Guessed from the source, as parsing every cell is slow. A cell that needs more wraps."""
    return tuple(max(map(cell_len, _BREAK.split(_UNSEEN.sub("", cell)))) for cell in cells)


def row_lines(
    cells: Sequence[str], columns: Columns, head: bool, references: References, width: int
) -> list[Line]:
    def spans(cell: str, look: str) -> list[Span]:
        return list(inline_spans(_BREAK.sub("\n", cell), look, references))

    widths = _fitted(columns.widths, width)
    if widths is None:
        # Too many columns to stand side by side: each row becomes a list of named values.
        if head:
            return wrap(spans(" · ".join(cells), "bold"), width)
        lines = [Line((Span("─" * width, "faint"),))]
        for name, cell in zip(columns.header, cells, strict=True):
            lines += wrap([*spans(name, "muted"), Span(": ", "muted"), *spans(cell, "")], width)
        return lines
    look = "bold" if head else ""
    wrapped = [wrap(spans(cell, look), room) for cell, room in zip(cells, widths, strict=True)]
    lines = []
    for y in range(max(map(len, wrapped))):
        row: list[Span] = []
        for cell_lines, room, align in zip(wrapped, widths, columns.aligns, strict=True):
            content = (cell_lines[y] if y < len(cell_lines) else BLANK).spans
            spare = room - span_width(content)
            left = {"right": spare, "center": spare // 2}.get(align, 0)
            row += (_BAR, Span(" " * left), *content, Span(" " * (spare - left)))
        lines.append(Line(tuple(row[1:-1])))
    if head:
        lines.append(Line((Span("─┼─".join("─" * room for room in widths), "faint"),)))
    return lines


@lru_cache(64)
def _fitted(wanted: tuple[int, ...], width: int) -> tuple[int, ...] | None:
    """Narrow columns get what they want, and the wide ones share the rest evenly."""
    room = width - len(_BAR.text) * (len(wanted) - 1)
    widths = [max(want, 2) for want in wanted]
    if sum(min(want, _NARROWEST) for want in widths) > room:
        return None
    for done, index in enumerate(sorted(range(len(widths)), key=widths.__getitem__)):
        widths[index] = min(widths[index], room // (len(widths) - done))
        room -= widths[index]
    return tuple(widths)
