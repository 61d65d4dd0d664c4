"""Installing and removing extras, and deciding when to offer one."""

import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal

from agentdesk.domain.errors import AgentdeskError, NotFoundError
from agentdesk.domain.events import ExtraEvent
from agentdesk.domain.extras import EXTRAS, Extra
from agentdesk.domain.folders import Folders
from agentdesk.domain.messages import MessageRole
from agentdesk.engine.session.stored import StoredSession
from agentdesk.plugin_host.installer import Installer
from agentdesk.system.files import cannot_write
from agentdesk.system.locks import Lock
from agentdesk.system.threads import in_thread

ExtraState = Literal["installed", "installing", "not installed", "for another Python"]
_SCRATCH = ".partial-"


class Extras:
    """The extras in one data folder. Each appears and disappears whole, by one rename."""

    def __init__(self, folders: Folders) -> None:
        self.progress: dict[str, str] = {}
        """The installer's latest line, for the extra that this process is installing."""
        self._folders = folders
        self._offered: set[tuple[str, int | None]] = set()

    def all(self) -> list[Extra]:
        return list(EXTRAS.values())

    def named(self, name: str) -> Extra:
        if name not in EXTRAS:
            raise NotFoundError(f"There is no extra {name!r}.", f"Choose from: {', '.join(EXTRAS)}")
        return EXTRAS[name]

    def state(self, extra: Extra) -> ExtraState:
        if extra.name in self.progress:
            return "installing"
        if (folder := extra.folder(self._folders)).is_dir():
            return "installed"
        return "for another Python" if folder.parent.is_dir() else "not installed"

    async def install(self, extra: Extra, report: Callable[[str], None] = lambda _: None) -> None:
        """`report` gets each line of the installer's output. Cancelling stops the install."""

        def hear(line: str) -> None:
            self.progress[extra.name] = line
            report(line)

        folder = extra.folder(self._folders)
        async with self._changing() as scratch:
            hear("Starting")
            fresh = scratch / "new" / folder.name
            await Installer.current().install_apart(extra.packages.values(), fresh, scratch, hear)
            if folder.parent.exists():
                folder.parent.rename(scratch / "old")
            fresh.parent.rename(folder.parent)

    async def remove(self, extra: Extra) -> None:
        """Delete it, whichever Python it was for."""
        if self.state(extra) == "not installed":
            raise NotFoundError(f"The extra {extra.name} is not installed.")
        async with self._changing() as scratch:
            extra.folder(self._folders).parent.rename(scratch / "old")

    def offer(self, module: str, session: StoredSession) -> bool:
        """Whether an extra would bring the module. The user hears of it once for each prompt."""
        extra = next((each for each in self.all() if module in each.packages), None)
        if extra is None or self.state(extra) == "installed":
            return False
        prompts = (each.id for each in session.newest_first() if each.role == MessageRole.USER)
        occasion = extra.name, next(prompts, None)
        if occasion not in self._offered and extra.name not in self.progress:
            self._offered.add(occasion)
            reason = f"Python has no {module}. The extra {extra.name} brings it ({extra.size})."
            advice = f"Install it with: agentdesk extras install {extra.name}"
            session.emit(ExtraEvent(f"{reason} {advice}", extra.name, reason))
        return True

    @asynccontextmanager
    async def _changing(self) -> AsyncIterator[Path]:
        """Lock out other changes, and give a scratch folder beside the extras."""
        top = self._folders.extras
        if not (lock := Lock(top / ".lock")).acquire(timeout=0):
            raise AgentdeskError("An extra is being installed or removed.", "Wait for that to end.")
        try:
            yield Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=top))
        except OSError as error:
            raise cannot_write(top, error) from error
        finally:
            await in_thread(self._tidy, lock)

    def _tidy(self, lock: Lock) -> None:
        """Remove the scratch folder, and any that a killed process has left."""
        for scratch in self._folders.extras.glob(f"{_SCRATCH}*"):
            shutil.rmtree(scratch, ignore_errors=True)
        self.progress.clear()
        lock.release()
