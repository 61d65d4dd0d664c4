"""From what the user types or drops to the files that it names."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from agentdesk.domain.decoding import decode_text
from agentdesk.domain.errors import IngestError
from agentdesk.domain.files import SessionFile
from agentdesk.engine.attachments import limits
from agentdesk.engine.attachments.limits import shown
from agentdesk.engine.security.permissions import Permissions
from agentdesk.net.urls import is_url, normal_url

_WILDCARD = re.compile(r"[*?\[]")
_MOST_ENTRIES = 500_000
_MOST_STARS = 5
_LONGEST_DROP = 200_000
_HEAD = 8192


@dataclass(slots=True)
class Expansion:
    """The files that a path, folder, glob or URL names."""

    files: list[SessionFile] = field(default_factory=list)
    """Not read yet: give each to `Attachments.add`."""
    notes: list[str] = field(default_factory=list)
    """What was skipped, and why."""


def dropped_paths(pasted: str) -> list[Path]:
    """The files and folders that a drop on the terminal named. Empty for any other paste."""
    text = pasted.strip()
    if len(text) > _LONGEST_DROP or not re.match(r"""['"]?(/|~|file:|\w:[\\/]|\\\\)""", text):
        return []
    for split in (str.splitlines, _shell_words):
        paths = [_path(word.strip()) for word in split(text)]
        # A line such as `/` is a command being typed, not the root folder.
        if paths and all(p.is_absolute() and p.name and os.path.exists(p) for p in paths):  # noqa: PTH110
            return paths
    return []


def expand(
    source: str, workspace: Path, permissions: Permissions, has_reader: Callable[[str], bool]
) -> Expansion:
    """`has_reader` says of a file name whether an ingester is there for just that kind."""
    if is_url(source):
        return Expansion([SessionFile(url=normal_url(source))])
    if not source.strip():
        raise IngestError("The name of the file is empty.")
    path = workspace / _path(source)
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for some names
        root, glob = path, ""
    elif _WILDCARD.search(source) and not os.path.lexists(path):
        known = len(workspace.parts) if path.is_relative_to(workspace) else 0
        wild = (n for n, part in enumerate(path.parts) if n >= known and _WILDCARD.search(part))
        fixed = next(wild, len(path.parts) - 1)
        root, glob = Path(*path.parts[:fixed]), "/".join(path.parts[fixed:])
    else:
        return Expansion([SessionFile(path=path, file_name=path.name, size=limits.size_of(path))])
    root = Path(os.path.realpath(root))
    found, passed = Expansion(), defaultdict[str, list[str]](list)
    base = workspace if root.is_relative_to(workspace) else root.parent
    for each in _files_under(root, glob, workspace):
        name = each.relative_to(base).as_posix()
        if not permissions.may_read("read_file", each, [root]):
            passed["may hold secrets, or link elsewhere"].append(name)
        elif why := _unfit(each, has_reader):
            passed[why].append(name)
        else:
            found.files.append(SessionFile(path=each, file_name=name, size=limits.size_of(each)))
        if len(found.files) > limits.MESSAGE_FILES:
            raise IngestError(
                f"{shown(source)} has more than {limits.MESSAGE_FILES} files, which is the limit.",
                "Name a smaller folder, or use a pattern such as src/*.py.",
            )
    found.notes = [
        f"Passed by files that {why} ({len(names)}): {shown(', '.join(names))}"
        for why, names in passed.items()
    ]
    if not found.files:
        hint = " ".join(found.notes) or "What .gitignore covers is attached only by its own name."
        raise IngestError(f"{shown(source)} has no file to attach.", hint)
    limits.check_limits(found.files)
    return found


def _path(word: str) -> Path:
    if word.startswith("file://"):
        from urllib.request import url2pathname

        return Path(url2pathname(urlsplit("file:///" + word[7:].partition("/")[2]).path))
    try:
        return Path(word).expanduser()
    except (RuntimeError, ValueError):
        return Path(word)


def _shell_words(text: str) -> list[str]:
    try:
        # On Windows a backslash separates folders, and escapes nothing.
        return shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    except ValueError:
        return []


def _files_under(root: Path, glob: str, workspace: Path) -> Iterator[Path]:
    from agentdesk.system.walk import walk_folder

    matches = _matcher(glob)
    deepest = glob.count("/") if glob and "**" not in glob else None
    try:
        for count, (entry, ignored) in enumerate(walk_folder(root, workspace)):
            name = entry.path[len(str(root)) :].replace(os.sep, "/").lstrip("/")
            if deepest is not None and name.count("/") > deepest:
                return
            if count > _MOST_ENTRIES:
                raise IngestError(
                    f"{shown(root)} has more than {_MOST_ENTRIES:,} entries to look through.",
                    "Name a smaller folder.",
                )
            if not ignored and matches(name) and os.path.isfile(entry):  # noqa: PTH113
                yield Path(entry.path)
    except (OSError, ValueError) as error:
        raise limits.cannot_read(root, error) from error


def _matcher(glob: str) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    try:
        if len(re.findall(r"\*+", glob)) > _MOST_STARS:
            raise ValueError
        return GitIgnoreSpec.from_lines([f"/{glob or '**'}"]).match_file
    except (ValueError, re.error):
        raise IngestError(
            f"The pattern {shown(glob)} is malformed, or has more than {_MOST_STARS} stars."
        ) from None


def _unfit(path: Path, has_reader: Callable[[str], bool]) -> str:
    try:
        if path.stat().st_size > limits.FILE_BYTES:
            return "are too large"
        with path.open("rb") as file:
            head = file.read(_HEAD)
    except OSError:
        return "cannot be read"
    if len(head) < _HEAD and not head.strip():
        return "are empty"
    plain = head.isascii() and head.decode().translate(dict.fromkeys(b"\t\n\r")).isprintable()
    return "" if plain or has_reader(path.name) or decode_text(head) else "are binary"
