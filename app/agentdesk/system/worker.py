"""The process in which parsers run. It loads little, since a small file waits for its start.

Pickled orders come on its input. For each it writes fractions of progress, and then the outcome.
"""

import os
import pickle
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, NamedTuple

from agentdesk.domain.errors import AgentdeskError, IngestError
from agentdesk.domain.ingest import Document, IngestSource, too_large

_PROGRESS_STEP = 0.01


class Limits(NamedTuple):
    """What reading one file may take."""

    memory: int
    seconds: float
    """Of the processor, so that a busy machine refuses no more than an idle one."""
    characters: int

    @classmethod
    def for_size(cls, size: int) -> "Limits":
        return cls(
            memory=min(2**30 + 64 * size, 4 * 2**30),
            seconds=min(30 + 30 * size / 2**20, 600),
            characters=min(20_000_000 + 50 * size, 2**28),
        )


Order = tuple[bytes, Path, str, Limits]
"""The pickled function, and the file's path, name and limits."""


def each_pickle(stream: IO[bytes], take: Callable[[Any], object]) -> None:
    """Pass on the stream's values until it ends."""
    with stream:
        while True:
            try:
                take(pickle.load(stream))
            except (EOFError, OSError, pickle.UnpicklingError):
                return


def _restrain(limits: Limits) -> None:
    """The parent enforces the limits. These looser ones hold if it is stopped or has died."""
    if sys.platform == "linux":
        import resource
        import signal

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        if hard == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (3 * limits.memory, hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.setitimer(signal.ITIMER_PROF, limits.seconds + 10)


def _carry_out(order: Order, tell: Callable[[object], None]) -> tuple[object] | AgentdeskError:
    read, path, name, limits = order
    reported = -1.0

    def report(fraction: float) -> None:
        nonlocal reported
        if fraction >= reported + _PROGRESS_STEP:
            tell(reported := float(fraction))

    source = IngestSource(path, name, report)
    _restrain(limits)
    try:
        value = pickle.loads(read)(source)
    except AgentdeskError as error:
        return error
    except MemoryError:
        return too_large(source, "there is not enough memory to read it")
    except BaseException as error:  # noqa: BLE001 (a panic in native code is no Exception)
        return IngestError(f"Reading {name} failed: {error!r:.500}.", "It may be damaged.")
    if isinstance(value, Document) and _length(value) > limits.characters:
        return too_large(source, f"it yields over {limits.characters // 10**6} million characters")
    return (value,)


def _length(document: Document) -> int:
    sections = sum(len(each.text) + len(each.label) for each in document.sections)
    return sections + sum(map(len, document.notes))


def serve() -> None:
    """It ends as soon as its input does, even in the middle of an order."""
    incoming, news = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 0)
    os.dup2(2, 1)
    orders: SimpleQueue[Order] = SimpleQueue()

    def listen() -> None:
        each_pickle(incoming, orders.put)
        os._exit(0)

    def tell(value: object) -> None:
        pickle.dump(value, news)
        news.flush()

    threading.Thread(target=listen, daemon=True).start()
    try:
        while True:
            tell(_carry_out(orders.get(), tell))
    finally:
        os._exit(1)
