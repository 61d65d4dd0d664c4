"""Walking a folder as git sees it."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

_HISTORY_FOLDERS = {".git", ".hg", ".svn"}
_IGNORE_FILE_LIMIT = 1_000_000
_MOST_STARS = 4
"""In one ignore pattern. Matching takes time to the power of this number."""

_Ignores = tuple[tuple[int, GitIgnoreSpec], ...]
"""Each file's rules, with where a path's text becomes relative to that file's folder."""


def walk_folder(root: Path, top: Path) -> Iterator[tuple[os.DirEntry[str], bool]]:
    """Every entry under `root`, shallow ones first, with whether git would ignore it.

    Ignored folders and links are not entered. The `.gitignore` files between `top` and `root`
    count too. Raises `OSError` if `root` itself cannot be read.
    """
    above = [up for up in reversed(root.parents) if up.is_relative_to(top)]
    inherited: _Ignores = tuple(rules for up in above for rules in _ignores_in(up))
    # Someone who names an ignored folder wants to see what is in it.
    pending = deque([(root, () if _ignored(f"{root}/", inherited) else inherited)])
    while pending:
        folder, ignores = pending.popleft()
        try:
            with os.scandir(folder) as found:
                entries = sorted(found, key=lambda entry: entry.name)
        except OSError:
            if folder == root:
                raise
            continue
        ignores += _ignores_in(folder)
        for entry in entries:
            slash = "/" if entry.is_dir(follow_symlinks=False) else ""
            ignored = entry.name in _HISTORY_FOLDERS or _ignored(entry.path + slash, ignores)
            if slash and not ignored:
                pending.append((Path(entry.path), ignores))
            yield entry, ignored


def _ignores_in(folder: Path) -> _Ignores:
    path = folder / ".gitignore"
    try:
        if not path.is_file() or path.stat().st_size > _IGNORE_FILE_LIMIT:
            return ()
        text = path.read_text("utf-8-sig", "replace")
    except OSError:
        return ()
    lines = []
    for line in text.splitlines():
        if len(re.findall(r"\*+", line)) <= _MOST_STARS:
            # git passes over a malformed line too.
            with suppress(ValueError, re.error):
                GitIgnoreSpec.from_lines([line])
                lines.append(line)
    return ((len(str(folder).rstrip(os.sep)) + 1, GitIgnoreSpec.from_lines(lines)),)


def _ignored(path: str, ignores: _Ignores) -> bool:
    for start, spec in reversed(ignores):
        if (verdict := spec.check_file(path[start:]).include) is not None:
            return verdict
    return False
