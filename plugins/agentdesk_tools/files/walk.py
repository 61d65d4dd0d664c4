"""Walking a folder for `list_files` and `search_files`."""

import os
import re
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import bracex

from agentdesk import ToolContext, ToolError
from agentdesk_tools.files.target import Target, name_of

SECONDS = 20.0


class Walk:
    """Goes through the shallow entries first. Raises `TimeoutError` when its time is up."""

    def __init__(self, target: Target, glob: str) -> None:
        self._context = ToolContext.current()
        self._target = target
        self._globs = _alternatives(glob)
        self._deadline = time.monotonic() + SECONDS
        self.passed_by = 0
        """Files that may not be read unasked."""
        self.matched = False
        """The glob has matched something."""

    def seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return left

    def __iter__(self) -> Iterator[tuple[Path, str]]:
        """Each path with its name. A folder's name ends with a slash."""
        root, workspace = self._target.path, self._context.workspace
        if not os.path.exists(root):  # noqa: PTH110 - Path.exists raises for some names
            raise self._target.missing()
        if not root.is_dir():
            self.matched = True
            yield root, self._target.name
            return
        for entry in self._entries():
            path, slash = Path(entry.path), "/" if entry.is_dir(follow_symlinks=False) else ""
            name = name_of(path, workspace)
            if not any(self._matches(glob, path, name) for glob in self._globs):
                continue
            self.matched = True
            if self._context.may_read(Path(os.path.realpath(path)) if entry.is_symlink() else path):
                yield path, name + slash
            elif not slash:
                self.passed_by += 1

    def _entries(self) -> Iterator[os.DirEntry[str]]:
        try:
            for entry, ignored in self._context.walk(self._target.path):
                self.seconds_left()
                if not ignored:
                    yield entry
        except TimeoutError:
            raise
        except OSError as error:
            raise ToolError(f"Cannot read {self._target.name}: {error.strerror}.") from error

    def _matches(self, glob: str, path: Path, name: str) -> bool:
        if "/" not in glob:
            return fnmatchcase(path.name, glob)
        names = (name, path.relative_to(self._target.path).as_posix())
        forms = (glob, glob.replace("**/", ""))
        return any(fnmatchcase(each, form) for each in names for form in forms)


def _alternatives(glob: str) -> list[str]:
    """The globs that `*.{ts,tsx}` or `*.ts, *.tsx` stands for, and itself: it may be a name."""
    try:
        expanded = bracex.expand(glob, keep_escapes=True)
    except (bracex.ExpansionLimitException, RecursionError):
        raise ToolError("The glob has too many alternatives.", "Use a simpler one.") from None
    listed = [part.strip() for each in expanded for part in re.split("[,|]", each)]
    return [each.removeprefix("./") for each in {glob, *expanded, *listed} if each] or ["*"]
