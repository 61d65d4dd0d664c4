"""A desk of its own, on which the real engine talks to a script."""

import asyncio
from pathlib import Path
from typing import Any

from agentdesk.domain.calls import CallState
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.folders import Folders
from agentdesk.domain.ingest import Document
from agentdesk.domain.results import RunResult
from agentdesk.domain.specs import AgentSpec
from agentdesk.engine.agent import Agent
from agentdesk.engine.assignment import Assignment
from agentdesk.engine.desk import Desk
from agentdesk.plugin_host.loading import KINDS
from agentdesk.system.files import private_folder, write_private
from agentdesk.testing.script import Script


class ScriptedDesk:
    """A desk for tests, whose model follows a script.

    Its home and its workspace are in `folder`. Installed plugins are there as usual.
    """

    def __init__(self, folder: Path) -> None:
        self.script = Script()
        self.home = private_folder(folder.resolve() / "home")
        self.workspace = private_folder(folder.resolve() / "workspace")
        self._plugins: list[object] = [self.script]
        self._tables: dict[str, dict[str, Any]] = {}
        self._open()

    def add_plugin(self, plugin: object) -> None:
        """The path of a one-file plugin, or a module or an object with hooks.

        A job's process sees only the first kind, and installed packages.
        """
        if isinstance(plugin, str | Path):
            folder = private_folder(self.desk.folders.plugins)
            write_private(folder / Path(plugin).name, Path(plugin).read_bytes())
        else:
            self._plugins.append(plugin)
        self._open()

    def configure(self, name: str, /, **settings: Any) -> None:
        """Set the table `[plugins.NAME]`."""
        import tomli_w

        self._tables[name] = settings
        text = tomli_w.dumps({"plugins": self._tables})
        write_private(self.desk.folders.config_file, text.encode())
        self._open()

    def assignment(self, **agent: Any) -> Assignment:
        """A scripted agent with these `AgentSpec` fields, in a new session."""
        self._check()
        spec = AgentSpec(**{"type": "scripted"} | agent)
        return Assignment(Agent(spec), self.desk.new_session(self.workspace))

    def run(self, message: str, /, **agent: Any) -> RunResult:
        """One turn of a new `assignment`, which also waits for jobs. Not for async tests."""
        assignment = self.assignment(**agent)

        async def turn() -> RunResult:
            await assignment.add_message(message)
            result = await assignment.run_until_breakpoint(
                wait_for=lambda call: call.state == CallState.RUNNING
            )
            return result.last_run_result

        return asyncio.run(turn())

    def ingest(self, file_name: str, content: str | bytes) -> Document:
        """What the ingester for that name makes of the content."""
        self._check()
        path = self.home / "ingested"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self.desk.plugins.ingest(path, file_name)

    def _open(self) -> None:
        folders = Folders(self.home, self.home)
        self.desk = Desk(folders.database, folders=folders)
        for hooks in self._plugins:
            self.desk.installed.add(getattr(hooks, "__name__", type(hooks).__name__), hooks)

    def _check(self) -> None:
        """The engine would go on without a broken plugin, but its test must not."""
        for plugin in self.desk.installed.all():
            if not plugin.module:  # Installed packages are not under test.
                for kind in KINDS:
                    self.desk.plugins.given(plugin, kind)
                if plugin.error:
                    raise DefinitionError(f"The plugin {plugin.name} failed: {plugin.error}")
