"""`list_files` and `search_files`."""

import math
import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

from agentdesk import (
    CallReview,
    SyncTool,
    ToolCall,
    ToolCallResult,
    ToolContext,
    ToolError,
    ToolSpec,
    ToolVariable,
    decode_with_notes,
)
from agentdesk_tools.files.target import Target, read_ordinary

if TYPE_CHECKING:
    from regex import Pattern

    from agentdesk_tools.files.walk import Walk

_LINE_WIDTH = 300
_MOST_REPEATS = 100_000


def _where() -> dict[str, ToolVariable]:
    return {
        "path": ToolVariable(type="string", description="Folder. Default: .", required=False),
        "glob": ToolVariable(
            type="string", description="Such as *.py", required=False, advanced=True
        ),
    }


class _Find(SyncTool):
    limit: ClassVar[int]

    @abstractmethod
    def _lines(self, walk: "Walk", arguments: dict[str, Any], notes: list[str]) -> Iterator[str]:
        """The results. What the model should know besides goes into `notes`."""

    def review(self, tool_call: ToolCall) -> CallReview:
        target = Target.of(tool_call)
        review = target.review()
        review.reads = [target.path]
        review.previews = super().review(tool_call).previews
        review.previews[0].title = str(target.path)
        if pattern := tool_call.arguments.get("pattern"):
            review.summary = f"{pattern} in {target.name}"
        return review

    def call(self, tool_call: ToolCall) -> ToolCallResult:
        from agentdesk_tools.files.walk import SECONDS, Walk

        walk = Walk(Target.of(tool_call), tool_call.arguments.get("glob", ""))
        lines: list[str] = []
        notes: list[str] = []
        room = ToolContext.current().result_limit * 9 // 10
        try:
            for line in self._lines(walk, tool_call.arguments, notes):
                if len(lines) == self.limit or (room := room - len(line) - 1) < 0:
                    notes.append(f"Only the first {len(lines)} are shown. Give a path or a glob.")
                    break
                lines.append(line)
        except TimeoutError:
            notes.append(f"Stopped after {SECONDS:g} seconds. Narrow or simplify the request.")
        if tool_call.arguments.get("glob") and not walk.matched:
            notes.append("No file matches the glob. Try without it.")
        if walk.passed_by:
            notes.append(f"Files left out because reading them needs approval: {walk.passed_by}.")
        text = "\n".join([*(lines or ["Nothing found."]), *(f"[{note}]" for note in notes)])
        return ToolCallResult(tool_call=tool_call, text=text)


class ListFiles(_Find):
    limit = 1000

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(
            name="list_files",
            description="List the files in a folder and its subfolders.",
            variables=_where(),
            workspace_use="list",
            approval="reads",
            read_only=True,
        )

    def _lines(self, walk: "Walk", arguments: dict[str, Any], notes: list[str]) -> Iterator[str]:
        return (name for _, name in walk)


class SearchFiles(_Find):
    limit = 200

    @property
    def spec(self) -> ToolSpec:
        pattern = ToolVariable(type="string", description="Regular expression.")
        return ToolSpec(
            name="search_files",
            description="Find the lines in text files that match a pattern.",
            variables={"pattern": pattern, **_where()},
            workspace_use="search",
            approval="reads",
            read_only=True,
        )

    def _lines(self, walk: "Walk", arguments: dict[str, Any], notes: list[str]) -> Iterator[str]:
        pattern = _compile(arguments["pattern"], notes)
        for path, name in walk:
            if not path.is_dir():
                try:
                    found = decode_with_notes(read_ordinary(path, name) or b"")
                except ToolError as error:
                    if len(notes) < 5:
                        notes.append(f"Not searched: {error.message}")
                    continue
                if not found:
                    continue
                for number, line in _matches(pattern, found.text.replace("\r\n", "\n"), walk):
                    if found.notes and len(notes) < 5:
                        notes.append(f"{name}: {found.notes.pop()}")
                    yield f"{name}:{number}: {line}"


def _compile(source: str, notes: list[str]) -> "Pattern[str]":
    """`regex`, unlike `re`, takes a time limit and lets other threads run meanwhile."""
    import regex

    # It writes counted repeats out in full when it compiles, and nested ones multiply.
    counts = re.findall(r"\{\s*(\d+)", source)
    if len(source) > 4000 or math.prod(int(count) or 1 for count in counts) > _MOST_REPEATS:
        raise ToolError("The pattern is too long, or repeats too much.", "Use a simpler one.")
    try:
        return regex.compile(source, regex.MULTILINE)
    except (regex.error, ValueError, RecursionError) as error:
        notes.append(f"The pattern is not a regular expression ({error}), so it was taken as text.")
        return regex.compile(regex.escape(source))


def _matches(pattern: "Pattern[str]", text: str, walk: "Walk") -> Iterator[tuple[int, str]]:
    """Each line in which a match begins, with its number; of a long line, the part around it."""
    position, number = 0, 1
    while position < len(text):
        match = pattern.search(text, position, concurrent=True, timeout=walk.seconds_left())
        if match is None:
            return
        start = text.rfind("\n", 0, match.start()) + 1
        if start == len(text):
            return
        end = text.find("\n", match.start())
        end = len(text) if end < 0 else end
        number += text.count("\n", position, start)
        left = start if end - start <= _LINE_WIDTH else max(start, match.start() - _LINE_WIDTH // 3)
        right = min(end, left + _LINE_WIDTH)
        yield number, "…" * (left > start) + text[left:right] + "…" * (right < end)
        position, number = end + 1, number + 1
