"""A desk: the user's settings, agents and plugins, with one store of sessions."""

import os
import weakref
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from agentdesk.domain.config import Config
from agentdesk.domain.errors import DefinitionError, NotFoundError, StoreError
from agentdesk.domain.events import StatusEvent
from agentdesk.domain.folders import Folders
from agentdesk.domain.plugins import PluginContext
from agentdesk.domain.providers import Endpoint, Provider, ProviderContext
from agentdesk.domain.sessions import Driver
from agentdesk.domain.specs import AgentSpec
from agentdesk.engine.providers.connection import provider_failures
from agentdesk.engine.security.api_keys import find_key
from agentdesk.engine.security.redaction import Redactor
from agentdesk.engine.session.session import Session
from agentdesk.plugin_host.discovery import InstalledPlugins
from agentdesk.plugin_host.loading import PluginHost
from agentdesk.store.agent_files import AgentFiles
from agentdesk.store.lifecycle import Lifecycle
from agentdesk.store.plugin_switches import PluginSwitches
from agentdesk.store.schema import holds_locks
from agentdesk.store.store import Store
from agentdesk.store.toml_files import read_toml
from agentdesk.store.tool_files import ToolFiles
from agentdesk.system.files import user_folders

if TYPE_CHECKING:
    from agentdesk.engine.attachments.attachments import Attachments
    from agentdesk.engine.extras import Extras
    from agentdesk.engine.inbox import Inbox


class Desk:
    """Sessions live in the SQLite file `database`, or in memory. Nothing opens until it is used."""

    def __init__(
        self,
        database: str | os.PathLike[str] | None = None,
        *,
        folders: Folders | None = None,
        built_in_only: bool = False,
    ) -> None:
        path = None if database == ":memory:" else database
        self.database = Path(path).expanduser().resolve() if path else None
        self.folders = folders or user_folders()
        self.built_in_only = built_in_only
        self.switches = PluginSwitches(self.folders)
        self.installed = InstalledPlugins(
            self.folders.plugins, self.switches.off, built_in_only=built_in_only
        )
        self.agents = AgentFiles(self.folders.agents, self.installed.agents)
        self.redactor = Redactor(self.agents, self.database)
        self.tools = ToolFiles(self.folders.tools)
        self._sessions: weakref.WeakValueDictionary[str, Session] = weakref.WeakValueDictionary()

    @classmethod
    def user(cls, *, built_in_only: bool = False) -> Self:
        """The desk that the app and the command line use."""
        folders = user_folders()
        return cls(folders.database, folders=folders, built_in_only=built_in_only)

    @staticmethod
    def default() -> "Desk":
        """Where a program's sessions live unless it names a desk: in memory, until it ends."""
        return _in_memory(user_folders())

    @staticmethod
    def or_default(desk: "Desk | None") -> "Desk":
        """For a parameter `desk` that a program may leave out."""
        if not isinstance(desk, Desk | None):
            raise DefinitionError(
                f"A {type(desk).__name__} is no Desk.", "For a file, give Desk(path)."
            )
        return desk or Desk.default()

    @cached_property
    def config(self) -> Config:
        path = self.folders.config_file
        return Config.parse(read_toml(path), str(path))

    @cached_property
    def store(self) -> Store:
        return Store(self.database)

    @cached_property
    def plugins(self) -> PluginHost:
        context = PluginContext(self.folders, self.config.plugins)
        return PluginHost(context, self.installed, _isolate)

    @cached_property
    def inbox(self) -> "Inbox":
        from agentdesk.engine.inbox import Inbox

        return Inbox(self)

    @cached_property
    def attachments(self) -> "Attachments":
        from agentdesk.engine.attachments.attachments import Attachments

        return Attachments(self)

    @cached_property
    def extras(self) -> "Extras":
        from agentdesk.engine.extras import Extras

        return Extras(self.folders)

    def is_own_database(self, path: Path) -> bool:
        """Whether it is our database or one of its locks, which must not be opened as a file."""
        try:
            return holds_locks(Path(os.path.realpath(path.expanduser())), self.database)
        except (ValueError, RuntimeError):  # It is no path at all, which opening it will say.
            return False

    def new_session(self, workspace: str | Path | None = None, driver: Driver = "desk") -> Session:
        session_id = self.store.sessions.create(workspace_at(workspace), driver)
        return self._sessions.setdefault(session_id, Session(self, session_id))

    def session(self, session_id: str) -> Session:
        """The one object for that session on this desk."""
        self.store.sessions.get(session_id)
        return self._sessions.setdefault(session_id, Session(self, session_id))

    def forget_sessions(self) -> None:
        """From now on `session` gives new objects, which remember nothing of the store's past."""
        self._sessions.clear()

    def last_session(self) -> Session:
        """The current folder's latest session, or else the latest of all."""
        if not (session_id := self.store.sessions.latest(current_folder())):
            raise NotFoundError("There is no session to continue yet.", "Leave out -c.")
        return self.session(session_id)

    def finish_deletions(self, *, opening: bool = False) -> None:
        """Purge what an ended process has left hidden, if the store is open or may be opened."""
        if opening or "store" in self.__dict__:
            with suppress(StoreError):  # It is tried again, and is not what the user asked for.
                if Lifecycle(self.store).abandoned():
                    from agentdesk.service.sessions import Sessions

                    Sessions(self).purge_expired()

    async def provider(
        self,
        spec: AgentSpec,
        report: Callable[[StatusEvent], None] = lambda status: None,
        served: Callable[[Endpoint], None] = lambda endpoint: None,
    ) -> Provider:
        """A provider for the agent, with its key. The caller closes it."""

        async def serve() -> Endpoint:
            from agentdesk.local.server import serve_model

            served(endpoint := await serve_model(spec, self.folders, self.config.local, report))
            return endpoint

        kind = self.plugins.provider(spec.type)
        self.redactor.found(spec, key := await find_key(spec, kind))
        return kind.create(ProviderContext(spec, key, report, serve))

    async def list_models(self, spec: AgentSpec) -> list[str]:
        async with aclosing(await self.provider(spec)) as provider:
            with provider_failures(spec, lambda: provider):
                return await provider.list_models()

    async def aclose(self) -> None:
        """End the kernels and servers that tools have started. Jobs go on."""
        if "store" in self.__dict__:
            self.store.deferred.retry()
        if "plugins" in self.__dict__:
            await self.plugins.aclose()


def _isolate(plugin: str, descriptor: object) -> object:
    from agentdesk.plugin_host.isolation import isolate

    return isolate(plugin, descriptor)


@cache
def _in_memory(folders: Folders) -> Desk:
    return Desk(folders=folders)


def current_folder() -> Path | None:
    """As a workspace. None if it has been removed."""
    with suppress(DefinitionError):
        return workspace_at(None)
    return None


def elsewhere(session: Session) -> str | None:
    """What to tell the user who goes on with a session from another folder than its own."""
    if (workspace := session.info.workspace) == current_folder():
        return None
    return f"This session works in {workspace}, not in the current folder."


def workspace_at(folder: str | Path | None) -> Path:
    """The folder, by default the current one, as a workspace."""
    try:
        workspace = Path(folder or "").expanduser().resolve(strict=True)
    except (OSError, RuntimeError) as error:
        raise DefinitionError(
            f"The folder {folder or 'that you are in'} does not exist."
        ) from error
    if not workspace.is_dir():
        raise DefinitionError(f"{workspace} is not a folder.")
    return workspace
