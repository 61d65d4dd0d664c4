"""Event loops for other people's plugins, so that one which blocks holds up only itself."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from agentdesk.system.threads import on_this_loop, ordinary, started

Result = TypeVar("Result")
ANSWER_SECONDS = 0.3
"""A loop that takes longer to answer is blocked, and is not waited for."""
CLEAN_UP_SECONDS = 3
_home: ContextVar[asyncio.AbstractEventLoop] = ContextVar("agentdesk.home_loop")
_loops: dict[str, "PluginLoop"] = {}
"""For the whole process, like the plugins' modules and the connections that those may hold."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loops.clear)


def loop_of(plugin: str) -> "PluginLoop":
    """Always the same one, unless that is still blocked by work that has been given up on."""
    if plugin not in _loops or _loops[plugin].is_stuck:
        _loops[plugin] = PluginLoop(plugin)
    return _loops[plugin]


async def on_engine_loop(work: Coroutine[Any, Any, Result]) -> Result:
    """Do the engine's work on the engine's loop, though a plugin awaits it on its own."""
    here = asyncio.get_running_loop()
    if (home := _home.get(here)) is here:
        return await work
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, home))


class PluginLoop:
    """The event loop of one third-party plugin.

    It runs in a daemon thread, which cannot be stopped but does not hold up the exit.
    """

    def __init__(self, name: str) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(_Daemons())
        self._tasks: set[asyncio.Task[None]] = set()
        self._unanswered: Future[None] | None = None
        threading.Thread(target=self._serve, name=f"plugin {name}", daemon=True).start()

    @property
    def is_stuck(self) -> bool:
        return bool(self._unanswered and not self._unanswered.done())

    async def run(self, work: Callable[[], Awaitable[Result]]) -> Result:
        """It raises only `Exception`s. Cancelling is passed on, and keeps work from beginning."""
        withdrawn = threading.Event()
        outcome, cancel = self._begin(work, withdrawn)
        try:
            await asyncio.wait([outcome])
        except asyncio.CancelledError:
            withdrawn.set()
            free = self._probe()
            self._loop.call_soon_threadsafe(cancel)
            await self._linger(outcome, free)
            raise
        return outcome.result()

    async def close(self, work: Callable[[], Awaitable[None]]) -> None:
        """Clean-up, which is waited for only briefly. A failure is logged."""
        free = self._probe()
        outcome, _ = self._begin(work, threading.Event())
        await self._linger(outcome, free)
        if outcome.done() and (error := outcome.exception()):
            logging.getLogger("agentdesk").error("A plugin failed to close: %s", type(error))

    def _begin(
        self, work: Callable[[], Awaitable[Result]], withdrawn: threading.Event
    ) -> tuple[asyncio.Future[Result], Callable[[], object]]:
        """The outcome, and what cancels the work when it is called on the plugin's loop."""
        home = asyncio.get_running_loop()
        outcome: asyncio.Future[Result] = home.create_future()
        outcome.add_done_callback(asyncio.Future.exception)  # Nobody may be left to look.
        succeed, fail = on_this_loop(outcome.set_result), on_this_loop(outcome.set_exception)
        task: asyncio.Task[None] | None = None

        async def attempt() -> None:
            _home.set(home)
            try:
                if withdrawn.is_set():
                    raise asyncio.CancelledError
                succeed(await work())
            except BaseException as error:  # noqa: BLE001
                fail(ordinary(error))

        def begin() -> None:
            nonlocal task
            self._tasks.add(task := self._loop.create_task(attempt()))
            task.add_done_callback(self._tasks.discard)

        self._loop.call_soon_threadsafe(begin)
        # A step later, because a task that is cancelled before its first would report nothing.
        return outcome, lambda: task and self._loop.call_soon(task.cancel)

    def _probe(self) -> Future[None]:
        """It is done once the loop has got this far."""
        sign: Future[None] = Future()
        self._loop.call_soon_threadsafe(sign.set_result, None)
        return sign

    async def _linger(self, outcome: asyncio.Future[Any], free: Future[None]) -> None:
        """Wait a short time for clean-up, which may block, if the loop was `free` to begin it."""
        deadline = time.monotonic() + CLEAN_UP_SECONDS
        while not outcome.done() and time.monotonic() < deadline:
            if self.is_stuck and not free.done():
                return
            sign = self._probe()
            if not (await asyncio.wait([outcome], timeout=ANSWER_SECONDS))[0]:
                self._unanswered = sign

    def _serve(self) -> None:
        asyncio.set_event_loop(self._loop)
        while True:
            # A task or a callback that raises one of these ends the run.
            with suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_forever()


class _Daemons(ThreadPoolExecutor):
    """For `asyncio.to_thread`, whose usual threads are waited for at exit."""

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        return started(partial(fn, *args, **kwargs))
