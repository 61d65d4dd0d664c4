"""Plain text and code of any size as sheets. Nothing is scanned but the blocks that are read."""

from collections.abc import Sequence
from functools import lru_cache

from agentdesk.domain.text import printable
from agentdesk.ui.pager.code import CHAIN, Code, code_lines
from agentdesk.ui.pager.lines import Line, Span, filled, indent, span_width, wrap

_BLOCK = 2048


class _Pieces:
    def __init__(self, text: str) -> None:
        self._text = text
        self._end = len(text) - text.endswith("\n")

    def __len__(self) -> int:
        return -(-self._end // _BLOCK)

    def source(self, block: int) -> str:
        if block + 1 == len(self):
            return printable(self._text[self._start(block) : self._end])
        return printable(self._text[self._start(block) : self._start(block + 1)].removesuffix("\n"))

    def _start(self, block: int) -> int:
        """Just after the first line feed, or else space, in the block's share of the text."""
        at = block * _BLOCK
        for mark in "\n " if block else "":
            if (found := self._text.find(mark, at - 1, min(at - 1 + _BLOCK, self._end))) >= 0:
                return found + 1
        return at

    def _joint(self, block: int) -> str:
        return "\n" if block == 0 or self._text[self._start(block) - 1] == "\n" else ""


class Plain(_Pieces):
    """Text as it stands, wrapped between words, after a margin."""

    def __init__(
        self,
        text: str,
        look: str = "",
        margin: Span | None = None,
        label: Span | None = None,
        fill: str = "",
    ) -> None:
        """`label` takes the place of the margin on the first line."""
        super().__init__(text)
        self._look, self._fill = look, fill
        self._margin = (margin,) if margin else ()
        self._label = (label,) if label else self._margin

    def lines(self, block: int, width: int) -> Sequence[Line]:
        text = Span(self.source(block), self._look)
        first = self._margin if block else self._label
        return _plain_lines(text, self._joint(block), first, self._margin, self._fill, width)


class Listing(_Pieces):
    """Code in a language that Pygments knows by that name, or output in `text`."""

    def __init__(self, text: str, language: str, margin: int = 0, fill: str = "") -> None:
        super().__init__(text)
        self._language, self._margin, self._fill = language, margin, fill

    def lines(self, block: int, width: int) -> Sequence[Line]:
        return _listed(self._code(block), self._joint(block), self._margin, self._fill, width)

    def _code(self, block: int) -> Code:
        before = self._code(block - 1) if block % CHAIN and self._language != "text" else None
        return Code(self.source(block), self._language, before)


@lru_cache(256)
def _plain_lines(
    text: Span, joint: str, first: tuple[Span, ...], rest: tuple[Span, ...], fill: str, width: int
) -> list[Line]:
    lines = wrap([Span(text.text.expandtabs(4), text.look)], width - span_width(rest) - 1)
    lines[0] = lines[0]._replace(joint=joint)
    return filled(indent(lines, first, rest), fill)


@lru_cache(128)
def _listed(code: Code, joint: str, margin: int, fill: str, width: int) -> list[Line]:
    return indent(filled(code_lines(code, width - margin, joint), fill), (Span(" " * margin),))
