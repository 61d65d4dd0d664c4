"""Rows of cells as a Markdown table."""

import re
from collections.abc import Sequence

_LINE_BREAK = re.compile(r"[\r\n]+")


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the header. Only the header is padded to the width of the widest."""
    if not rows:
        return ""
    width = max(map(len, rows))
    header = [*rows[0], *[""] * (width - len(rows[0]))]
    return "\n".join([table_row(header), table_row(["---"] * width), *map(table_row, rows[1:])])


def table_row(cells: Sequence[str]) -> str:
    line = " | ".join([cell.strip().replace("|", "\\|") for cell in cells])
    if "\n" in line or "\r" in line:  # Far quicker than the pattern is.
        line = _LINE_BREAK.sub("<br>", line)
    return f"| {line} |"
