"""Runs parsers in worker processes, and holds them to limits on memory, time and text."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from agentdesk.domain.errors import AgentdeskError, IngestError
from agentdesk.domain.ingest import IngestSource, too_large
from agentdesk.system.processes import DETACHED
from agentdesk.system.worker import Limits, Order, each_pickle

Result = TypeVar("Result")
_CHECK_SECONDS = 0.05
_QUICK_SECONDS = 0.2
"""Work that ends sooner is not measured."""
_KEPT_BYTES = 200 * 2**20
"""A worker that has grown beyond this is not used again."""
_SLOWEST = 10
"""Work that gets less than a tenth of a processor, or only waits, still runs out of time."""
_AT_ONCE = 4 if (os.cpu_count() or 1) > 4 else 2
_places = threading.Semaphore(_AT_ONCE)
_idle: list["_Worker"] = []


def in_worker(read: Callable[[IngestSource], Result], source: IngestSource) -> Result:
    """Call `read` in another process, and raise `IngestError` if it crashes or passes a limit.

    `read` and its result are pickled. It blocks, and ends the work if `source.progress` raises.
    """
    while not _places.acquire(timeout=_CHECK_SECONDS):
        source.progress(0)
    try:
        outcome = _run(read, source)
    finally:
        _places.release()
    if isinstance(outcome, AgentdeskError):
        raise outcome
    result: Result = outcome[0]
    return result


def _run(read: Callable[[IngestSource], object], source: IngestSource) -> Any:
    limits = Limits.for_size(source.path.stat().st_size)
    order = pickle.dumps(read), source.path.absolute(), source.file_name, limits
    worker = _free_worker()
    try:
        outcome = worker.carry_out(order, source, limits)
    except BaseException:
        worker.end()
        raise
    if worker.peak < _KEPT_BYTES:
        _idle.append(worker)
    else:
        worker.end()
    return outcome


def _free_worker() -> "_Worker":
    with suppress(IndexError):
        while (worker := _idle.pop()).process.poll() is not None:
            worker.end()
        return worker
    return _Worker()


class _Worker:
    """One process, which is kept for the next file with its libraries loaded."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from agentdesk.system.worker import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=DETACHED,
        )
        self.peak = 0
        self._news: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def carry_out(self, order: Order, source: IngestSource, limits: Limits) -> Any:
        assert self.process.stdin
        with suppress(OSError):  # It has died, which its news will say.
            pickle.dump(order, self.process.stdin)
            self.process.stdin.flush()
        done, checks, used_before = 0.0, 0, None
        due = time.monotonic() + _QUICK_SECONDS
        while True:
            with suppress(Empty):
                if (news := self._news.get(timeout=_CHECK_SECONDS)) is None:
                    raise IngestError(
                        f"Reading {source.file_name} ended in a crash.",
                        "It may be damaged, or too large.",
                    )
                if not isinstance(news, float):
                    return news
                done = news
            source.progress(done)
            if time.monotonic() < due:
                continue
            # Checks are counted, as the clock runs on while this process is suspended.
            due, checks = time.monotonic() + _CHECK_SECONDS, checks + 1
            used = self._measure()
            used_before = used if used_before is None else used_before
            if self.peak > limits.memory:
                excess = f"{limits.memory // 2**20:,} MB of memory"
                raise too_large(source, f"reading it takes over {excess}")
            if max(used - used_before, checks * _CHECK_SECONDS / _SLOWEST) > limits.seconds:
                raise too_large(source, f"reading it takes over {limits.seconds:.0f} seconds")

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()

    def _measure(self) -> float:
        """Note its memory, and give the processor time that it has used."""
        import psutil

        with suppress(psutil.Error):
            # On Windows, a virtual environment's Python only starts the real one.
            process = psutil.Process(self.process.pid)
            process = [process, *(process.children() if sys.platform == "win32" else ())][-1]
            self.peak = max(self.peak, process.memory_info().rss)
            return sum(process.cpu_times()[:2])
        return 0

    def _listen(self) -> None:
        assert self.process.stdout
        try:
            each_pickle(self.process.stdout, self._news.put)
        finally:
            self._news.put(None)


@atexit.register
def _end_idle() -> None:
    while _idle:
        _idle.pop().end()


def _forget() -> None:
    """A forked child must not talk to its parent's workers."""
    global _places
    _places = threading.Semaphore(_AT_ONCE)
    _idle.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
