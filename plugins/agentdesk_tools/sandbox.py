"""Confining a tool's process with bubblewrap."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from agentdesk import Folders, ToolContext, ToolError, find_program

# Only these are brought in. A read-only view of everything would not do, because a socket under
# /run, /var or /tmp can be connected to even there.
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store")
_SCRATCH = {"TMPDIR": "/tmp", "XDG_CACHE_HOME": "/tmp/.cache", "XDG_CONFIG_HOME": "/tmp/.config"}
_ISOLATION = ("--unshare-all", "--cap-drop", "ALL")
_ADVICE = "Nothing was run. It needs Linux, the bubblewrap package and user namespaces."


class Sandbox:
    """Does nothing for an agent without `sandbox`. Its methods block."""

    def __init__(self, folders: Folders) -> None:
        self._folders = folders

    def title(self, context: ToolContext) -> str:
        """For a preview. Raises `ToolError` if the sandbox is wanted and cannot be had."""
        if not context.agent.sandbox:
            return ""
        self._program(context)
        return "Sandboxed: no network, and only the workspace is writable"

    def confine(
        self,
        context: ToolContext,
        command: Sequence[str],
        readable: Sequence[Path] = (),
        writable: Sequence[Path] = (),
    ) -> list[str]:
        """The command line to start in place of `command`."""
        if not context.agent.sandbox:
            return list(command)
        program = self._program(context)
        variables = [word for pair in _SCRATCH.items() for word in ("--setenv", *pair)]
        mounts = self._mounts(context.workspace, readable, writable)
        folder = ("--chdir", str(context.workspace))
        return [program, *_ISOLATION, *mounts, *variables, *folder, "--", *command]

    def _program(self, context: ToolContext) -> str:
        workspace, own = context.workspace, self._folders
        if workspace in (own.config, own.data) or _within(workspace, [own.agents, own.plugins]):
            raise ToolError(
                "The sandbox cannot use one of agentdesk's own folders as its workspace.",
                "Choose another workspace.",
            )
        # A confined process could plant a `bwrap` of its own in the workspace.
        trusted = [
            folder
            for folder in map(Path, os.get_exec_path(context.environment()))
            if folder.is_absolute() and not _within(folder, [workspace])
            if not _within(folder.resolve(), [workspace])
        ]
        program = find_program("bwrap", trusted)
        if program is None:
            raise ToolError("This agent must use the sandbox, but bwrap was not found.", _ADVICE)
        _check_works(program)
        return program

    def _mounts(
        self, workspace: Path, readable: Sequence[Path], writable: Sequence[Path]
    ) -> list[str]:
        hidden = {self._folders.config, self._folders.data, Path.home().resolve()}
        hidden -= {workspace, Path("/")}
        shown = [*map(Path, _SYSTEM)]
        # What is in sight already may be a link, and nothing can be mounted on one.
        shown += [each for each in readable if _within(each, [*hidden]) or not _within(each, shown)]
        # A mount point cannot be renamed, so nothing can take a hidden folder's place.
        pinned = {up for each in hidden for up in each.parents if workspace in up.parents}
        pinned = {
            each for each in pinned if each.is_dir() and not _within(each, [*hidden], workspace)
        }
        bound = [workspace, *writable, *pinned]
        mounts = [
            (Path("/proc"), ["--proc"]),
            (Path("/dev"), ["--dev"]),
            (Path("/tmp"), ["--tmpfs"]),
            *((path, ["--ro-bind-try", str(path)]) for path in shown),
            *((path, ["--tmpfs"]) for path in hidden),
            *((path, ["--bind", str(path)]) for path in bound),
            *(
                (path, ["--ro-bind", os.devnull])
                for path in _host_sockets()
                if _within(path, [*shown, workspace]) and not _within(path, writable)
            ),
        ]
        # Outer folders go first, so that the innermost word on any path is the last.
        mounts.sort(key=lambda mount: len(mount[0].parts))
        sealed = [*sorted(hidden - {Path("/tmp")}), Path("/")]
        return [
            *(word for path, option in mounts for word in (*option, str(path))),
            *(word for path in sealed for word in ("--remount-ro", str(path))),
        ]


def _within(path: Path, folders: Sequence[Path], below: Path | None = None) -> bool:
    """Whether `path` is in one of the folders; with `below`, of those that lie under it."""
    return any(
        path.is_relative_to(folder) for folder in folders if not below or below in folder.parents
    )


def _host_sockets() -> set[Path]:
    """The socket files that programs outside are listening on."""
    sockets = set()
    with suppress(OSError):
        for row in Path("/proc/net/unix").read_bytes().splitlines():
            path = Path(os.fsdecode(row.split(None, 7)[-1]))
            with suppress(OSError):
                if path.is_absolute() and path.is_socket():
                    sockets.add(path.resolve())
    return sockets


@cache
def _check_works(program: str) -> None:
    """Only a success is remembered."""
    trial = [program, *_ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "/bin/sh", "-c", ":"]
    try:
        done = subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ToolError(f"The sandbox cannot be started: {error}.", _ADVICE) from error
    if done.returncode:
        why = done.stderr.decode(errors="replace").strip() or f"exit status {done.returncode}"
        raise ToolError(f"The sandbox cannot be started: {why}.", _ADVICE)
