"""A desk: the user's settings, agents and plugins, with one store of sessions."""

import os
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.config import Config
from agentdesk.domain.errors import DefinitionError, NotFoundError, StoreError
from agentdesk.domain.events import CallEvent
from agentdesk.domain.folders import Folders
from agentdesk.domain.plugins import PluginContext
from agentdesk.domain.sessions import Driver
from agentdesk.engine.call_states import CallStates
from agentdesk.engine.providers.connection import Providers
from agentdesk.engine.security.permissions import ProtectedPaths
from agentdesk.engine.security.redaction import Redactor
from agentdesk.engine.session.session import Session
from agentdesk.plugin_host.discovery import InstalledPlugins
from agentdesk.plugin_host.loading import PluginHost
from agentdesk.store.agent_files import AgentFiles
from agentdesk.store.config import read_config
from agentdesk.store.deletions import Deletions
from agentdesk.store.plugin_switches import PluginSwitches
from agentdesk.store.store import Store
from agentdesk.store.tool_files import ToolFiles
from agentdesk.system.files import user_folders

if TYPE_CHECKING:
    from agentdesk.engine.attachments.attachments import Attachments
    from agentdesk.engine.extras import Extras
    from agentdesk.engine.inbox import Inbox


class Desk:
    """The user's settings, agents and plugins, with one store of sessions.

    Sessions live in the SQLite file `database`, or in memory. Nothing opens until it is used.
    """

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
        self._opening = threading.Lock()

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
        return read_config(self.folders)

    @cached_property
    def store(self) -> Store:
        return Store(self.database)

    @cached_property
    def plugins(self) -> PluginHost:
        context = PluginContext(self.folders, self.config.plugins)
        return PluginHost(context, self.installed)

    @cached_property
    def providers(self) -> Providers:
        return Providers(self.plugins, self.redactor, self.folders, self.config)

    @cached_property
    def call_states(self) -> CallStates:
        return CallStates(self.store.calls, partial(_announce, self._sessions))

    @cached_property
    def deletions(self) -> Deletions:
        return Deletions(self.store, self.folders)

    @cached_property
    def inbox(self) -> "Inbox":
        from agentdesk.engine.inbox import Inbox

        return Inbox(
            self.store,
            self.call_states,
            self.agents,
            self.redactor,
            lambda files: self.attachments.from_answer(files),
        )

    @cached_property
    def attachments(self) -> "Attachments":
        from agentdesk.engine.attachments.attachments import Attachments

        return Attachments(self.store, self.plugins, self.protected_paths)

    @cached_property
    def extras(self) -> "Extras":
        from agentdesk.engine.extras import Extras

        return Extras(self.folders)

    def protected_paths(self) -> ProtectedPaths:
        """agentdesk's own files, as they are now."""
        return ProtectedPaths(self.folders, self.database, self.installed, self.config)

    def new_session(self, workspace: str | Path | None = None, driver: Driver = "desk") -> Session:
        return self.session(self.store.sessions.create(workspace_at(workspace), driver))

    def session(self, session_id: str) -> Session:
        """The one object for that session on this desk."""
        self.store.sessions.get(session_id)
        with self._opening:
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
                if self.deletions.abandoned():
                    self.deletions.purge_expired()

    async def aclose(self) -> None:
        """End the kernels and servers that tools have started. Jobs go on."""
        if "store" in self.__dict__:
            self.store.deferred.retry()
        if "plugins" in self.__dict__:
            await self.plugins.aclose()


def _announce(sessions: Mapping[str, Session], call: ToolCall) -> None:
    """A session that nobody holds has no listeners."""
    if session := sessions.get(call.session_id):
        session.emit(CallEvent(call))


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
