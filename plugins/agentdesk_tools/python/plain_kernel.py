"""The kernel of any other Python. It needs nothing installed there: see `guest/plain.py`."""

import asyncio
import json
import os
from collections import deque
from contextlib import closing, suppress

from agentdesk import ToolContext
from agentdesk_tools.python.environment import Environment
from agentdesk_tools.python.kernel import (
    GUEST,
    POLL_SECONDS,
    Kernel,
    KernelDiedError,
    Listener,
    Message,
)
from agentdesk_tools.sandbox import Sandbox

_MESSAGE_LIMIT = 1 << 28
_VARIABLES = {
    "PYTHONDONTWRITEBYTECODE": "1",  # The environment is not ours to write in.
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    "PYTHONUNBUFFERED": "1",
}


class PlainKernel(Kernel):
    def __init__(self, context: ToolContext, environment: Environment, sandbox: Sandbox) -> None:
        super().__init__(context, environment, sandbox)
        self._loop = asyncio.get_running_loop()
        self._marker = f"\0{os.urandom(8).hex()}"
        self._printed: deque[str | None] = deque()
        """Text, and None for each marker."""
        self._held = ""
        """What may be the start of a marker."""
        self._news = asyncio.Event()
        self._streams: asyncio.Future[tuple[asyncio.StreamReader, asyncio.StreamWriter]]
        self._streams = self._loop.create_future()
        self._busy = False
        """A cell is running. What is printed at other times belongs to no call."""

    async def execute(self, code: str, listen: Listener) -> None:
        self._busy = True
        await super().execute(code, listen)

    async def _follow(self, listen: Listener) -> None:
        await super()._follow(listen)
        self._busy = False

    def close(self) -> None:
        super().close()
        if self._streams.done():
            self._streams.result()[1].close()

    async def _start(self, context: ToolContext) -> None:
        address = str(self._folder / "socket")
        # The workspace, which -c puts first on the module path, must not shadow the kernel's own.
        code = (
            f"import sys; sys.path[:] = [{str(self._folder)!r}] + [p for p in sys.path if p];"
            f"from {GUEST}.plain import serve; serve({address!r}, {self._marker!r})"
        )
        server = await asyncio.start_unix_server(
            lambda *streams: self._streams.set_result(streams), address, limit=_MESSAGE_LIMIT
        )
        with closing(server):
            await self._launch(context, ["-c", code], _VARIABLES)
            await self._follow(lambda kind, content: None)

    def _send_code(self, code: str | None) -> None:
        self._streams.result()[1].write(json.dumps(code).encode() + b"\n")

    def _send_interrupt(self) -> None:
        self._send_code(None)

    async def _receive(self) -> Message | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                while not self._printed:
                    self._news.clear()
                    await self._news.wait()
                if self._printed[0] is None:
                    return await self._read_message()
                texts = []
                while self._printed and self._printed[0] is not None:
                    texts.append(self._printed.popleft() or "")
                return "stream", {"text": "".join(texts)}
        return None

    async def _read_message(self) -> Message:
        reader, _ = await asyncio.shield(self._streams)
        try:
            kind, content = json.loads(await reader.readline())
        except (ValueError, OSError) as error:
            self.close()
            raise KernelDiedError("Python's answer was cut off, or too large.") from error
        self._printed.popleft()
        return kind, content

    def _hear(self, text: str) -> None:
        text, self._held = self._held + text, ""
        if (start := text.rfind("\0")) >= 0 and self._marker[:-1].startswith(text[start:]):
            text, self._held = text[:start], text[start:]
        for place, piece in enumerate(text.split(self._marker)):
            if place:
                self._printed.append(None)
            if piece:
                (self._printed.append if self._busy else super()._hear)(piece)
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._news.set)
