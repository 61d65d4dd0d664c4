"""The path that a call names: where it really leads, and what is there."""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from agentdesk import CallReview, ToolCall, ToolContext, ToolError, ToolVariable
from agentdesk_tools.files.lookalikes import existing_spelling

FILE_LIMIT = 100_000_000
"""Bytes."""
PATH = ToolVariable(type="string", description="Relative path")
_MOST_COMPARED = 20_000


@dataclass(frozen=True, slots=True)
class Target:
    path: Path
    """Absolute, with `..` and symbolic links resolved."""
    name: str
    """`path` from the workspace, or whole if it is outside."""
    given: str
    """The same, but with symbolic links left as they are."""

    @classmethod
    def of(cls, tool_call: ToolCall) -> Self:
        workspace = ToolContext.current().workspace
        text = tool_call.arguments.get("path", ".")
        try:
            if len(text) > 4096:
                raise ValueError("it is too long")
            given = workspace / os.path.expanduser(text)  # noqa: PTH111 - `~$a.docx` is a name
            path = Path(os.path.realpath(existing_spelling(given)))
        except ValueError as error:
            raise ToolError(f"That is not a usable path: {error}.") from None
        return cls(
            path, name_of(path, workspace), name_of(Path(os.path.normpath(given)), workspace)
        )

    def review(self) -> CallReview:
        """Says nothing of what is there: until the call is allowed, the model may not know."""
        return CallReview(
            summary=self.name,
            subjects=[self.name],
            aliases=sorted({self.given, self.path.as_posix()} - {self.name}),
            patterns=[] if "*" in self.name else [self.name],
        )

    def content(self) -> bytes:
        if (data := self.content_if_any()) is None:
            raise self.missing()
        return data

    def content_if_any(self) -> bytes | None:
        return read_ordinary(self.path, self.name)

    def missing(self) -> ToolError:
        near = ", ".join(self._nearest())
        hint = f"Did you mean: {near}?" if near else "Nothing in the workspace has a similar name."
        return ToolError(f"{self.name} does not exist.", hint)

    def _nearest(self) -> list[str]:
        """The paths in the workspace whose last names are most like this one's."""
        from difflib import get_close_matches

        context, wanted = ToolContext.current(), self.path.name.lower()
        paths: dict[str, list[Path]] = {}
        with suppress(OSError):
            for entry, ignored in islice(context.walk(context.workspace), _MOST_COMPARED):
                if not ignored:
                    paths.setdefault(Path(entry.name).stem.lower(), []).append(Path(entry.path))
        near = [
            name_of(path, context.workspace) + "/" * path.is_dir()
            for stem in get_close_matches(Path(wanted).stem, paths, 5, 0.7)
            for path in sorted(paths[stem], key=lambda each: each.name.lower() != wanted)[:50]
            if context.may_read(path)
        ]
        return near[:5]


def name_of(path: Path, workspace: Path) -> str:
    return (path.relative_to(workspace) if path.is_relative_to(workspace) else path).as_posix()


def read_ordinary(path: Path, name: str) -> bytes | None:
    """None if nothing is there. A pipe or a device is refused, since reading may never end."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise ToolError(f"{name} is a folder.", "Name a file; list_files shows what it holds.")
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"{name} is not an ordinary file.")
        if status.st_size > FILE_LIMIT:
            raise ToolError(f"{name} is larger than {FILE_LIMIT:,} bytes.", "Use shell or python.")
        with open(path, "rb", opener=_without_waiting) as file:
            return file.read() or b""
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ToolError(f"Cannot read {name}: {error.strerror}.") from error


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))
