"""The thread on which an interface with a screen runs the engine.

A write to the store can wait for another program's lock. It then holds up only this thread.
"""

import asyncio
import inspect
import threading
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, ParamSpec, TypeVar, overload

from agentdesk.engine.desk import Desk
from agentdesk.system.threads import ordinary

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_BATCH_SECONDS = 0.015
"""While news keeps coming, the screen takes it this often, not once for each token."""


class EngineThread:
    """An event loop for the engine, and the two ways between it and the screen's loop.

    Make it on the screen's loop, whose thread can from then on only read the desk's store.
    """

    def __init__(self, desk: Desk) -> None:
        self._database = desk.store.database
        self._database.only_read_here()
        self._screen = asyncio.get_running_loop()
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._closed: Future[None] = Future()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._awaited: set[asyncio.Future[Any]] = set()
        self._news: deque[Callable[[], object]] = deque()
        self._is_due = False
        """The screen is about to take the news, and need not be woken."""
        threading.Thread(target=self._serve, name="engine", daemon=True).start()

    @property
    def waits_for_store(self) -> bool:
        return self._database.is_waiting

    @overload
    async def run(
        self,
        work: Callable[Arguments, Awaitable[Result]],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result: ...

    @overload
    async def run(
        self, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result: ...

    async def run(self, work: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call a function there, after all that was asked for before, and await what it gives.

        Cancelling is passed on. Work that finishes all the same gives its result as usual.
        """
        outcome: asyncio.Future[Any] = self._screen.create_future()
        task: asyncio.Task[Any] | None = None

        async def attempt() -> Any:
            try:
                result = work(*args, **kwargs)
                return await result if inspect.isawaitable(result) else result
            except SystemExit as error:
                raise ordinary(error) from error

        def begin() -> None:
            nonlocal task
            self._tasks.add(task := self._loop.create_task(attempt()))
            task.add_done_callback(end)

        def end(ended: asyncio.Task[Any]) -> None:
            self._tasks.discard(ended)
            self._tell(partial(outcome.set_result, ended), at_once=True)

        self._loop.call_soon_threadsafe(begin)
        self._awaited.add(outcome)
        outcome.add_done_callback(self._awaited.discard)
        try:
            await asyncio.wait([outcome])
        except asyncio.CancelledError:
            self.post(lambda: task and task.cancel())
            await asyncio.wait([outcome])
        return outcome.result().result()

    def post(self, work: Callable[[], object]) -> None:
        """Have a function called there, in its turn, and do not wait for it."""
        with suppress(RuntimeError):  # The loop has closed.
            # Two steps, as in `run`, so that the two keep their order.
            self._loop.call_soon_threadsafe(self._loop.call_soon, work)

    def on_screen(self, listener: Callable[Arguments, object]) -> Callable[Arguments, None]:
        """The listener, for the engine to call. It runs on the screen's loop, in order."""
        return lambda *args, **kwargs: self._tell(partial(listener, *args, **kwargs))

    def hurry(self) -> None:
        """The user is leaving, so the engine gives up on a locked store after a moment."""
        self._database.hurry()

    async def aclose(self) -> None:
        """Cancel what still runs there, and end the thread."""
        self.post(self._closing.set)
        await asyncio.wrap_future(self._closed)
        self._take_news()
        for outcome in list(self._awaited):  # These came too late to begin.
            outcome.cancel()

    def _serve(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                asyncio.set_event_loop(self._loop)
                runner.run(self._closing.wait())
        finally:
            self._closed.set_result(None)

    def _tell(self, news: Callable[[], object], *, at_once: bool = False) -> None:
        self._news.append(news)
        with suppress(RuntimeError):  # The screen's loop has closed.
            if not self._is_due:
                self._is_due = True
                self._screen.call_soon_threadsafe(self._take_batch)
            elif at_once:
                self._screen.call_soon_threadsafe(self._take_news)

    def _take_batch(self) -> None:
        self._is_due = False  # First, so that nothing which comes meanwhile is left lying.
        if self._news:
            self._is_due = True
            self._screen.call_later(_BATCH_SECONDS, self._take_batch)
            self._take_news()

    def _take_news(self) -> None:
        for _ in range(len(self._news)):
            self._news.popleft()()
