"""A connection to one server, from its start to its end. Importing this loads the SDK."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from mcp import Client, types
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from agentdesk import ToolContext, ToolError, one_line
from agentdesk_tools.mcp import transports
from agentdesk_tools.mcp.log import ServerLog
from agentdesk_tools.mcp.questions import Asker
from agentdesk_tools.mcp.settings import ServerSettings

MAX_PAGES = 1000
RELISTEN_SECONDS = 10
CHECK_SECONDS = 2
"""How long a server has to show that it is not stuck, after a call has run out of time."""
STOPPED_CHECK_SECONDS = 10
"""The same after the user has stopped a call, on which the server may fairly still be working."""
_MOST_TIMEOUTS = 2
_CLIENT = types.Implementation(name="agentdesk", version=version("agentdesk-tui"))

# With no handler, logging prints the SDK's complaints about a server over the screen.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class SessionLostError(ToolError):
    """The server has forgotten us and ran nothing, so the call may be sent again."""


class Connection:
    """One task holds the SDK's client, whose scopes must be left by the task that entered them."""

    _client: Client
    _legacy: bool

    def __init__(
        self, name: str, settings: ServerSettings, environment: dict[str, str], log: ServerLog
    ) -> None:
        self.settings = settings
        self._name = name
        self._log = log
        self._tools: Sequence[types.Tool] = ()
        self._stale = True
        self._listing = asyncio.Lock()
        self._turn = asyncio.Lock()
        self._askers: list[Asker] = []
        self._doubted = False
        """A call was given up on, and the server has not answered since."""
        self._timeouts = 0
        self._check: asyncio.Task[None] | None = None
        self._status = 200
        self._cause = ""
        self._ready: asyncio.Future[None] = asyncio.Future()
        self._over = asyncio.Event()
        self._task = asyncio.create_task(self._run(environment))

    @property
    def alive(self) -> bool:
        return self._ready.done() and not self._over.is_set()

    async def usable(self) -> bool:
        """Whether it is alive and not stuck. Finding out may take a few seconds."""
        self._begin_check(STOPPED_CHECK_SECONDS)
        if self._check and not self._check.done():
            await asyncio.wait([self._check])
        return self.alive

    async def started(self) -> None:
        limit = self.settings.start_timeout
        either = [self._ready, self._task]
        if not (await asyncio.wait(either, timeout=limit, return_when="FIRST_COMPLETED"))[0]:
            await self.aclose()
            self._cause = f"No answer in {limit:g} s. If it needs longer, raise its start_timeout."
        if not self._ready.done():
            raise self._failure("did not start", self._cause)

    async def aclose(self) -> None:
        if not (self._ready.done() or self._task.cancelling()):
            self._task.cancel()
        self._over.set()
        if not self._task.done():
            await asyncio.wait([self._task])

    async def tools(self) -> Sequence[types.Tool]:
        """The same object until the server says that the list has changed."""
        async with self._listing:
            if self._stale:
                try:
                    async with asyncio.timeout(self.settings.start_timeout):
                        await self._list()
                except Exception as error:  # noqa: BLE001 (whatever a server makes the SDK raise)
                    await self.aclose()
                    raise self._failure("did not list its tools", self._explain(error)) from None
        return self._tools

    async def call(
        self, name: str, arguments: dict[str, Any], context: ToolContext
    ) -> types.CallToolResult:
        # Before the modern protocol, nothing on stdio says which call a question belongs to.
        in_turn = bool(self.settings.command) and self._legacy
        if in_turn and self._turn.locked():
            context.progress(None, f"Waiting for another call to {self._name}")
        async with self._turn if in_turn else nullcontext():
            if not self.alive:
                raise SessionLostError(f"The MCP server {self._name} has stopped.")
            asker = Asker(self._name, context)
            request = asyncio.create_task(self._request(name, arguments, context, asker))
            self._askers.append(asker)
            try:
                either: list[asyncio.Future[Any]] = [request, asker.failed]
                await asyncio.wait(either, return_when="FIRST_COMPLETED")
                if asker.failed.done():
                    asker.failed.result().result()
                self._doubted, self._timeouts = False, 0
                return request.result()
            except asyncio.CancelledError as stop:
                self._doubted = True
                self._timeouts += stop.args == ("timeout",)
                raise
            finally:
                self._askers.remove(asker)
                if self._timeouts:
                    self._begin_check(CHECK_SECONDS)
                # Cancelling the request is what tells the server.
                tasks = [request, *asker.open]
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

    def _begin_check(self, seconds: float) -> None:
        """Not while another call runs, since that may be what keeps the server from answering."""
        if self._doubted and self.alive and not self._askers:
            self._doubted = False
            self._check = asyncio.create_task(self._end_if_stuck(seconds))

    async def _end_if_stuck(self, seconds: float) -> None:
        """Stuck is one that answers nothing, or whose calls keep running out of time."""
        if self._timeouts < _MOST_TIMEOUTS:
            # The modern protocol has no ping. An error is an answer too.
            asking = asyncio.create_task(self._client.list_tools())
            asking.add_done_callback(lambda task: task.cancelled() or task.exception())
            if (await asyncio.wait([asking], timeout=seconds))[0]:
                return
            asking.cancel()
        self._over.set()

    async def _request(
        self, name: str, arguments: dict[str, Any], context: ToolContext, asker: Asker
    ) -> types.CallToolResult:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            context.progress(min(max(progress / total, 0), 1) if total else None, message or "")

        Asker.current.set(asker)
        try:
            return await self._client.call_tool(name, arguments, progress_callback=report)
        except SessionNotFoundError:
            self._over.set()
            raise SessionLostError(f"The MCP server {self._name} ended the session.") from None
        except ConnectionClosedError:
            await self.aclose()
            hint = "The call may or may not have taken effect. The next one connects again."
            raise self._failure("stopped during the call", f"{self._cause} {hint}") from None
        except Exception as error:  # noqa: BLE001 (whatever a server makes the SDK raise)
            raise self._failure("failed the call", self._explain(error)) from None

    async def _run(self, environment: dict[str, str]) -> None:
        try:
            await self._hold(environment, "auto")
            if self.settings.command and not (self._ready.done() or self._task.cancelling()):
                # Some older servers exit at the probe for the modern protocol.
                self._over.clear()
                self._log.forget_tail()
                await self._hold(environment, "legacy")
        finally:
            self._over.set()

    async def _hold(self, environment: dict[str, str], mode: str) -> None:
        if self.settings.url:
            transport = transports.http(self.settings.url, self.settings.headers, self._answered)
        else:
            transport = transports.process(self.settings, environment, self._log, self._over.set)
        try:
            self._client = Client(
                transport,
                mode=mode,
                client_info=_CLIENT,
                message_handler=self._notified,
                elicitation_callback=self._elicit,
                elicitation_capabilities=types.ElicitationCapability(
                    form=types.FormElicitationCapability()
                ),
                # A result that strays from its schema is still worth showing to the model.
                validate_tool_results=False,
                cache=None,
            )
            async with self._client, asyncio.TaskGroup() as group:
                self._legacy = self._client.protocol_version not in MODERN_PROTOCOL_VERSIONS
                listening = asyncio.Event()
                listener = group.create_task(self._listen(listening))
                await listening.wait()
                await self._list()
                self._ready.set_result(None)
                await self._over.wait()
                listener.cancel()
        except Exception as error:  # noqa: BLE001 (whatever a server makes the SDK raise)
            self._cause = self._explain(error)

    async def _list(self) -> None:
        self._stale = False  # First, so that a change in the meantime is not lost.
        if not self._client.server_capabilities.tools:
            return
        tools: list[types.Tool] = []
        cursor = None
        try:
            for _ in range(MAX_PAGES):
                page = await self._client.list_tools(cursor=cursor)
                tools += page.tools
                # An empty cursor is a cursor, though some older servers mean the end by it.
                if (cursor := page.next_cursor) is None or (self._legacy and not cursor):
                    self._tools = tools
                    return
        except asyncio.CancelledError:
            self._stale = True
            raise
        raise ToolError(f"Its list of tools has more than {MAX_PAGES} pages.")

    async def _listen(self, listening: asyncio.Event) -> None:
        """A modern server tells of changes only to those who subscribe."""
        offer = self._client.server_capabilities.tools
        while not self._legacy and offer and offer.list_changed:
            with suppress(MCPError, SubscriptionLost):
                async with self._client.listen(tools_list_changed=True) as changes:
                    self._stale = True
                    listening.set()
                    async for _ in changes:
                        self._stale = True
                self._stale = True
            listening.set()
            await asyncio.sleep(RELISTEN_SECONDS)
        listening.set()

    async def _notified(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._stale = True

    async def _elicit(
        self, context: object, params: types.ElicitRequestParams
    ) -> types.ElicitResult | types.ErrorData:
        asker = Asker.current.get(self._askers[0] if len(self._askers) == 1 else None)
        if asker and asker in self._askers and isinstance(params, types.ElicitRequestFormParams):
            return await asker.ask(params)
        message = "A question must belong to one running tool call."
        return types.ErrorData(code=types.INVALID_REQUEST, message=message)

    def _answered(self, status: int) -> None:
        self._status = status

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return f"It answered HTTP {self._status}. Check the key in its headers."
        text = one_line(self._log.redacted(str(error)), 2000).rstrip(".") or type(error).__name__
        return f"{text} (HTTP {self._status})." if self._status >= 400 else f"{text}."

    def _failure(self, what: str, cause: str) -> ToolError:
        message = f"The MCP server {self._name} {what}. {cause.strip()}".strip()
        return ToolError(message, self._log.tail())
