"""Which lines are in view. Every move costs about a screenful, however much there is."""

from bisect import bisect_right
from itertools import accumulate, islice

from agentdesk.ui.pager.lines import Line
from agentdesk.ui.pager.sheet import Items, Place, Row, rows_before, rows_from

_WEIGHED = 64
"""With more items than this, the scrollbar takes them all to be equally tall."""


def _letters(line: Line) -> int:
    return len(line.text[line.margin :].replace(" ", ""))


class Viewport:
    def __init__(self, items: Items, *, follows: bool) -> None:
        """With `follows` it starts at the end, and stays there whenever it gets there."""
        self.items = items
        self.width = self.height = 0
        self.rows: list[Row] = []
        self.top = Place(0)
        self.at_start = self.at_end = True
        self.following = self._follows = follows
        self._letters_above: int | None = None

    def update(self) -> None:
        """Find the rows again, after a move or a change of the content."""
        if not self.height:
            return
        rows = [] if self.following else self._from(self.top, self.height + 1)
        self.at_end = len(rows) <= self.height
        if len(rows) < self.height:
            rows = self._before(Place(len(self.items)), self.height)[::-1]
        self.rows = rows[: self.height]
        self.top = rows[0][0] if rows else Place(0)
        self.at_start = not self._before(self.top, 1)
        self.following = self._follows and self.at_end

    def resize(self, width: int, height: int) -> None:
        """Keep the same words at the top, also over many resizes in a row."""
        item, block, line = self.top
        if self.height and width != self.width and not self.following and self._has(self.top):
            sheet = self.items.sheet(item)
            if self._letters_above is None:
                self._letters_above = sum(map(_letters, sheet.lines(block, self.width)[:line]))
            ends = list(accumulate(map(_letters, sheet.lines(block, width))))
            line = min(bisect_right(ends, self._letters_above), len(ends) - 1) if line else 0
            self.top = Place(item, block, line)
        self.width, self.height = width, height

    def go(self, place: Place, above: int = 0) -> None:
        """Put `place` at the top, or `above` lines below it."""
        earlier = self._before(place, above)
        self.top = earlier[-1][0] if earlier else place
        self.following, self._letters_above = False, None
        self.update()

    def scroll(self, lines: int) -> None:
        if lines < 0:
            self.go(self.top, -lines)
        elif not self.following and (rows := self._from(self.top, lines + 1)):
            self.go(rows[-1][0])

    def reveal(self, item: int) -> None:
        """Scroll as little as it takes to show all of an item, or else its start."""
        if not self.rows or self.top > Place(item):
            self.go(Place(item))
        elif self.rows[-1][0].item <= item and not self.at_end:
            self.go(Place(item + 1), self.height)
            if self.top > Place(item):
                self.go(Place(item))

    def thumb(self) -> range:
        """The rows of the scrollbar's thumb. Empty when everything is in view."""
        if not self.rows or (self.at_start and self.at_end):
            return range(0)
        starts = self._starts()
        total = starts[-1] if starts else len(self.items) * 3
        size = max(1, min(self.height**2 // max(total, 1), self.height * 3 // 4))
        free = self.height - size
        if self.at_start or self.at_end:
            first = free * self.at_end
        else:
            above = self._share(self.top, starts)
            below = 1 - self._share(self.rows[-1][0], starts)
            first = round(free * above / (above + below))
        return range(first, first + size)

    def seek(self, share: float) -> None:
        """Go to `share` of the way down, from 0 to 1."""
        if share >= 1 or not len(self.items):
            self.go(Place(len(self.items)))
            return
        share = max(share, 0)
        if starts := self._starts():
            item = bisect_right(starts, share * starts[-1]) - 1
            part = (share * starts[-1] - starts[item]) / (starts[item + 1] - starts[item])
        else:
            item, part = int(share * len(self.items)), share * len(self.items) % 1
        sheet = self.items.sheet(item)
        block, part = int(part * len(sheet)), part * len(sheet) % 1
        line = int(part * len(sheet.lines(block, self.width))) if len(sheet) else 0
        self.go(Place(item, block, line), int(share * self.height))

    def _share(self, place: Place, starts: list[int]) -> float:
        sheet = self.items.sheet(place.item)
        part = (place.block + place.line / len(sheet.lines(place.block, self.width))) / len(sheet)
        if not starts:
            return (place.item + part) / len(self.items)
        start, stop = starts[place.item : place.item + 2]
        return (start + part * (stop - start)) / starts[-1]

    def _starts(self) -> list[int]:
        if len(self.items) > _WEIGHED:
            return []
        return [0, *accumulate(max(1, self.items.weight(item)) for item in range(len(self.items)))]

    def _has(self, place: Place) -> bool:
        return place.item < len(self.items) and place.block < len(self.items.sheet(place.item))

    def _from(self, place: Place, count: int) -> list[Row]:
        return list(islice(rows_from(self.items, place, self.width), count))

    def _before(self, place: Place, count: int) -> list[Row]:
        return list(islice(rows_before(self.items, place, self.width), count))
