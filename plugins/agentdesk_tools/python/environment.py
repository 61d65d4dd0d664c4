"""Which Python runs a call. It is worked out from files alone, without starting a program."""

import os
import re
import site
import sys
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agentdesk import ToolContext, ToolError

OWN = "agentdesk"
"""The value of an agent's `python` that chooses agentdesk's own."""
_USUAL_FOLDERS = (".venv", "venv")
_PARTS = ("bin", "lib", "lib64", "pyvenv.cfg")


@dataclass(frozen=True, slots=True)
class Environment:
    """A Python with its packages. One that has been made anew is not equal to the old one."""

    program: Path = Path(sys.executable)
    name: str = field(default="agentdesk's own Python", compare=False)
    stamp: tuple[str, int] | None = None
    """The real interpreter, and when the environment was made. None for agentdesk's own."""
    note: str = field(default="", compare=False)
    """Why the workspace's environment was passed over."""

    @property
    def is_own(self) -> bool:
        return self.stamp is None

    def readable(self, workspace: Path) -> list[Path]:
        """What a sandbox must show for this Python to run. It often lies in the home folder.

        Confined code can plant links in the workspace, so only real installations are shown.
        """
        shown = []
        for link in [*_links(self.program), *_origin(self.program)]:
            if any(_real(folder).is_relative_to(workspace) for folder in link.parents):
                continue
            prefix = link.parent.parent
            if _is_installation(prefix):
                parts = (prefix / part for part in _PARTS)
                shown += [part for part in parts if _real(prefix) in _real(part).parents]
            elif link.is_symlink() and _is_installation(_real(link).parent.parent):
                shown += [link] * (_real(link).parent.name == "bin")
        if self.is_own:
            shown += [Path(top, part) for top in {sys.prefix, sys.base_prefix} for part in _PARTS]
            shown += [Path(site.getusersitepackages())] * bool(site.ENABLE_USER_SITE)
        return list(dict.fromkeys(shown))


def choose_environment(context: ToolContext, broken: Container[Environment]) -> Environment:
    """The agent's choice, else the workspace's environment if it works, else agentdesk's own."""
    workspace, chosen = context.workspace, context.agent.python
    if chosen == OWN:
        return Environment()
    if chosen:
        if found := _environment_at(workspace / os.path.expanduser(chosen), workspace):  # noqa: PTH111
            return found
        raise ToolError(
            f"This agent has python = {chosen!r}, but there is no Python there.",
            "Tell the user to correct that setting.",
        )
    note = ""
    for name in _USUAL_FOLDERS:
        if any(os.path.lexists(workspace / name / sign) for sign in ("pyvenv.cfg", "bin/python")):
            if (found := _environment_at(workspace / name, workspace)) and found not in broken:
                return found
            note = f"the workspace's {name} does not start"
    return Environment(note=note)


def _environment_at(path: Path, workspace: Path) -> Environment | None:
    """`path` is an interpreter or an environment's folder."""
    with suppress(OSError, ValueError):
        program = path / "bin/python" if path.is_dir() else path
        # The interpreter is itself a link, whose place is what selects the environment.
        program = _real(program.parent) / program.name
        if program.parent.parent == _real(Path(sys.prefix)) and program.samefile(sys.executable):
            return Environment()
        if sys.platform != "win32" and program.is_file() and os.access(program, os.X_OK):
            settings = program.parent.parent / "pyvenv.cfg"
            made = (settings if settings.exists() else program).stat().st_mtime_ns
            name = program.relative_to(workspace) if workspace in program.parents else program
            return Environment(program, str(name), (str(_real(program)), made))
    return None


def _links(program: Path) -> Iterator[Path]:
    """The path, and each place that its links lead to."""
    for _ in range(40):
        yield program
        program = _real(program.parent) / program.name
        yield program
        if not program.is_symlink():
            return
        program = Path(os.path.normpath(program.parent / program.readlink()))


def _origin(program: Path) -> Iterator[Path]:
    """The links of the Python that an environment was made from, which it may have copied."""
    if (settings := program.parent.parent / "pyvenv.cfg").is_file():
        with suppress(OSError), settings.open(errors="replace") as file:
            if home := re.search(r"(?m)^home *= *(/[^\0\n]*)", file.read(10_000)):
                yield from _links(Path(os.path.normpath(home[1].strip()), "python3"))


def _is_installation(prefix: Path) -> bool:
    return (prefix / "pyvenv.cfg").is_file() or any(prefix.glob("lib*/p*3*/os.py"))


def _real(path: Path) -> Path:
    """Unlike `resolve`, it does not raise at a loop of links."""
    return Path(os.path.realpath(path))
