"""Which servers this process is a client of: its latest, and any that a living task asked for."""

import asyncio
import threading
from multiprocessing.connection import Connection
from pathlib import Path

from agentdesk.local.registry import Entry


class Leases:
    """This process's claims on running servers.

    A server is known by its lock's path. Several event loops may use this at once.
    """

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._connections: dict[Path, Connection] = {}
        self._wanted: dict[object, Path] = {}
        self._latest: Path | None = None

    def move_to(self, entry: Entry) -> None:
        """The running task now wants this server, and no other."""
        task = asyncio.current_task()
        assert task
        with self._guard:
            if task not in self._wanted:
                task.add_done_callback(self._forget)
            self._wanted[task] = self._latest = entry.lock.path
            self._release_unwanted()

    def keep(self, entry: Entry, connection: Connection) -> None:
        with self._guard:
            if earlier := self._connections.get(entry.lock.path):
                earlier.close()
            self._connections[entry.lock.path] = connection

    def _forget(self, task: object) -> None:
        with self._guard:
            del self._wanted[task]
            self._release_unwanted()

    def _release_unwanted(self) -> None:
        for server in self._connections.keys() - {self._latest, *self._wanted.values()}:
            self._connections.pop(server).close()


LEASES = Leases()
