"""Real processes that die by SIGKILL in the middle of their work.

Each is forked from one that has the program loaded, so a round costs only the work itself.
"""

import asyncio
import multiprocessing
import os
import signal
import sqlite3
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from agentdesk import Desk, SessionMessage
from agentdesk.cli import main
from agentdesk.service.runner import SessionRunner
from agentdesk.store import schema

_WARM = """agentdesk.cli.run agentdesk.cli.turn agentdesk.cli.plan_run agentdesk.cli.sessions
agentdesk.engine.tools.jobs agentdesk.service.sessions agentdesk.engine.attachments.attachments
agentdesk.plans.runs agentdesk.store.restore agentdesk_providers agentdesk_tools agentdesk_ingest
httpx httpcore anyio._backends._asyncio h11 jsonschema chardet"""
_OUTWARD = {"os.rename", "os.remove", "os.mkdir", "subprocess.Popen", "socket.connect"}
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__, *_WARM.split()])


@dataclass
class Aim:
    """Die just before that step, or that many seconds after the first. With neither, live."""

    step: int | None = None
    seconds: float | None = None


class _Fuse:
    """A step is a statement that writes, a change to a file, a connection or a new process.

    Each has a rank: 0 just after a tool's effect, 2 inside a transaction, where a kill leaves what
    one before the transaction would, and otherwise 1.
    """

    def __init__(self, aim):
        self.ranks, self.began, self._aim, self._acted = [], None, aim, False
        connect = sqlite3.connect

        def traced(*args, **options):
            connection = connect(*args, **options)
            connection.set_trace_callback(self._tracer())
            return connection

        sqlite3.connect = traced
        sys.addaudithook(self._event)

    def _tracer(self):
        inside = False

        def trace(text):
            nonlocal inside
            if not (text := text.lstrip()).startswith(("SELECT", "PRAGMA", "--")):
                self._step(2 if inside else 1)
            inside = text.startswith("BEGIN") or (inside and text not in ("COMMIT", "ROLLBACK"))

        return trace

    def _event(self, name, values):
        if name in _OUTWARD or (name == "open" and values[2] & os.O_CREAT):
            self._step(1)
            self._acted = name == "open" and str(values[0]).endswith("effects")

    def _step(self, rank):
        if self.began is None:
            self.began = time.monotonic()
            if self._aim.seconds is not None:
                threading.Timer(self._aim.seconds, _die).start()
        if len(self.ranks) == self._aim.step:
            _die()
        self.ranks.append(0 if self._acted else rank)
        self._acted = False


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _victim(folder, aim, report, work, arguments):
    os.environ["AGENTDESK_HOME"] = str(folder / "home")
    os.chdir(folder / "work")
    with (folder / "output").open("a") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    fuse = _Fuse(aim)
    work(*arguments)
    report.send((fuse.ranks, time.monotonic() - fuse.began))
    os._exit(0)


def attempt(folder, aim, work, *arguments):
    """None if it was killed. Otherwise, the rank of each step, and the seconds that they took."""
    heard, report = _forks.Pipe(duplex=False)
    process = _forks.Process(target=_victim, args=(folder, aim, report, work, arguments))
    with heard, report:
        process.start()
        process.join(120)
        status = process.exitcode
        process.kill()
        assert status in (0, -signal.SIGKILL), (folder / "output").read_text()
        return None if status else heard.recv()


def command(*args):
    assert not main(args, standalone_mode=False)


def until_breakpoint(*args):
    assert main(args, standalone_mode=False) in (0, 3)


def migrate(scripts):
    schema.MIGRATIONS = scripts
    command("sessions", "list")


def send_in_a_burst(session_id, texts):
    """As the app does: all but the first wait in the queue. Each is noted once it is accepted."""

    async def send():
        runner = SessionRunner(Desk.user(), lambda *_: None)
        session = runner.desk.session(session_id)
        for text in texts:
            await runner.send(session, SessionMessage(text=text))
            with Path("accepted").open("a") as accepted:
                accepted.write(f"{text}\n")
        while runner.is_running(session_id):
            await asyncio.sleep(0.005)

    asyncio.run(send())
