"""The blocks of a document as values, and how each is drawn."""

from functools import lru_cache
from typing import NamedTuple

from agentdesk.ui.markdown.inline import References, inline_spans
from agentdesk.ui.markdown.leaves import Container
from agentdesk.ui.markdown.tables import Columns, row_lines
from agentdesk.ui.pager.code import Code, code_lines
from agentdesk.ui.pager.lines import Line, Span, clip, filled, indent, span_width, wrap

_BULLETS = "•◦▪"
_HEADINGS = {"h1": "bold underline primary", "h2": "bold primary", "h3": "bold"}
_TASKS = {" ": Span("☐ ", "muted"), "x": Span("☑ ", "success")}


class Block(NamedTuple):
    kind: str
    text: str
    info: str
    markers: tuple[Span, ...]
    """One for each quote or list item that it is in."""
    opened: int
    """How many of those began before it."""
    gap: bool
    """A blank line comes first."""
    joint: str | None
    """If it continues a block that was too long, what stood between the two."""
    cells: tuple[str, ...] = ()
    code: Code | None = None


_QUOTE = Span("▎ ", "faint")


def container_markers(containers: tuple[Container, ...]) -> tuple[Span, ...]:
    spans = []
    for container in containers:
        if container.quote:
            spans.append(_QUOTE)
        elif container.number is None:
            spans.append(Span(f"{_BULLETS[len(spans) % len(_BULLETS)]} ", "primary"))
        else:
            spans.append(Span(f"{container.number}. ", "primary"))
    return tuple(spans)


@lru_cache(512)
def block_lines(
    block: Block, columns: Columns | None, references: References, width: int
) -> list[Line]:
    markers = block.markers
    while span_width(markers) > width // 2:
        markers = markers[1:]
    opened = max(0, block.opened - len(block.markers) + len(markers))
    rest = tuple(span if span == _QUOTE else Span(" " * len(span.text)) for span in markers)
    first = rest[:opened] + markers[opened:]
    if block.kind == "text" and markers and (task := _TASKS.get(block.info)):
        numbered = markers[-1].text[0].isdigit()
        keep = len(markers) if numbered else -1
        first, rest = (*first[:keep], task), (*rest[:keep], Span("  "))
    lines = _content(block, columns, references, width - span_width(rest))
    if markers:
        lines = indent(lines, first, rest)
        if block.kind == "text" and block.joint is None and _QUOTE not in markers:
            lines[0] = lines[0]._replace(margin=0)
    if block.gap:
        lines = indent([Line()], rest[:opened]) + lines
    return lines


def _content(
    block: Block, columns: Columns | None, references: References, width: int
) -> list[Line]:
    joint = "\n" if block.joint is None else block.joint
    if block.code:
        lines = code_lines(block.code, width, joint)
        if block.code.language and block.joint is None:
            label = clip([Span(f"{block.code.language} ", "muted")], width).spans
            spans = (Span(" " * (width - span_width(label))), *label)
            lines.insert(0, Line(spans, len(Line(spans).text), ""))
        return filled(lines, "code")
    if columns:
        return row_lines(block.cells, columns, block.info == "head", references, width)
    if block.kind == "rule":
        return [Line((Span("─" * width, "faint"),))]
    if block.kind == "heading":
        look = _HEADINGS.get(block.info, "bold muted")
    else:
        look = "muted" if _QUOTE in block.markers else ""
    lines = wrap(inline_spans(block.text, look, references), width)
    lines[0] = lines[0]._replace(joint=joint)
    return lines
