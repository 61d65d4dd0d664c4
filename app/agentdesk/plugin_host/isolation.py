"""Wrappers that keep a third party's plugin from blocking or ending the engine.

A wrapper runs the plugin's coroutines on the plugin's own loop, and its failures are `Exception`s.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, cast

from agentdesk.domain.calls import CallReview, ToolCall, ToolCallResult
from agentdesk.domain.events import EndEvent, ProviderEvent
from agentdesk.domain.ingest import Document, Ingester, IngestSource
from agentdesk.domain.prompt import Prompt
from agentdesk.domain.providers import Endpoint, ModelInfo, Provider, ProviderContext, ProviderType
from agentdesk.domain.tools import AsyncTool, SyncTool, Tool, Toolbox
from agentdesk.domain.wire import Recorder, current_recorder
from agentdesk.plugin_host.event_loops import loop_of, on_engine_loop
from agentdesk.plugin_host.executors import SpecifiedTool, call_tool
from agentdesk.system.threads import on_this_loop, ordinary

_LEAD = 256
"""How many events a provider may be ahead of the engine."""


def isolate(plugin: str, descriptor: object) -> Any:
    """Wrap a third party's descriptor so that it runs on its own loop. Call this from a thread."""
    match descriptor:
        case ProviderType():
            return replace(descriptor, create=partial(_Provider, plugin, descriptor.create))
        case Ingester():
            return replace(descriptor, read=partial(_read, descriptor.read))
        case Toolbox():
            return _Toolbox(plugin, descriptor)
        case SyncTool():
            return _SyncTool(plugin, descriptor)
        case AsyncTool():
            is_job = type(descriptor).call is not AsyncTool.call
            return (_Job if is_job else _Answered)(plugin, descriptor)
    raise TypeError(f"{descriptor!r} is neither a SyncTool nor an AsyncTool")


def _read(read: Callable[[IngestSource], Document], source: IngestSource) -> Document:
    try:
        return read(source)
    except Exception:
        raise
    except BaseException as error:
        raise ordinary(error) from error


class _Tool(SpecifiedTool):
    def __init__(self, plugin: str, tool: SyncTool | AsyncTool) -> None:
        super().__init__(tool.spec)
        self._plugin = plugin
        self._tool = tool

    def review(self, tool_call: ToolCall) -> CallReview:
        return self._tool.review(tool_call)

    async def aclose(self) -> None:
        if type(self._tool).aclose is not Tool.aclose:
            await loop_of(self._plugin).close(self._tool.aclose)


class _Running(_Tool):
    async def call(self, tool_call: ToolCall) -> ToolCallResult:
        return await loop_of(self._plugin).run(partial(call_tool, self._tool, tool_call))


class _SyncTool(_Running, SyncTool):
    pass


class _Job(_Running, AsyncTool):
    pass


class _Answered(_Tool, AsyncTool):
    pass


class _Toolbox(Toolbox):
    def __init__(self, plugin: str, box: Toolbox) -> None:
        self.name, self.description = box.name, box.description
        self._plugin = plugin
        self._box = box

    async def tools(self) -> Sequence[Tool]:
        async def listed() -> list[Tool]:
            return [isolate(self._plugin, tool) for tool in await self._box.tools()]

        return await loop_of(self._plugin).run(listed)

    async def aclose(self) -> None:
        if type(self._box).aclose is not Toolbox.aclose:
            await loop_of(self._plugin).close(self._box.aclose)


class _Provider(Provider):
    def __init__(
        self, plugin: str, create: Callable[[ProviderContext], Provider], context: ProviderContext
    ) -> None:
        super().__init__(context)
        self._loop = loop_of(plugin)

        async def serve() -> Endpoint:
            return await context.serve_model()

        given = replace(
            context,
            report=on_this_loop(context.report),
            serve_model=lambda: on_engine_loop(serve()),
        )
        self._create = partial(create, given)
        self._made: Provider | None = None

    @property
    def _real(self) -> Provider:
        """Only for the plugin's loop."""
        self._made = self._made or self._create()
        return self._made

    async def connect(self) -> ModelInfo:
        return await self._loop.run(lambda: self._real.connect())

    async def list_models(self) -> list[str]:
        return await self._loop.run(lambda: self._real.list_models())

    async def count_tokens(self, text: str) -> int | None:
        return await self._loop.run(lambda: self._real.count_tokens(text))

    async def aclose(self) -> None:
        async def close() -> None:
            if self._made:
                await self._made.aclose()

        await self._loop.close(close)

    async def stream(self, prompt: Prompt) -> AsyncGenerator[ProviderEvent, None]:
        """One task reads the whole stream, since a time-out around it belongs to one task."""
        events: asyncio.Queue[ProviderEvent | None] = asyncio.Queue()
        put, recorder = on_this_loop(events.put_nowait), _relayed(current_recorder.get())

        async def read() -> EndEvent | None:
            current_recorder.set(recorder)
            count = 0
            async with aclosing(self._real.stream(prompt)) as stream:
                async for event in stream:
                    if isinstance(event, EndEvent):
                        return event
                    if not isinstance(event, ProviderEvent):
                        raise TypeError(f"it yielded {type(event).__name__}, not an event")
                    put(event)
                    if not (count := count + 1) % _LEAD:
                        await on_engine_loop(events.join())
            return None

        reading = asyncio.create_task(self._loop.run(read))
        reading.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
                events.task_done()
            if end := reading.result():
                yield end
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)


def _relayed(recorder: Recorder | None) -> Recorder | None:
    if recorder is None:
        return None
    relay = SimpleNamespace(
        request=on_this_loop(recorder.request), reply=on_this_loop(recorder.reply)
    )
    return cast(Recorder, relay)
