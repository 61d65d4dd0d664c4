"""One MCP server as a toolbox. The SDK stays unloaded until the server is used."""

import asyncio
from collections.abc import Sequence
from contextvars import Context
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from agentdesk import (
    DefinitionError,
    SyncTool,
    Tool,
    Toolbox,
    ToolCall,
    ToolCallResult,
    ToolContext,
    ToolError,
    ToolSpec,
)
from agentdesk_tools.mcp.log import ServerLog
from agentdesk_tools.mcp.names import tool_name
from agentdesk_tools.mcp.settings import ServerEntry

if TYPE_CHECKING:
    from mcp import types

    from agentdesk_tools.mcp.connection import Connection


class ServerBox(Toolbox):
    def __init__(self, entry: ServerEntry, logs: Path) -> None:
        self.name = entry.name
        self.description = str(entry.table.get("description") or "An MCP server.")
        self._entry = entry
        self._logs = logs
        self._connection: Connection | None = None
        self._opening: asyncio.Task[Connection] | None = None
        self._listed: Sequence[types.Tool] = ()
        self._tools: Sequence[Tool] = ()

    async def tools(self) -> Sequence[Tool]:
        connection = await self.connect()
        listed = await connection.tools()
        if listed is not self._listed:
            timeout = connection.settings.tool_timeout
            tools = (ServerTool(self, each, timeout) for each in listed)
            self._listed = listed
            self._tools = tuple({tool.spec.name: tool for tool in tools}.values())
        return self._tools

    async def connect(self) -> "Connection":
        """Callers share one start, which goes on when they are cancelled."""
        if (connection := self._connection) and await connection.usable():
            return connection
        if self._connection and self._connection.alive:  # Another caller has restarted it.
            return self._connection
        if not self._opening or self._opening.done():
            # The connection outlives this call, and must not carry its context along.
            opening = self._open(ToolContext.current().environment())
            self._opening = asyncio.create_task(opening, context=Context())
            self._opening.add_done_callback(lambda task: task.cancelled() or task.exception())
        task = self._opening
        await asyncio.wait([task])
        if task.cancelled():
            raise ToolError(f"The MCP server {self.name} was stopped while it started.")
        return task.result()

    async def _open(self, environment: dict[str, str]) -> "Connection":
        if self._connection:
            await self._connection.aclose()
        try:
            settings, secrets = self._entry.resolve()
        except DefinitionError as error:
            raise ToolError(error.message, error.hint) from None
        await asyncio.to_thread(import_module, "agentdesk_tools.mcp.connection")
        from agentdesk_tools.mcp.connection import Connection

        log = ServerLog(self._logs / f"mcp-{self.name}.log", secrets)
        connection = self._connection = Connection(self.name, settings, environment, log)
        await connection.started()
        return connection

    async def aclose(self) -> None:
        if self._opening and self._opening.cancel():
            await asyncio.wait([self._opening])
        if self._connection:
            await self._connection.aclose()


class ServerTool(SyncTool):
    """Annotations such as `readOnlyHint` are only the server's word, so they change nothing."""

    def __init__(self, box: ServerBox, listed: "types.Tool", timeout: float | None) -> None:
        self._box = box
        self._remote_name = listed.name
        self._spec = ToolSpec(
            name=tool_name(box.name, listed.name),
            description=listed.description or listed.title or "",
            # Some model servers refuse an object schema that has no `properties`.
            input_schema={"type": "object", "properties": {}} | listed.input_schema,
            approval="ask",
            timeout=timeout,
        )

    @property
    def spec(self) -> ToolSpec:
        return self._spec

    async def call(self, tool_call: ToolCall) -> ToolCallResult:
        context = ToolContext.current()
        connection = await self._box.connect()
        from agentdesk_tools.mcp.connection import SessionLostError
        from agentdesk_tools.mcp.results import converted

        try:
            result = await connection.call(self._remote_name, tool_call.arguments, context)
        except SessionLostError:
            connection = await self._box.connect()
            result = await connection.call(self._remote_name, tool_call.arguments, context)
        return await asyncio.to_thread(converted, result, tool_call, context)
