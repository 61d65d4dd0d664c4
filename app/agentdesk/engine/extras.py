"""Installing and removing extras, and deciding when to offer one."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from agentdesk.domain.errors import AgentdeskError, NotFoundError
from agentdesk.domain.events import ExtraEvent
from agentdesk.domain.extras import EXTRAS, TOOL_VARIABLE, Extra
from agentdesk.domain.folders import Folders
from agentdesk.domain.messages import MessageRole
from agentdesk.engine.threads import in_thread
from agentdesk.host.installer import Installer
from agentdesk.store.home import cannot_write
from agentdesk.store.locks import Lock

if TYPE_CHECKING:
    from agentdesk.engine.session import Session

ExtraState = Literal["installed", "not installed", "for another Python"]
_SCRATCH = ".partial-"


class Extras:
    """The extras in one data folder. Each appears and disappears whole, by one rename."""

    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._offered: set[tuple[str, int | None]] = set()

    def all(self) -> list[Extra]:
        return list(EXTRAS.values())

    def named(self, name: str) -> Extra:
        if name not in EXTRAS:
            raise NotFoundError(f"There is no extra {name!r}.", f"Choose from: {', '.join(EXTRAS)}")
        return EXTRAS[name]

    def state(self, extra: Extra) -> ExtraState:
        if (folder := extra.folder(self._folders)).is_dir():
            return "installed"
        return "for another Python" if folder.parent.is_dir() else "not installed"

    async def install(self, extra: Extra, report: Callable[[str], None]) -> None:
        """`report` gets each line of the installer's output. Cancelling stops the install."""
        folder = extra.folder(self._folders)
        with self._changing() as scratch:
            fresh = scratch / "new" / folder.name
            await Installer.current().install_apart(extra.packages.values(), fresh, scratch, report)
            if folder.parent.exists():
                folder.parent.rename(scratch / "old")
            fresh.parent.rename(folder.parent)
            await in_thread(shutil.rmtree, scratch, True)

    def remove(self, extra: Extra) -> None:
        """Delete it, whichever Python it was for. It blocks."""
        if self.state(extra) == "not installed":
            raise NotFoundError(f"The extra {extra.name} is not installed.")
        with self._changing() as scratch:
            extra.folder(self._folders).parent.rename(scratch / "old")

    def offer(self, module: str, session: "Session") -> bool:
        """Whether an extra would bring the module. The user hears of it once for each prompt."""
        extra = next((each for each in self.all() if module in each.packages), None)
        if extra is None or self.state(extra) == "installed":
            return False
        prompts = (each.id for each in session.newest_first() if each.role == MessageRole.USER)
        if (occasion := (extra.name, next(prompts, None))) not in self._offered:
            self._offered.add(occasion)
            reason = f"Python has no {module}. The extra {extra.name} brings it ({extra.size})."
            advice = f"Install it with: agentdesk extras install {extra.name}"
            session.emit(ExtraEvent(f"{reason} {advice}", extra.name, reason))
        return True

    @contextmanager
    def _changing(self) -> Iterator[Path]:
        """Lock out other changes, and give a scratch folder beside the extras."""
        if TOOL_VARIABLE in os.environ:
            raise AgentdeskError("Only the user can install or remove an extra, not a tool.")
        top = self._folders.extras
        if not (lock := Lock(top / ".lock")).acquire():
            raise AgentdeskError("An extra is being installed or removed.", "Wait for that to end.")
        try:
            yield Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=top))
        except OSError as error:
            raise cannot_write(top, error) from error
        finally:
            for scratch in top.glob(f"{_SCRATCH}*"):  # Also those that a killed process left.
                shutil.rmtree(scratch, ignore_errors=True)
            lock.release()
