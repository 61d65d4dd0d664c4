"""Disk space that is set aside, because SQLite needs some even to read or to delete."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from agentdesk.store.schema import locks_folder

RESERVE_BYTES = 4_000_000
_TO_READ = 128_000


class Reserve:
    """A file of zeros beside the database. Nothing fails for the lack of it."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self._path = locks_folder(database) / "reserve"
        self._largest = 0
        """Its size before this process gave any of it up."""

    def lend_for_reading(self) -> None:
        """On a full disk, give up as much as it takes to open the database."""
        with suppress(OSError):
            if (short := _TO_READ - self._free()) > 0:
                self._give_up(short)

    def release_if_needed(self) -> bool:
        """Give it all up if the disk has no room for a second copy of the data, and say so."""
        with suppress(OSError):
            if self._free() < self._database.stat().st_size + RESERVE_BYTES:
                self._give_up(RESERVE_BYTES)
                return True
        return False

    def refill(self) -> None:
        """It takes back what it gave up, or else up to half of the room that there is."""
        with suppress(OSError):
            self._path.touch(mode=0o600)
            with self._path.open("ab") as file:
                room = file.tell() + self._free()
                wanted = min(RESERVE_BYTES, max(room // 2, min(self._largest, room - _TO_READ)))
                file.write(bytes(max(wanted - file.tell(), 0)))

    def _give_up(self, count: int) -> None:
        with suppress(FileNotFoundError):
            size = self._path.stat().st_size
            self._largest = max(self._largest, size)
            os.truncate(self._path, max(size - count, 0))

    def _free(self) -> int:
        return shutil.disk_usage(self._database.parent).free
