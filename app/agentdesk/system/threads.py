"""Blocking work, off the event loop."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

Result = TypeVar("Result")
_Mailbox = SimpleQueue[Callable[[], None]]
_IDLE_SECONDS = 0.5
_idle: list[_Mailbox] = []
"""The threads that wait for more work. Starting one costs more than most work does."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


async def in_thread(work: Callable[..., Result], *arguments: object) -> Result:
    """Like `asyncio.to_thread`, but work that hangs holds up neither other work nor the exit."""
    context = contextvars.copy_context()
    return await asyncio.wrap_future(started(lambda: context.run(work, *arguments)))


def started(work: Callable[[], Result]) -> Future[Result]:
    """The work, under way in a daemon thread."""
    future: Future[Result] = Future()

    def run() -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            future.set_result(work())
        except BaseException as error:  # noqa: BLE001
            future.set_exception(ordinary(error))

    try:
        mailbox = _idle.pop()
    except IndexError:
        mailbox = SimpleQueue()
        threading.Thread(target=_serve, args=(mailbox,), daemon=True).start()
    mailbox.put(run)
    return future


def ordinary(error: BaseException) -> Exception:
    """The error as one that fails whoever awaits it, and ends neither a task nor the process."""
    if isinstance(error, Exception) and not isinstance(error, StopIteration):
        return error
    return RuntimeError(repr(error)).with_traceback(error.__traceback__)


def _serve(mailbox: _Mailbox) -> None:
    """Whoever takes the mailbox off the idle list either gives it work or is its thread, ending."""
    while True:
        try:
            mailbox.get(timeout=_IDLE_SECONDS)()
        except Empty:
            with suppress(ValueError):
                return _idle.remove(mailbox)
        else:
            _idle.append(mailbox)


def on_this_loop(callback: Callable[..., object]) -> Callable[..., None]:
    """The callback, for any thread to call. It runs here, a moment later and in order."""
    loop = asyncio.get_running_loop()

    def post(*arguments: object) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(callback, *arguments)

    return post
