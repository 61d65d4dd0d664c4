"""Stretches of lines that stand out: search terms and the selection."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentdesk.domain.text import fold, folded_matches
from agentdesk.ui.pager.lines import Line, Span
from agentdesk.ui.pager.sheet import Items, Place, Sheet, rows_from


class Terms:
    """Words to find, whatever their case and accents."""

    def __init__(self, terms: Sequence[str] = ()) -> None:
        self._terms = [folded for term in terms if (folded := fold(term).strip())]

    def occur_in(self, text: str) -> bool:
        folded = fold(text) if self._terms else ""
        return any(term in folded for term in self._terms)

    def first(self, sheet: Sheet, width: int) -> tuple[int, int] | None:
        """The block and line of the first match, or its block's start if it spans two lines."""
        for block in range(len(sheet) if self._terms else 0):
            if self.occur_in(sheet.source(block)):
                lines = enumerate(sheet.lines(block, width))
                return block, next((y for y, line in lines if self.occur_in(line.text)), 0)
        return None

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        for term in self._terms if self.occur_in(text) else ():
            yield from folded_matches(re.compile(re.escape(term)), text)


def mark(spans: Sequence[Span], start: int, stop: int, look: str) -> list[Span]:
    """Add `look` to the characters from `start` to `stop`."""
    result = []
    for text, old, action in spans:
        left, right = max(start, 0), max(stop, 0)
        pieces = (text[:left], old), (text[left:right], f"{old} {look}"), (text[right:], old)
        result += [Span(piece, new, action) for piece, new in pieces if piece]
        start, stop = start - len(text), stop - len(text)
    return result


class Point(NamedTuple):
    place: Place
    char: int


class Selection(NamedTuple):
    """From where the drag began to where it is now, both characters included."""

    anchor: Point
    head: Point

    def within(self, place: Place, line: Line) -> tuple[int, int] | None:
        first, last = sorted(self)
        if not first.place <= place <= last.place:
            return None
        start = max(line.margin, first.char if place == first.place else 0)
        return start, max(start, last.char + 1 if place == last.place else len(line.text))

    def text(self, items: Items, width: int) -> str:
        pieces: list[str] = []
        for place, line in rows_from(items, min(self).place, width):
            if (chars := self.within(place, line)) is None:
                break
            pieces += (line.joint, line.text[chars[0] : chars[1]])
        return "".join(pieces[1:]).strip("\n")
