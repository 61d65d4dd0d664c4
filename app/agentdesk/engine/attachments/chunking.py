"""Cutting a document into passages, and putting passages back into text."""

import re
from collections.abc import Iterable, Iterator

from agentdesk.domain.ingest import Document
from agentdesk.domain.text import well_formed
from agentdesk.store.document_index import Passage

PASSAGE_BYTES = 800
"""About 200 tokens, so that several fit the smallest window."""
_BREAKS = ("\n\n", ".\n", " |\n", ". ", "。", "\n", " ")
_TABLE_RULE = re.compile(r"\n\| --- \|")
_HEADER_LIMIT = 400


def split(document: Document) -> Iterator[Passage]:
    number = 0
    for section in document.sections:
        text, label = well_formed(section.text), well_formed(section.label)
        start, line, header = 0, 1, ""
        while start < len(text):
            piece = _piece(text, start)
            number += 1
            yield Passage(number, label, line, not start, header * piece.startswith("|"), piece)
            for rule in _TABLE_RULE.finditer(piece):
                header = piece[: rule.start()].rpartition("\n")[2][:_HEADER_LIMIT]
            start += len(piece)
            line += piece.count("\n")


def whole_text(passages: Iterable[Passage]) -> str:
    """The text of the document that was split."""
    parts = []
    for each in passages:
        if each.opens:
            parts.append(
                ("\n\n" if each.number > 1 else "") + (f"[{each.label}]\n" if each.label else "")
            )
        parts.append(each.text)
    return "".join(parts)


def excerpts(passages: Iterable[Passage]) -> list[tuple[str, str]]:
    """The place and the text of each unbroken stretch."""
    runs: list[list[Passage]] = []
    for each in sorted(passages):
        if runs and not each.opens and runs[-1][-1].number == each.number - 1:
            runs[-1].append(each)
        else:
            runs.append([each])
    found = []
    for run in runs:
        first, text = run[0], "".join(each.text for each in run).rstrip()
        last_line = first.line + text.count("\n")
        lines = f"lines {first.line}-{last_line}" if last_line > first.line else f"line {last_line}"
        found.append((first.label or lines, f"{first.header}\n{text}".strip("\n")))
    return found


def _piece(text: str, start: int) -> str:
    """It ends at the strongest break in its second half."""
    piece = text[start : start + PASSAGE_BYTES]
    if not piece.isascii():
        piece = piece.encode()[:PASSAGE_BYTES].decode(errors="ignore")
    if start + len(piece) < len(text):
        for mark in _BREAKS:
            if (place := piece.rfind(mark, len(piece) // 2)) >= 0:
                return piece[: place + len(mark)]
    return piece
