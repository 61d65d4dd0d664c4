"""A kernel: a Python in a process of its own, which keeps its variables from cell to cell."""

import asyncio
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentdesk import ToolContext, ToolError
from agentdesk_tools.process import ProcessGroup, settles
from agentdesk_tools.python.environment import Environment
from agentdesk_tools.sandbox import Sandbox

INTERRUPT_SECONDS = 3.0
POLL_SECONDS = 0.1
GUEST = "_agentdesk"
"""The name under which a kernel imports the folder `guest`."""
_START_SECONDS = 60

Message = tuple[str, dict[str, Any]]
"""A type and a content, as in Jupyter's protocol."""
Listener = Callable[[str, dict[str, Any]], None]
"""Takes each message that a cell sends."""


class KernelDiedError(ToolError):
    """The kernel's process has ended, or never answered."""


class Kernel(ABC):
    """The process and its life. A subclass starts it and carries its messages."""

    def __init__(self, context: ToolContext, environment: Environment, sandbox: Sandbox) -> None:
        self.setting = (context.workspace, context.agent.sandbox)
        self.environment = environment
        self.cells = 0
        self.closed = False
        self._sandbox = sandbox
        self._folder = Path(tempfile.mkdtemp(prefix="agentdesk-")).resolve()
        self._group: ProcessGroup | None = None
        self._last_words = ""

    @property
    def alive(self) -> bool:
        return self._group is not None and not self._group.exited.done()

    async def start(self, context: ToolContext) -> None:
        try:
            async with asyncio.timeout(_START_SECONDS):
                await self._start(context)
        except BaseException as error:
            self.close()
            if isinstance(error, TimeoutError):
                why = f"Python did not start within {_START_SECONDS} seconds."
                raise KernelDiedError(why) from None
            raise

    async def execute(self, code: str, listen: Listener) -> None:
        self.cells += 1
        self._last_words = ""
        self._send_code(code)
        await self._follow(listen)

    async def interrupt(self) -> bool:
        """Stop the running cell. False if the kernel would not stop."""
        with suppress(KernelDiedError):
            # A kernel ignores an interrupt that comes before the cell has begun.
            for _ in range(3):
                self._send_interrupt()
                if await self._finishes(INTERRUPT_SECONDS / 3):
                    return True
        return False

    def close(self) -> None:
        self.closed = True
        if self._group:
            self._group.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    @abstractmethod
    async def _start(self, context: ToolContext) -> None:
        """Call `_launch`, and return once the kernel answers."""

    @abstractmethod
    def _send_code(self, code: str) -> None: ...

    @abstractmethod
    def _send_interrupt(self) -> None: ...

    @abstractmethod
    async def _receive(self) -> Message | None:
        """The next message of the latest request. None if none came within `POLL_SECONDS`."""

    async def _launch(
        self,
        context: ToolContext,
        arguments: Sequence[str],
        variables: dict[str, str],
        readable: Sequence[Path] = (),
    ) -> None:
        def prepare() -> list[str]:
            compiled = shutil.ignore_patterns("__pycache__")
            shutil.copytree(
                Path(__file__).with_name("guest"), self._folder / GUEST, ignore=compiled
            )
            shown = [*self.environment.readable(context.workspace), *readable]
            command = [str(self.environment.program), *arguments]
            return self._sandbox.confine(context, command, shown, [self._folder])

        command = await asyncio.to_thread(prepare)
        environment = context.environment() | variables
        environment.pop("JPY_PARENT_PID", None)
        self._group = ProcessGroup(
            command, context.workspace, environment, self._hear, scratch=self._folder
        )

    async def _finishes(self, seconds: float) -> bool:
        try:
            async with asyncio.timeout(seconds):
                await self._follow(lambda kind, content: None)
        except TimeoutError:
            return False
        return True

    async def _follow(self, listen: Listener) -> None:
        """Pass on the messages of the latest request until the kernel is idle again."""
        while True:
            if (message := await self._receive()) is None:
                await self._check_alive()
            elif message[1].get("execution_state") == "idle":
                return
            else:
                listen(*message)
            # A message that is ready is returned without a turn for other tasks.
            await asyncio.sleep(0)

    async def _check_alive(self) -> None:
        if self._group and not self.alive:
            await settles(self._group.drained, 0.2)
            status = self._group.exited.result()
            raise KernelDiedError(f"Python ended with status {status}.", self._last_words.strip())

    def _hear(self, text: str) -> None:
        """Takes what the process prints, in another thread."""
        self._last_words = (self._last_words + text)[-2000:]
