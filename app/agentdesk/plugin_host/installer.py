"""Installs plugins and extras, with the program that made agentdesk's own environment."""

import asyncio
import importlib.metadata
import importlib.util
import os
import re
import site
import subprocess
import sys
import sysconfig
import tempfile
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from agentdesk.domain.errors import AgentdeskError, DefinitionError
from agentdesk.domain.text import one_line
from agentdesk.plugin_host.discovery import DISTRIBUTION, Plugin
from agentdesk.system.processes import find_program

_OURS = re.compile(r"agentdesk([-_.]+tui)?\s*($|[\[<>=!~;(])", re.IGNORECASE)


@dataclass(frozen=True)
class Installer:
    kind: Literal["pip", "pipx", "uv", "uv tool"]
    prefix: Path

    @classmethod
    def current(cls) -> Self:
        prefix = Path(sys.prefix)
        if (prefix / "pipx_metadata.json").exists():
            return cls("pipx", prefix)
        if (prefix / "uv-receipt.toml").exists():
            return cls("uv tool", prefix)
        return cls(_pip_or_uv(), prefix)

    @property
    def caveat(self) -> str | None:
        if self.kind != "uv tool":
            return None
        return "uv drops it when it upgrades or reinstalls agentdesk. Install it again then."

    def install(self, spec: str, *, editable: bool) -> None:
        wanted = [*(["--editable"] if editable else []), _checked(spec.strip())]
        with tempfile.TemporaryDirectory() as folder:
            limits, overrides = _write_guards(Path(folder))
            if self.kind == "pipx":
                # Not as arguments, which pipx would keep for later. It may work through uv.
                files = {
                    "PIP_CONSTRAINT": limits,
                    "UV_CONSTRAINT": limits,
                    "UV_OVERRIDE": overrides,
                }
                variables = {name: path.as_uri() for name, path in files.items()}
                self._run("inject", self.prefix.name, *wanted, **variables)
            else:
                for_uv = [] if self.kind == "pip" else ["--override", str(overrides)]
                self._run("install", "--constraint", str(limits), *for_uv, *wanted)
        site.addsitedir(sysconfig.get_path("purelib"))  # An editable install is a .pth file.
        importlib.invalidate_caches()

    async def install_apart(
        self,
        requirements: Iterable[str],
        target: Path,
        scratch: Path,
        report: Callable[[str], None],
    ) -> None:
        """Install into the folder `target`, and report each line of output. It can be cancelled."""
        kind = _pip_or_uv()  # pipx has no such install, and works through one of these.
        options = ["--no-user", "--no-input"] if kind == "pip" else ["--compile-bytecode"]
        process = await asyncio.create_subprocess_exec(
            *Installer(kind, self.prefix)._command("install"),
            *(*options, "--target", str(target), *requirements),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=scratch,  # uv would take its index from the settings of a workspace.
            env=os.environ | {"TMPDIR": str(scratch), "PIP_DISABLE_PIP_VERSION_CHECK": "1"},
        )
        assert process.stdout
        last: deque[str] = deque(maxlen=4)
        try:
            async for data in process.stdout:
                if line := data.decode(errors="replace").strip():
                    last.append(one_line(line, 300))
                    report(line)
            await process.wait()
        finally:
            if process.returncode is None:
                _kill_tree(process.pid)
                await process.wait()
        if process.returncode:
            raise AgentdeskError("\n".join([f"{kind} failed, so nothing was installed:", *last]))

    def uninstall(self, plugin: Plugin) -> None:
        switch = f"`agentdesk plugins disable {plugin.name}` switches it off."
        if plugin.built_in:
            raise DefinitionError(f"{plugin.name} is part of agentdesk.", switch)
        if not plugin.module:
            raise DefinitionError(
                f"{plugin.name} is a file of your own, {plugin.origin}.", f"Delete it, or {switch}"
            )
        if self.kind == "pipx":
            # Otherwise it takes along whatever only the plugin requires, agentdesk included.
            self._run("uninject", "--leave-deps", self.prefix.name, plugin.origin)
        else:
            self._run("uninstall", *(["--yes"] if self.kind == "pip" else []), plugin.origin)
        importlib.invalidate_caches()
        points = importlib.metadata.entry_points(group="agentdesk", name=plugin.name)
        if any(point.dist and point.dist.name == plugin.origin for point in points):
            raise AgentdeskError(f"{plugin.origin} is installed outside {self.prefix}.", switch)

    def _run(self, verb: str, *arguments: str, **variables: str) -> None:
        if self.kind == "pipx":
            variables["PIPX_HOME"] = str(self.prefix.parent.parent)
        command = [*self._command(verb), *arguments]
        if subprocess.run(command, stdout=2, env=os.environ | variables).returncode:
            raise AgentdeskError(f"{self.kind} failed.", "Its own words are above.")

    def _command(self, verb: str) -> list[str]:
        if self.kind == "pip":
            # -P: a pip.py in the working folder is not pip.
            return [sys.executable, "-P", "-m", "pip", verb]
        if self.kind == "pipx":
            return [self._program("pipx"), verb]
        return [self._program("uv"), "pip", verb, "--python", sys.executable]

    def _program(self, name: str) -> str:
        if program := find_program(name):
            return program
        raise AgentdeskError(
            f"agentdesk was installed with {name}, which is not on PATH.", "Put it there."
        )


def _pip_or_uv() -> Literal["pip", "uv"]:
    return "pip" if importlib.util.find_spec("pip") else "uv"


def _kill_tree(pid: int) -> None:
    """An installer builds some packages in processes of their own."""
    import psutil

    with suppress(psutil.Error):
        installer = psutil.Process(pid)
        for process in [installer, *installer.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()


def _checked(spec: str) -> str:
    """A folder is given by its full path, or its bare name would be taken for a package's."""
    if not spec or spec.startswith("-"):
        raise DefinitionError(f"{spec!r} is not a package.", "Give a folder, a URL or a name.")
    if os.path.exists(spec):  # noqa: PTH110  Unlike Path's, it never raises.
        return str(Path(spec).resolve())
    if _OURS.match(spec):
        raise DefinitionError(
            f"{spec} is not a plugin, and the package of that name is not this agentdesk.",
            "Give the plugin's own folder, URL or name.",
        )
    return spec


def _write_guards(folder: Path) -> tuple[Path, Path]:
    """Constraints, and uv's overrides: they keep agentdesk and its libraries as it needs them."""
    own = importlib.metadata.distribution(DISTRIBUTION)
    needs = [re.sub(r"\[.*?\]", "", each) for each in own.requires or () if "extra" not in each]
    # It would overwrite our import package. Pointing it at nothing fails without any look-up.
    other = f"agentdesk @ {(folder / 'the-package-agentdesk-is-another-project').as_uri()}"
    limits, overrides = folder / "constraints.txt", folder / "overrides.txt"
    limits.write_text("\n".join([other, f"{DISTRIBUTION}=={own.version}", *needs]), "utf-8")
    # uv looks up even a requirement that is met, and pipx may give it constraints in place of ours.
    overrides.write_text(f"{other}\n{DISTRIBUTION}; python_version < '0'\n", "utf-8")
    return limits, overrides
