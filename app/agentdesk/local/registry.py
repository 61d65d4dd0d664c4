"""Where the processes of one home find their shared servers.

A server's supervisor holds a lock for as long as it lives, and beside it keeps a record with the
address of a socket that only the owner can open. The server's key is told over that socket alone.
"""

import json
import shutil
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from multiprocessing.connection import Client
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from agentdesk.domain.errors import ModelError
from agentdesk.domain.folders import Folders
from agentdesk.system.files import write_private
from agentdesk.system.locks import Lock

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    import psutil

_STOP_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Record:
    model: str
    address: str
    processes: list[tuple[int, float]]
    """The id and start time of the supervisor, and then of its server."""


class Entry:
    """The files of one server, which may or may not be running."""

    def __init__(self, folders: Folders, launch_id: str) -> None:
        self.folder = _folder(folders)
        self.id = launch_id
        self.lock = Lock(self.folder / f"{launch_id}.lock")
        self.log = folders.logs / f"server-{launch_id}.log"
        self._record = self.folder / f"{launch_id}.json"

    def read(self) -> Record | None:
        try:
            return Record(**json.loads(self._record.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def write(self, record: Record) -> None:
        write_private(self._record, json.dumps(asdict(record)).encode())

    def ask(self, **request: Any) -> "Connection | None":
        """Send the supervisor a request. None if none is listening."""
        if not (self.lock.is_held() and (record := self.read())):
            return None
        try:
            # Windows has a class of its own for it, with the same methods.
            connection: Connection = cast(Any, Client(record.address))
            connection.send_bytes(json.dumps(request).encode())
        except OSError:
            return None
        return connection

    def clear(self) -> None:
        """End the server and remove its traces. Only the lock's holder may."""
        import psutil

        if record := self.read():
            self._record.unlink(missing_ok=True)
            if (socket := Path(record.address)).parent.name.startswith("agentdesk-"):
                shutil.rmtree(socket.parent, ignore_errors=True)
            for server in _living(record.processes[1:]):
                with suppress(psutil.Error):
                    # A `llama-server` may be a script around the real one.
                    for process in (*server.children(recursive=True), server):
                        process.kill()

    def clear_if_abandoned(self) -> None:
        if self.lock.acquire(timeout=0):
            try:
                self.clear()
            finally:
                self.lock.release()

    def stop(self, record: Record) -> None:
        import psutil

        for end in (psutil.Process.terminate, psutil.Process.kill):
            for supervisor in _living(record.processes[:1]):
                with suppress(psutil.Error):
                    end(supervisor)
            if self.wait_until_stopped():
                return self.clear_if_abandoned()
        raise ModelError(f"The server of {record.model} does not stop.", f"Its log is {self.log}.")

    def wait_until_stopped(self) -> bool:
        """Wait for the supervisor that is running now, though another may follow it at once."""
        first, deadline = self.read(), time.monotonic() + _STOP_SECONDS
        while self.lock.is_held() and self.read() in (first, None):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        return True


def entries(folders: Folders) -> list[Entry]:
    return [Entry(folders, path.stem) for path in sorted(_folder(folders).glob("*.json"))]


def loaded_models(folders: Folders) -> list[Path]:
    """The file of each model that is in memory or on its way there."""
    records = (entry.read() for entry in entries(folders) if entry.lock.is_held())
    return [Path(record.model) for record in records if record]


def unload(folders: Folders, model: Path | None = None) -> list[Path]:
    """Stop every server, or those of one model, even if in use. Returns their models."""
    stopped = []
    for entry in entries(folders):
        entry.clear_if_abandoned()
        if (record := entry.read()) and model in (None, Path(record.model)):
            entry.stop(record)
            stopped.append(Path(record.model))
    return stopped


def _folder(folders: Folders) -> Path:
    return folders.data / "servers"


def _living(processes: list[tuple[int, float]]) -> list["psutil.Process"]:
    import psutil

    found = []
    for pid, started in processes:
        with suppress(psutil.Error):
            # The system gives ids out again.
            if abs((process := psutil.Process(pid)).create_time() - started) < 2:
                found.append(process)
    return found
