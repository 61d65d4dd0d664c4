"""Content as numbered blocks, each of which is cheap to lay out, and walking through its lines."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, Protocol

from agentdesk.ui.pager.lines import Line


class Sheet(Protocol):
    def __len__(self) -> int: ...

    def lines(self, block: int, width: int) -> Sequence[Line]: ...

    def source(self, block: int) -> str:
        """The block's text, for searching without laying it out."""


class Single:
    """A sheet of one block, drawn by a function of the width."""

    def __init__(self, draw: Callable[[int], Sequence[Line]]) -> None:
        self._draw = draw
        self._drawn: tuple[int, Sequence[Line]] = (-1, ())

    def __len__(self) -> int:
        return 1

    def lines(self, block: int, width: int) -> Sequence[Line]:
        if self._drawn[0] != width:
            self._drawn = (width, self._draw(width))
        return self._drawn[1]

    def source(self, block: int) -> str:
        return "".join(line.joint + line.text for line in self.lines(block, 1000))


class Stack:
    """Sheets one below the other. They must not change their length afterwards."""

    def __init__(self, sheets: Sequence[Sheet] = ()) -> None:
        self._sheets = sheets
        self._starts = [0, *accumulate(map(len, sheets))]

    def __len__(self) -> int:
        return self._starts[-1]

    def lines(self, block: int, width: int) -> Sequence[Line]:
        index = bisect_right(self._starts, block) - 1
        return self._sheets[index].lines(block - self._starts[index], width)

    def source(self, block: int) -> str:
        index = bisect_right(self._starts, block) - 1
        return self._sheets[index].source(block - self._starts[index])


class Items(Protocol):
    """What a pager shows: a sheet for each item, made when it is first asked for."""

    def __len__(self) -> int: ...

    def sheet(self, item: int) -> Sheet: ...

    def weight(self, item: int) -> int:
        """A guess at the item's height in lines, made without laying it out."""


class Place(NamedTuple):
    """A line's address. Places sort in reading order, and need not name a line that exists."""

    item: int
    block: int = 0
    line: int = 0


Row = tuple[Place, Line]


def rows_from(items: Items, start: Place, width: int) -> Iterator[Row]:
    """The lines at and after `start`."""
    for item in range(start.item, len(items)):
        sheet = items.sheet(item)
        for block in range(start.block if item == start.item else 0, len(sheet)):
            lines = sheet.lines(block, width)
            for line in range(start.line if (item, block) == start[:2] else 0, len(lines)):
                yield Place(item, block, line), lines[line]


def rows_before(items: Items, stop: Place, width: int) -> Iterator[Row]:
    """The lines before `stop`, nearest first."""
    for item in range(min(stop.item, len(items) - 1), -1, -1):
        sheet = items.sheet(item)
        blocks = min(stop.block + 1, len(sheet)) if item == stop.item else len(sheet)
        for block in range(blocks - 1, -1, -1):
            lines = sheet.lines(block, width)
            count = min(stop.line, len(lines)) if (item, block) == stop[:2] else len(lines)
            for line in range(count - 1, -1, -1):
                yield Place(item, block, line), lines[line]
