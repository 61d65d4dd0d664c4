"""Reading Markdown a window at a time, so that no parse costs more than a few kilobytes do.

Where a window ends depends only on the text, never on how it arrived. The next one starts with
a few made-up lines that put the parser back in the lists, quotes, fence or table that were open.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agentdesk.ui.markdown.leaves import Container, Leaf, markers, parse

SMALL = 2048
LARGE = 4096
"""A longer line is cut in two."""

# Stands for the text before a cut. Printable text never holds it.
_STUB = "\x01"


class Resume(NamedTuple):
    """Where a window starts: within the last of the made-up lines, which has no line feed yet."""

    offset: int = 0
    lead: str = ""
    containers: tuple[Container, ...] = ()


class Found(NamedTuple):
    leaf: Leaf
    spaced: bool
    """The source has a blank line before it."""
    joint: str | None
    """If it goes on from the last window, what stood at the cut."""


class Window:
    def __init__(self, text: str, resume: Resume, stop: int) -> None:
        self._resume, self._stop = resume, stop
        self._source = resume.lead + text[resume.offset : stop]
        self._lines = self._source.split("\n")
        made_up = resume.lead.count("\n") + 1 if resume.lead else 0
        numbers = [container.number for container in resume.containers]
        leaves, self._definitions = parse(self._lines, made_up, numbers)
        self.found = list(self._real(leaves, made_up))

    def _real(self, leaves: list[Leaf], made_up: int) -> Iterator[Found]:
        for leaf in leaves:
            if leaf.start >= made_up:
                start = min([leaf.start, *(new.line for new in leaf.containers[leaf.opened :])])
                yield Found(leaf, start > 0 and not self._lines[start - 1].strip(" \t>"), None)
            elif leaf.kind == "row":
                if leaf.stop > made_up:
                    yield Found(leaf, False, "\n")
            elif _STUB in leaf.text:
                text = leaf.text.partition(_STUB)[2]
                leaf.text, leaf.opened = text.removeprefix("\n"), len(leaf.containers)
                yield Found(leaf, False, "\n" if text.startswith("\n") else "")

    def definitions(self, resume: Resume | None = None) -> dict[str, str]:
        """Link addresses by label: all of them, or those that come before `resume`."""
        unread = self._stop - resume.offset if resume else 0
        last = self._source.count("\n", 0, len(self._source) - unread)
        found = self._definitions.items()
        return {label: link["href"] for label, link in found if link["map"][0] <= last}

    def settle(self) -> tuple[list[Found], Resume]:
        """The leaves that no later text can change, and where to go on after them."""
        if len(self.found) > 1:
            leaf = self.found[-2].leaf
            if (offset := self._end(leaf)) > self._resume.offset:
                return self.found[:-1], self._after(leaf, offset)
        return self.cut()

    def cut(self, mid_line: bool = False) -> tuple[list[Found], Resume]:
        """Every leaf, and how to go on from the window's very end."""
        if not self.found:
            blank = self._resume.lead.rstrip("\n") + "\n"
            return [], self._resume._replace(offset=self._stop, lead=blank)
        leaf = self.found[-1].leaf
        first = self._lines[leaf.start]
        if leaf.stop < len(self._lines):
            # Only blank lines and link definitions follow it, and they are read again.
            if (offset := self._end(leaf)) > self._resume.offset:
                return self.found, self._after(leaf, offset)
            return self.found, Resume(self._stop, _reopen(leaf.containers) or "\n", leaf.containers)
        if leaf.kind == "fence" and leaf.unclosed:
            inside = re.sub(r"[^>\t]", " ", markers(first))
            return self.found, self._within(leaf, self._stop, f"{first[:200]}\n{inside}{_STUB}")
        if leaf.kind in ("text", "indented") or (mid_line and leaf.kind != "row"):
            return self.found, self._within(leaf, self._stop, markers(first) + _STUB)
        after = self._after(leaf, self._stop)
        if mid_line:
            after = after._replace(lead=f"{after.lead}\n{markers(self._lines[-1])}")
        return self.found, after

    def _end(self, leaf: Leaf) -> int:
        return self._stop - sum(len(line) + 1 for line in self._lines[leaf.stop :])

    def _after(self, leaf: Leaf, offset: int) -> Resume:
        if leaf.kind == "row":
            return self._within(leaf, offset, "\n".join(self._lines[leaf.start : leaf.start + 2]))
        if leaf.kind == "indented":
            return self._within(leaf, offset, markers(self._lines[leaf.start]) + _STUB)
        return Resume(offset, _reopen(leaf.containers).removesuffix("\n") or "#", leaf.containers)

    def _within(self, leaf: Leaf, offset: int, lead: str) -> Resume:
        outer = tuple(container for container in leaf.containers if container.line < leaf.start)
        return Resume(offset, _reopen(outer) + lead, leaf.containers)


def _reopen(containers: tuple[Container, ...]) -> str:
    """Lines that open the containers. Each holds an empty heading, which nothing can continue."""
    openers = {container.line: container.opener for container in containers}
    return "".join(f"{opener}#\n" for opener in openers.values())


def settle_next(text: str, resume: Resume) -> tuple[list[Found], dict[str, str], Resume] | None:
    """Read one window's leaves and link definitions, or None while the text does not fill it."""
    start = resume.offset
    if len(text) <= start + SMALL:
        return None
    stop = text.rfind("\n", start + SMALL // 2, start + SMALL)
    if stop < 0:
        stop = text.find("\n", start + SMALL, start + LARGE)
    if stop >= 0:
        window = Window(text, resume, stop)
        found, after = window.settle()
    elif len(text) > start + LARGE:
        ends = (text.rfind(end, start + SMALL, start + LARGE) for end in (". ", "。", " "))
        stop = next((end + 1 for end in ends if end >= 0), start + LARGE)
        window = Window(text, resume, stop)
        found, after = window.cut(mid_line=True)
    else:
        return None
    return found, window.definitions(after), after
