"""Styled lines that know nothing of the theme, and how text is wrapped into them."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, get_character_cell_size

_NEVER_FIRST = "，。、；：！？）」』】》,.;:!?)"


class Span(NamedTuple):
    text: str
    look: str = ""
    """Names from the palette, separated by spaces. Later ones win."""
    action: Hashable = None
    """What a click on it asks for."""


class Link(NamedTuple):
    url: str


class Line(NamedTuple):
    spans: tuple[Span, ...] = ()
    margin: int = 0
    """How many characters at the start are decoration, which is not copied."""
    joint: str = "\n"
    """What stands between the line before and this one in copied text."""
    fill: str = ""
    """The look of the background, from `fill_from` to the right edge."""
    fill_from: int = 0
    """An index into `spans`."""

    @property
    def text(self) -> str:
        return "".join([span.text for span in self.spans])


BLANK = Line()


def span_width(spans: Iterable[Span]) -> int:
    return sum([cell_len(span.text) for span in spans])


def indent(
    lines: Iterable[Line], first: tuple[Span, ...], rest: tuple[Span, ...] | None = None
) -> list[Line]:
    """Put decoration before each line: `first` before the first, `rest` before the others."""
    result = []
    lead = first
    for spans, margin, joint, fill, fill_from in lines:
        margin += sum([len(span.text) for span in lead])
        result.append(Line(lead + spans, margin, joint, fill, fill_from + len(lead)))
        lead = first if rest is None else rest
    return result


def filled(lines: Iterable[Line], look: str) -> list[Line]:
    return [Line(line.spans, line.margin, line.joint, look) for line in lines]


def clip(spans: Iterable[Span], width: int) -> Line:
    """One line, which ends in an ellipsis if the spans do not fit."""
    first, *more = wrap(list(spans), width, words=False)
    if not more:
        return first
    return Line((*wrap(first.spans, width - 1, words=False)[0].spans, Span("…", "muted")))


def wrap(spans: Sequence[Span], width: int, *, words: bool = True) -> list[Line]:
    """Break at line feeds and at `width` cells: between words, or else at the very edge."""
    text = "".join([span.text for span in spans])
    lines = []
    index = offset = 0
    for start, stop, joint in _breaks(text, max(width, 2), words):
        pieces = []
        while start < stop:
            span = spans[index]
            end = offset + len(span.text)
            if start < end:
                piece = span.text[start - offset : stop - offset]
                pieces.append(Span(piece, span.look, span.action))
                start += len(piece)
            if start >= end:
                index, offset = index + 1, end
        lines.append(Line(tuple(pieces), 0, joint))
    return lines


def _breaks(text: str, width: int, words: bool) -> Iterator[tuple[int, int, str]]:
    offset = 0
    for row in text.split("\n"):
        start, joint = 0, "\n"
        while (stop := start + fit(row, width, start)) < len(row):
            if words:
                stop = _word_end(row, start, stop)
            yield offset + start, offset + stop, joint
            joint = " " if words and row[stop] == " " else ""
            start = stop + len(joint)
        if start < len(row) or not row:
            yield offset + start, offset + len(row), joint
        offset += len(row) + 1


def fit(text: str, width: int, start: int = 0) -> int:
    """How many characters from `start` fit in `width` cells, without splitting a grapheme."""
    if text[start : start + width + 1].isascii():
        return min(width, len(text) - start)
    ahead = text[start : start + width * 4]
    if "\u200d" in ahead or "\ufe0f" in ahead:
        pieces = chop_cells(ahead, width) if cell_len(ahead) > width else [ahead]
        return len(pieces[0])
    for count, char in enumerate(ahead):
        width -= get_character_cell_size(char)
        if width < 0:
            return count
    return len(ahead)


def _word_end(row: str, start: int, stop: int) -> int:
    """The last place to break: at a space, or before a wide character, as CJK has no spaces."""
    space = row.rfind(" ", start + 1, stop + 1)
    if not row[max(space, start) : stop + 1].isascii():
        for at in range(stop, max(space, start), -1):
            char = row[at]
            wide = get_character_cell_size(char) == 2
            if wide and char not in _NEVER_FIRST and row[at - 1] != "\u200d":
                return at
    return space if space > start and not row[start:space].isspace() else stop
