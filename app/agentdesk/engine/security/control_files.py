"""The files whose contents decide what a harmless command, such as `git status`, runs."""

import os
import re
import site
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import filterfalse
from pathlib import Path

from agentdesk.system.processes import find_program

_FOLDERS = {".git", "git~1", ".hg", ".jj", ".svn"}
# What macOS ignores in a name; and what Windows does: a stream's name, final dots and spaces.
_IGNORED = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]|[. ]*(:.*)?$")
_SETTING = re.compile(
    r'(?im)^(?:[ \t]*\[[^\]\n]*\])?[ \t]*(hookspath|path)[ \t]*=[ \t]*"?([^"#;\n]+)'
)
_LARGEST = 1_000_000


def steers_commands(path: Path, workspace: Path) -> str:
    """Why writing there could make an allowed command run another program. Empty if it cannot.

    `path` has its links resolved.
    """
    names = [_IGNORED.sub("", part).lower() for part in path.parts]
    # With a `HEAD`, any folder can become a repository.
    if names[-1:] == ["head"] or _FOLDERS.intersection(names) or _is_in_git(path):
        return "It changes a repository's own files, which can name programs to run."
    folders = {workspace, *workspace.parents, *path.parents}
    if any(_covers(each, path) for each in _used_by_git(folders)):
        return "It changes git's settings or hooks, which can name programs to run."
    searched = [workspace / folder for folder in os.get_exec_path()]
    if (program := find_program(path.name, searched)) and _covers(program, path):
        return "It changes a program that is on PATH."
    if any(_covers(each, path) for each in _packages()):
        return "It changes the Python packages that agentdesk runs with."
    return ""


def git_root(folder: Path) -> Path | None:
    """The top of the work tree that `folder` is in."""
    return next((up for up in (folder, *folder.parents) if _has(up, ".git")), None)


def git_folder(root: Path) -> Path:
    """Where a work tree's repository is kept. `.git` may be a file that points there."""
    pointer = small_text(root / ".git")
    return root / (pointer.removeprefix("gitdir: ").strip() or ".git")


def _covers(place: Path | str, path: Path) -> bool:
    return Path(str(path).lower()).is_relative_to(os.path.realpath(place).lower())


def _is_in_git(path: Path) -> bool:
    """In a repository's own folder under any name: bare, linked to, or named in a `.git` file."""
    for folder in path.parents:
        if _has(folder, "HEAD") and _has(folder, "objects", "commondir"):
            return True
        if _has(folder, ".git"):  # A work tree, which may lie inside its bare repository.
            break
    return False


def _has(folder: Path, *names: str) -> bool:
    return any(os.path.lexists(folder / name) for name in names)


def _used_by_git(folders: set[Path]) -> Iterator[Path]:
    """The settings and hooks of the user and of the repositories in `folders`, wherever kept."""
    home = Path.home()
    users = [
        home / ".gitconfig",
        Path(os.getenv("XDG_CONFIG_HOME") or home / ".config", "git/config"),
    ]
    users += filter(os.path.isabs, [Path(os.getenv("GIT_CONFIG_GLOBAL", ""))])
    yield from _with_named(users, home)
    for top in folders:
        if _has(top, ".git"):
            own = git_folder(top)
            shared = own / small_text(own / "commondir").strip()
            yield from (own, shared / "hooks")
            with suppress(OSError):
                yield from (shared / "hooks").iterdir()
            yield from _with_named([*users, shared / "config", own / "config.worktree"], top)


def _with_named(files: list[Path], top: Path) -> Iterator[Path]:
    """The settings files, those that they include, and the folders of hooks that they name."""
    pending, seen = list(files), set()
    while pending:
        if (real := os.path.realpath(file := pending.pop())) in seen:
            continue
        seen.add(real)
        yield file
        for key, value in _SETTING.findall(small_text(file)):
            named = os.path.expanduser(value.strip())  # noqa: PTH111
            if key.lower() == "path":
                # Other sections than `include` have a `path` too, which may be a folder.
                pending += filterfalse(os.path.isdir, [file.parent / named])
            elif named:
                # Husky's hooks are in `.husky/_`, and run the scripts in `.husky`.
                yield hooks.parent if (hooks := top / named).name == "_" else hooks


def small_text(file: Path) -> str:
    """Empty unless it is an ordinary file of a plausible size."""
    with suppress(OSError, ValueError):
        if file.is_file() and file.stat().st_size <= _LARGEST:
            return os.fsdecode(file.read_bytes()).replace("\0", "")
    return ""


@cache
def _packages() -> list[str]:
    return [sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"), site.getusersitepackages()]
