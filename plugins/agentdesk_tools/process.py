"""A process that a tool starts, together with all that it starts in turn."""

import asyncio
import codecs
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from agentdesk import ToolContext, ToolError, as_shown

if TYPE_CHECKING:
    import psutil

Result = TypeVar("Result")

OUTPUT_LIMIT = 64_000_000
"""Characters that one call may print."""

# Leaves a watcher in the group, then becomes the program. The watcher reads a pipe that only we
# can write to, so it wakes when we die, however that happens. $1 is a folder to remove, or empty.
_WATCHED = """
exec 3<&0 </dev/null
( (trap '' INT TERM HUP; read -r _ <&3; [ -z "$1" ] || rm -rf -- "$1"; kill -KILL 0) & ) \
    >/dev/null 2>&1
shift
exec "$@" 3<&-
"""


class Output:
    """What one call prints: shown to the user as it comes, and kept for the result."""

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._parts: list[str] = []
        self._room = OUTPUT_LIMIT

    def add(self, text: str) -> None:
        """Raises `ToolError` once the limit is passed."""
        if kept := text[: self._room]:
            self._parts.append(kept)
            self._room -= len(kept)
            self._context.output(kept)
        if len(kept) < len(text):
            raise ToolError(
                f"Stopped after printing {OUTPUT_LIMIT:,} characters.",
                "Print less, or write the output to a file.",
            )

    def add_line(self, text: str) -> None:
        fresh = not self._parts or self._parts[-1].endswith("\n")
        self.add(f"{text}\n" if fresh else f"\n{text}\n")

    def __str__(self) -> str:
        """Without colours, and with only the last state of a progress bar."""
        return as_shown("".join(self._parts))


class ProcessGroup:
    """A program in a session of its own, with no input, that does not outlive this process.

    `on_output` gets stdout and stderr in a thread. If it raises, the group is killed and
    `drained` holds the error. `scratch` is removed if this process dies first.
    """

    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        environment: dict[str, str],
        on_output: Callable[[str], None],
        scratch: Path | None = None,
    ) -> None:
        watched = sys.platform != "win32"
        if watched:
            command = ["/bin/sh", "-c", _WATCHED, "sh", str(scratch or ""), *command]
        try:
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE if watched else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise ToolError(f"Cannot start a process in {folder}: {error.strerror}.") from error
        self._killing = threading.Lock()
        self.exited = in_own_thread(self._process.wait)
        self.drained = in_own_thread(lambda: self._read(on_output))

    async def stop(self) -> None:
        """Give the group a second to tidy up, then kill it."""
        try:
            self._end(gently=True)
            await settles(self.exited, 1)
        finally:
            self.kill()

    async def end_background(self, seconds: float) -> bool:
        """Give what the program left running that long, then kill it. True if there was any."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while await asyncio.to_thread(self._background):
                    await asyncio.sleep(0.02)
                return False
        import psutil

        left = await asyncio.to_thread(self._background)
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        return bool(left)

    def _background(self) -> list["psutil.Process"]:
        """The live processes of the session, in whatever group, apart from the watcher."""
        if sys.platform == "win32":
            return []
        import psutil

        found = []
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if os.getsid(pid) == self._process.pid:
                    process = psutil.Process(pid)
                    if _WATCHED not in process.cmdline() and process.status() != "zombie":
                        found.append(process)
        return found

    def kill(self) -> None:
        # Never released: once the group is gone, its number may become someone else's.
        if self._killing.acquire(blocking=False):
            self._end(gently=False)
            if self._process.stdin:
                self._process.stdin.close()

    def _end(self, gently: bool) -> None:
        if gently and self._killing.locked():
            return
        if not self.exited.done():
            self._end_descendants(gently)
        if sys.platform == "win32":
            self._process.kill()
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGTERM if gently else signal.SIGKILL)

    def _end_descendants(self, gently: bool) -> None:
        """Programs such as `timeout` move to a group of their own."""
        import psutil

        with suppress(psutil.Error):
            for child in psutil.Process(self._process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    child.terminate() if gently else child.kill()

    def _read(self, on_output: Callable[[str], None]) -> None:
        assert self._process.stdout
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with self._process.stdout as pipe:
            try:
                while data := pipe.read(1 << 16):
                    on_output(decoder.decode(data))
                on_output(decoder.decode(b"", final=True))
            except BaseException:
                self.kill()
                raise


async def settles(future: Future[Result], seconds: float) -> bool:
    """Whether the future is done within that time."""
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.wrap_future(future), seconds)
    return future.done()


def in_own_thread(work: Callable[[], Result]) -> Future[Result]:
    """A long wait would starve the event loop's small pool, and hold up the exit."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:  # noqa: BLE001 - the future's reader gets it
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
