"""Turning values into text for the screen. Nothing that passes through here is read as markup."""

import time
from pathlib import Path

from textual.content import Content

from agentdesk.domain.text import one_line, printable


def text(value: object, style: str = "") -> Content:
    return Content.styled(printable(str(value)), style)


def line(value: object, style: str = "", limit: int = 200) -> Content:
    return Content.styled(one_line(str(value), limit), style)


def spread(left: Content, right: Content, width: int) -> Content:
    """One row with `right` at its end, for which `left` gives way."""
    room = max(0, width - right.cell_length - bool(right))
    return Content.assemble(
        left.truncate(room, ellipsis=True, pad=True), " " if right else "", right
    )


def bar(fraction: float, cells: int = 5) -> str:
    full = round(min(1.0, fraction) * cells)
    return f"{'▰' * full}{'▱' * (cells - full)} {fraction:.0%}"


def folder(path: Path | str, limit: int = 48) -> str:
    """With ~ for the home folder, and its start cut if it is long."""
    path, home = Path(path), Path.home()
    shown = str("~" / path.relative_to(home) if path.is_relative_to(home) else path)
    return one_line(shown if len(shown) <= limit else f"…{shown[1 - limit :]}", limit)


def last_part(name: str) -> str:
    """Of a URL, a repository's name, or a path on any system."""
    return name.replace("\\", "/").rpartition("/")[2]


def age(moment: float) -> str:
    seconds = time.time() - moment
    for unit, size in (("y", 31_536_000), ("d", 86_400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit}"
    return "now"
