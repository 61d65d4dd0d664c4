"""The detached process that owns one server, counts its clients, and ends it when they have gone.

A client is an open connection, so one that is killed has left. Whoever starts the supervisor
sends a `Launch` as a line on its input, and is a client until it closes that.
"""

import json
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Listener
from pathlib import Path

import psutil

from agentdesk.domain.errors import AgentdeskError
from agentdesk.domain.folders import Folders
from agentdesk.local.launch import Launch
from agentdesk.local.process import ServerProcess, failure
from agentdesk.local.registry import Entry, Record, entries

_LOGS_KEPT = 10
_LONGEST_WAIT = 86_400


class Supervisor:
    def __init__(self, launch: Launch, folders: Folders, entry: Entry) -> None:
        self._launch = launch
        self._folders = folders
        self._entry = entry
        self._server: ServerProcess | None = None
        self._changed = threading.Condition()
        self._clients = 1
        self._unanswered = 0
        self._left_at = 0.0
        self._idle_seconds = 0.0
        self._wanted = False
        self._closing = False
        self._answer: dict[str, str] | None = None

    def run(self) -> None:
        self._entry.clear()
        listener = Listener(_new_address(), backlog=128)
        try:
            self._publish(listener.address, os.getpid())
            _in_thread(self._accept, listener)
            _in_thread(self._attend_starter)
            # Loading waits for a client, so that a failure has someone to be told to.
            self._wait_unless_unused(lambda: self._wanted)
            if not self._closing:
                self._serve(listener.address)
        except AgentdeskError as error:
            self._set_answer(message=error.message, hint=error.hint)
        finally:
            self._close()

    def _serve(self, address: str) -> None:
        self._make_room()
        server = self._server = ServerProcess(self._launch)
        self._publish(address, os.getpid(), server.child.pid)
        while not server.is_ready():
            if (status := server.child.poll()) is not None:
                raise failure(self._entry.log, status)
            self._wait_unless_unused(lambda: False, timeout=0.025)
            if self._closing:
                return
        self._set_answer(url=server.url, key=server.key)
        _in_thread(self._watch, server)
        self._wait_unless_unused(lambda: False)

    def _make_room(self) -> None:
        """Unload the models that nobody is using."""
        for other in entries(self._folders):
            if other.id == self._entry.id:
                continue
            other.clear_if_abandoned()
            if connection := other.ask(retire=True):
                with connection, suppress(OSError, EOFError):
                    if connection.poll(2) and json.loads(connection.recv_bytes()):
                        other.wait_until_stopped()
        with suppress(OSError):
            logs = sorted(self._folders.logs.glob("server-*.log"), key=os.path.getmtime)
            for log in logs[:-_LOGS_KEPT]:
                log.unlink()

    def _wait_unless_unused(self, done: Callable[[], bool], timeout: float = float("inf")) -> None:
        """Wait for `done`, the timeout or the end. Being idle for long enough is the end."""
        deadline = time.monotonic() + timeout
        with self._changed:
            while not (self._closing or done()) and (now := time.monotonic()) < deadline:
                idle_until = float("inf") if self._clients else self._left_at + self._idle_seconds
                if now >= idle_until:
                    self._closing = True
                else:
                    self._changed.wait(min(deadline - now, idle_until - now, _LONGEST_WAIT))

    def _close(self) -> None:
        with self._changed:
            self._closing = True
            if self._answer is None:
                self._set_answer(message="The model was unloaded while it was loading.", hint="")
            self._changed.wait_for(lambda: not self._unanswered, timeout=2)
        if self._server:
            self._server.note_end()
        self._entry.clear()
        if self._server:
            self._server.child.kill()
            self._server.child.wait()

    def _accept(self, listener: Listener) -> None:
        while True:
            _in_thread(self._attend, listener.accept())

    def _attend(self, connection: Connection) -> None:
        with connection, suppress(OSError, EOFError):
            request = json.loads(connection.recv_bytes())
            with self._changed:
                self._changed.notify_all()
                if request.get("retire"):
                    self._closing = self._closing or not self._clients
                    connection.send_bytes(json.dumps(self._closing).encode())
                    return
                if self._closing or (self._server and _has_died(self._server) and self._answer):
                    return
                self._clients += 1
                self._unanswered += 1
                self._wanted, self._idle_seconds = True, request["idle_seconds"]
            try:
                self._reply(connection)
                connection.recv_bytes()
            finally:
                self._leave()

    def _reply(self, connection: Connection) -> None:
        try:
            with self._changed:
                while self._answer is None:
                    self._changed.wait(0.2)
                    if connection.poll():
                        raise EOFError
                connection.send_bytes(json.dumps(self._answer).encode())
        finally:
            with self._changed:
                self._unanswered -= 1
                self._changed.notify_all()

    def _attend_starter(self) -> None:
        os.read(sys.stdin.fileno(), 1)
        self._leave()

    def _watch(self, server: ServerProcess) -> None:
        server.child.wait()
        with self._changed:
            self._closing = True
            self._changed.notify_all()

    def _leave(self) -> None:
        with self._changed:
            self._clients -= 1
            self._left_at = time.monotonic()
            self._changed.notify_all()

    def _set_answer(self, **answer: str) -> None:
        with self._changed:
            self._answer = answer
            self._changed.notify_all()

    def _publish(self, address: str, *pids: int) -> None:
        processes = [(pid, psutil.Process(pid).create_time()) for pid in pids]
        self._entry.write(Record(self._launch.model, address, processes))


def _has_died(server: ServerProcess) -> bool:
    """Sooner than the thread that waits for it can say."""
    try:
        return psutil.Process(server.child.pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _new_address() -> str:
    if sys.platform == "win32":
        return rf"\\.\pipe\agentdesk.{os.urandom(16).hex()}"
    # A socket's path has about 100 bytes at most, which one inside the home may not keep to.
    short = tempfile.gettempdir() if len(os.fsencode(tempfile.gettempdir())) < 70 else "/tmp"
    return f"{tempfile.mkdtemp(prefix='agentdesk-', dir=short)}/socket"


def _in_thread(function: Callable[..., None], *args: object) -> None:
    threading.Thread(target=function, args=args, daemon=True).start()


def main() -> None:
    os.umask(0o077)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    launch = Launch(**json.loads(sys.stdin.buffer.readline()))
    folders = Folders(Path(sys.argv[1]), Path(sys.argv[1]))
    entry = Entry(folders, launch.id)
    if entry.lock.acquire():
        os.ftruncate(sys.stdout.fileno(), 0)
        with suppress(SystemExit):
            Supervisor(launch, folders, entry).run()
        # The lock and the connections end together, and no thread is waited for.
        os._exit(0)


if __name__ == "__main__":
    main()
