"""The two ways to a server: a process of our own, or streamable HTTP."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from agentdesk import ToolError, find_program, is_loopback
from agentdesk_tools.mcp.log import ServerLog
from agentdesk_tools.mcp.settings import ServerSettings

# The SDK's own limit, 1 MiB, is less than a screenshot.
MAX_EVENT_BYTES = 64_000_000


@asynccontextmanager
async def process(
    settings: ServerSettings, environment: dict[str, str], log: ServerLog, ended: Callable[[], None]
) -> AsyncIterator[Any]:
    """`ended` is called once the process has gone. Leaving waits for its last words."""
    if not Path(settings.cwd).is_dir():
        raise ToolError(f"There is no folder {settings.cwd}.")
    command = [os.path.expanduser(settings.command or ""), *settings.args]  # noqa: PTH111
    if sys.platform == "win32":  # There the SDK puts the server in a job that ends with us.
        # Given a bare name, the SDK would try the working folder first.
        name = command[0] if Path(command[0]).name == command[0] else Path(settings.cwd, command[0])
        if not (program := find_program(str(name), os.get_exec_path(environment | settings.env))):
            raise ToolError(f"Cannot run {command[0]}: it was not found.")
        command[0] = program
    else:
        keeper = str(Path(__file__).with_name("keeper.py"))
        command = [sys.executable, "-I", "-S", keeper, str(os.getpid()), *command]
    parameters = StdioServerParameters(
        command=command[0], args=command[1:], env=environment | settings.env, cwd=settings.cwd
    )
    loop = asyncio.get_running_loop()
    source, sink = os.pipe()

    def drain() -> None:
        log.drain(source)
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(ended)

    reader = threading.Thread(target=drain, name="mcp-stderr", daemon=True)
    reader.start()
    try:
        with open(sink, "w") as stderr:  # noqa: PTH123
            async with stdio_client(parameters, stderr) as streams:
                stderr.close()
                yield streams
    finally:
        await asyncio.to_thread(reader.join, 1)


@asynccontextmanager
async def http(
    url: str, headers: dict[str, str], answered: Callable[[int], None]
) -> AsyncIterator[Any]:
    """`answered` is given the status of each POST, which the SDK leaves out of its errors."""

    async def observe(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            answered(response.status_code)

    for name, value in headers.items():
        # The HTTP library would quote the value in its complaint.
        if not (value.isascii() and value.isprintable() and value == value.strip()):
            raise ToolError(f"The header {name} holds characters that a header cannot.")
    client = await asyncio.to_thread(
        httpx2.AsyncClient,
        headers=headers,
        timeout=httpx2.Timeout(30, read=None),
        trust_env=not is_loopback(url),
        event_hooks={"response": [observe]},
    )
    transport = streamable_http_client(url, http_client=client, max_sse_event_size=MAX_EVENT_BYTES)
    async with client, transport as streams:
        yield streams
