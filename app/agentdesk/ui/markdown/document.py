"""A Markdown text that may still be growing, as a sheet."""

import math
import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from markdown_it.common.utils import normalizeReference

from agentdesk.domain.text import printable
from agentdesk.ui.markdown.blocks import Block, block_lines, container_markers
from agentdesk.ui.markdown.incremental import Found, Resume, Window, settle_next
from agentdesk.ui.markdown.tables import Columns
from agentdesk.ui.pager.code import CHAIN, Code
from agentdesk.ui.pager.lines import Line

_LABEL = re.compile(r"\[((?:[^\[\]\\]|\\.)+)\]")
_LANGUAGE = re.compile(r"[\w+#.-]{0,30}")


class _Placed(NamedTuple):
    block: Block
    head: int
    """The index of the first block of its table or piece of code."""


class Document:
    """A Markdown text, parsed as it grows.

    Only the last few kilobytes are parsed again when the text grows.
    """

    def __init__(self, text: str = "") -> None:
        self._clear()
        self.update(text)

    def _clear(self) -> None:
        self._given = self._text = ""
        self.behind = False
        self._resume = Resume()
        self._blocks: list[_Placed] = []
        self._settled = 0
        self._columns: dict[int, Columns] = {}
        self._open_columns: dict[int, Columns] = {}
        self._links: dict[str, str] = {}
        self._open_links: dict[str, str] = {}

    def update(self, text: str, seconds: float = math.inf) -> None:
        """Make `text` the whole text. If `seconds` run out it is `behind`, until updated again."""
        if text == self._given and not self.behind:
            return
        deadline = time.monotonic() + seconds
        if not text.startswith(self._given):
            self._clear()
        self._text += printable(text[len(self._given) :])
        self._given = text
        del self._blocks[self._settled :]
        self._open_columns, self._open_links = {}, {}
        while step := settle_next(self._text, self._resume):
            found, links, self._resume = step
            self._add(found, self._columns)
            for label, href in links.items():
                self._links.setdefault(label, href)
            self._settled = len(self._blocks)
            self.behind = time.monotonic() >= deadline
            if self.behind:
                return
        self.behind = False
        tail = Window(self._text, self._resume, len(self._text) - self._text.endswith("\n"))
        self._open_links = tail.definitions()
        self._add(tail.found, self._open_columns)

    def __len__(self) -> int:
        return len(self._blocks)

    def lines(self, block: int, width: int) -> Sequence[Line]:
        value, head = self._blocks[block]
        references = {}
        if (self._links or self._open_links) and not value.code:
            for label in map(normalizeReference, _LABEL.findall(self.source(block))):
                if href := self._links.get(label, self._open_links.get(label)):
                    references[label] = href
        columns = self._open_columns.get(head) or self._columns.get(head)
        return block_lines(value, columns, tuple(references.items()), width)

    def source(self, block: int) -> str:
        value = self._blocks[block].block
        return value.text or " ".join(value.cells)

    def code_blocks(self) -> list[tuple[str, str]]:
        """The language and text of each block of code."""
        pieces: dict[int, tuple[str, list[str]]] = {}
        for block, head in self._blocks:
            if block.code:
                _, texts = pieces.setdefault(head, (block.code.language, []))
                texts += (block.joint or "", block.text)
        return [(language, "".join(texts)) for language, texts in pieces.values()]

    def _add(self, found: list[Found], tables: dict[int, Columns]) -> None:
        for leaf, spaced, joint in found:
            index = head = len(self._blocks)
            last = self._blocks[-1] if index else None
            body_row = leaf.kind == "row" and leaf.info != "head"
            if joint == "" and not leaf.text:
                continue
            if last and last.block.kind == leaf.kind and (joint is not None or body_row):
                head = last.head
            code = None
            if leaf.kind in ("fence", "indented"):
                name = _LANGUAGE.match(leaf.info.strip())
                before = last.block.code if last and (index - head) % CHAIN else None
                code = Code(leaf.text, name[0] if name else "", before)
            elif leaf.kind == "row":
                columns = tables.get(head) or self._columns.get(head)
                if not columns or len(columns.header) != len(leaf.cells):
                    head, blank = index, ("",) * len(leaf.cells)
                    columns = Columns(leaf.aligns or blank, leaf.cells, (0,) * len(blank))
                tables[head] = columns.holding(leaf.cells)
            markers = container_markers(leaf.containers)
            nested = bool(markers and last and last.block.markers)
            gap = bool(last) and head == index and joint is None and (spaced or not nested)
            block = Block(
                leaf.kind, leaf.text, leaf.info, markers, leaf.opened, gap, joint, leaf.cells, code
            )
            self._blocks.append(_Placed(block, head))
