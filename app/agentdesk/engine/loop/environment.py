"""What a model is told of where it works: the workspace, the system, the date and the files."""

import json
import os
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from itertools import islice
from pathlib import Path

from agentdesk.domain.calls import CallReview
from agentdesk.domain.text import one_line
from agentdesk.engine.security.control_files import git_folder, git_root, small_text
from agentdesk.engine.security.permissions import Permissions

FILES = "Files"
"""The topic of the listing."""
_LONGEST_LISTING = 1_200
_MOST_ENTRIES = 2_000


def facts(workspace: Path) -> dict[str, str]:
    """Those that are cheap enough to look at for every message."""
    found = {
        "Workspace": f"{_quoted(str(workspace))} (use paths relative to it)",
        "System": platform.system().replace("Darwin", "macOS"),
        "Date": date.today().strftime("%A %Y-%m-%d"),
    }
    # git itself is not run, since a repository's settings can name programs for it to start.
    if root := git_root(workspace):
        head = small_text(git_folder(root) / "HEAD").strip()
        if known := re.fullmatch(
            r"ref: refs/heads/(?!\.invalid)(\S+)|([0-9a-f]{8})[0-9a-f]{32,56}", head
        ):
            found["Git branch"] = one_line(known[1] or f"none, at commit {known[2]}", 200)
    return found


def listing(workspace: Path, permissions: Permissions, window: int | None) -> str | None:
    """The shallowest names that `list_files` would give unasked. None if it would give none."""
    review = CallReview(subjects=["."], reads=[workspace])
    if permissions.judge("list_files", "reads", review).outcome != "allow":
        return None
    room = min(_LONGEST_LISTING, (window or 2**20) // 8)
    names: dict[str, None] = {}
    for name in _names(workspace, permissions):
        if name is None or (room := room - len(name) - 2) < 0:
            return ", ".join([*map(_quoted, sorted(names)), "and more"])
        # A file's path shows its folder too.
        names.pop(name.rstrip("/").rpartition("/")[0] + "/", None)
        names[name] = None
    return ", ".join(map(_quoted, sorted(names))) or "none"


def _names(workspace: Path, permissions: Permissions) -> Iterator[str | None]:
    """Ends with None if there are too many entries to look at."""
    from agentdesk.system.walk import walk_folder

    entries = walk_folder(workspace, workspace)
    with suppress(OSError):
        for entry, ignored in islice(entries, _MOST_ENTRIES):
            path = Path(entry.path)
            if not ignored and permissions.may_read("list_files", path, [workspace]):
                yield path.relative_to(workspace).as_posix() + ("/" if os.path.isdir(path) else "")  # noqa: PTH112
        yield from (None for _ in islice(entries, 1))


def _quoted(name: str) -> str:
    """A name must not pass for two, or for a line or a tag of ours."""
    if name.isprintable() and not re.search(r'[,<>"]', name):
        return name
    return json.dumps(name).replace("<", r"\u003c")
