"""Tells whether the process that holds a session or runs a call is still alive."""

import os
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path

from agentdesk.system.locks import Lock


class Liveness:
    """Tells whether the process behind a token is alive.

    A process writes its token into the rows it holds, and locks a file of that name for life.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._token = f"process-{os.urandom(8).hex()}"
        self._announced = False
        self._guard = threading.Lock()

    @property
    def token(self) -> str:
        with self._guard:
            if self._folder and not self._announced:
                lock = Lock(self._folder / self._token)
                self._announced = lock.acquire()
                weakref.finalize(self, _leave, lock)
                _sweep(self._folder)
        return self._token

    def is_alive(self, token: str | None) -> bool:
        if token == self._token:
            return True
        return bool(token and self._folder and Lock(self._folder / token).is_held())


def _leave(lock: Lock) -> None:
    lock.release()
    with suppress(OSError):
        lock.path.unlink()


def _sweep(folder: Path) -> None:
    """Remove the files of killed processes. A new file is spared: it may be about to be locked."""
    for path in folder.glob("process-*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - 60 and not Lock(path).is_held():
                path.unlink()
