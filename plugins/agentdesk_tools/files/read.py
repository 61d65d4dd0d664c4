"""`read_file`."""

import io
from itertools import islice

from agentdesk import (
    CallReview,
    MessagePart,
    Preview,
    SessionFile,
    SyncTool,
    ToolCall,
    ToolCallResult,
    ToolContext,
    ToolError,
    ToolSpec,
    ToolVariable,
    decode_with_notes,
)
from agentdesk_tools.files.target import PATH, Target

PICTURE_LIMIT = 10
PAGE_CHARACTERS = 12_000
"""A page without a `limit` ends at the last whole line within this many."""
_NOTE_CHARACTERS = 200


class ReadFile(SyncTool):
    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(
            name="read_file",
            description="Read a file: text, PDF, Office document or image.",
            variables={
                "path": PATH,
                "offset": _number("First line."),
                "limit": _number("Most lines."),
                "column": _number("Where to start in a very long first line."),
            },
            workspace_use="read",
            approval="reads",
            read_only=True,
        )

    def review(self, tool_call: ToolCall) -> CallReview:
        target = Target.of(tool_call)
        review = target.review()
        review.reads = [target.path]
        review.previews = [Preview(text=str(target.path), title="Read")]
        return review

    def call(self, tool_call: ToolCall) -> ToolCallResult:
        target, arguments = Target.of(tool_call), tool_call.arguments
        offset, limit = int(arguments.get("offset", 1)), int(arguments.get("limit", 0))
        column = int(arguments.get("column", 1))
        if min(offset, limit, column) < 0:
            raise ToolError("offset, limit and column cannot be negative.", "The first line is 1.")
        text, notes, pictures = _content(target)
        page = (
            _page(text, offset or 1, limit, column or 1) if text else f"[{target.name} is empty.]"
        )
        page = "".join(f"[{note}]\n" for note in notes) + page
        files = _attach(target, pictures) if max(offset, column) <= 1 else []
        return ToolCallResult(tool_call=tool_call, text=page, files=files)


def _number(description: str) -> ToolVariable:
    return ToolVariable(type="integer", description=description, required=False, advanced=True)


def _content(target: Target) -> tuple[str, list[str], list[MessagePart]]:
    """The text, the notes that go above each page of it, and the images."""
    if found := decode_with_notes(target.content()):
        return found.text, found.notes, []
    document = ToolContext.current().ingest(target.path, target.path.name)
    parts = [f"[{note}]" for note in document.notes]
    if body := document.text:
        parts.append(body)
    pictures = [picture for section in document.sections for picture in section.images]
    if pictures:
        shown = min(len(pictures), PICTURE_LIMIT)
        parts.insert(0, f"[Pictures attached with the first lines: {shown} of {len(pictures)}.]")
    return "\n\n".join(parts), [], pictures[:PICTURE_LIMIT]


def _attach(target: Target, pictures: list[MessagePart]) -> list[SessionFile]:
    files = []
    for number, picture in enumerate(pictures, 1):
        stem = f"{target.path.stem}-{number}" if len(pictures) > 1 else target.path.stem
        name = f"{stem}.{picture.content_type.removeprefix('image/')}"
        files.append(ToolContext.current().attach(picture.data, name))
    return files


def _page(text: str, first: int, limit: int, column: int) -> str:
    """As many whole lines as reach the model, or else a piece of one."""
    text = text.replace("\r\n", "\n")
    total = text.count("\n") + (not text.endswith("\n"))
    if first > total:
        raise ToolError(f"offset {first} is past the end: the last line is {total}.")
    room = max(ToolContext.current().result_limit - _NOTE_CHARACTERS, _NOTE_CHARACTERS)
    line, *later = islice(io.StringIO(text), first - 1, min(first - 1 + (limit or room), total))
    if column > len(line):
        raise ToolError(f"column {column} is past the end: line {first} has {len(line)}.")
    if (end := column - 1 + room) < len(line) - 1:
        where = f"Line {first} of {total}, characters {column}-{end} of {len(line)}"
        return (
            f"{line[column - 1 : end]}\n[{where}. For more, use offset={first}, column={end + 1}.]"
        )
    lines = [line[column - 1 :]]
    size = len(lines[0])
    for line in later:
        if (size := size + len(line)) > (room if limit else min(room, PAGE_CHARACTERS)):
            break
        lines.append(line)
    last = first + len(lines) - 1
    if last < total:
        lines.append(f"[Lines {first}-{last} of {total}. For more, use offset={last + 1}.]")
    return "".join(lines)
