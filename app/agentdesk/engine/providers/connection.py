"""Making an agent's provider, and the connection to it for a turn, with bounded retries."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from agentdesk.domain.config import Config
from agentdesk.domain.errors import AgentdeskError, ProviderError
from agentdesk.domain.events import EndEvent, ReasoningDelta, ReplyEvent, StatusEvent, TextDelta
from agentdesk.domain.folders import Folders
from agentdesk.domain.limits import check_reply_length
from agentdesk.domain.prompt import Prompt
from agentdesk.domain.providers import Endpoint, ModelInfo, Provider, ProviderContext
from agentdesk.domain.specs import AgentSpec
from agentdesk.domain.text import without_key
from agentdesk.engine.providers.recording import expect_request
from agentdesk.engine.security.api_keys import find_key
from agentdesk.engine.security.redaction import Redactor
from agentdesk.plugin_host.loading import PluginHost

RETRY_DELAYS = (0.5, 1.0, 2.0)
LONGEST_WAIT = 60
"""A server that asks for a longer wait than this many seconds is not waited for."""
Result = TypeVar("Result")
Report = Callable[[StatusEvent], None]
MakeProvider = Callable[[AgentSpec, Report, Callable[[Endpoint], None]], Awaitable[Provider]]


class Receiver(Protocol):
    """What takes a reply's events."""

    @property
    def begun(self) -> bool:
        """Part of the reply has come, so the request must not be sent again."""

    def take(self, event: ReplyEvent) -> None: ...


class ProviderConnection:
    """An agent's provider, made on first use. It retries what is safe to retry."""

    def __init__(self, agent: AgentSpec, make: MakeProvider, report: Report) -> None:
        self._agent = agent
        self._make = make
        self._report = report
        self._provider: Provider | None = None
        self._served: Endpoint | None = None
        self.model: ModelInfo | None = None
        """Known once it is open."""

    async def open(self) -> ModelInfo:
        if self.model is None:
            model = await self._with_retries(self._connect, lambda: True)
            self.model = replace(model, context_size=model.context_size or self._agent.context_size)
        return self.model

    async def stream(self, prompt: Prompt, reply: Receiver) -> EndEvent:
        async def attempt() -> EndEvent:
            assert self._provider
            expect_request(prompt, self._provider.context.api_key)
            length = 0
            async with aclosing(self._provider.stream(prompt)) as events:
                async for event in events:
                    if isinstance(event, EndEvent):
                        return event
                    reply.take(event)
                    if isinstance(event, TextDelta | ReasoningDelta):
                        check_reply_length(length := length + len(event.text))
            raise ProviderError(
                "The server closed the stream before the reply had ended.",
                "Check that it is still running, and retry.",
            )

        return await self._with_retries(attempt, lambda: not reply.begun)

    async def count_tokens(self, text: str) -> int | None:
        """None where the server cannot count. If it is failing, the request itself will say so."""
        provider = self._provider
        assert provider
        try:
            return await self._guarded(lambda: provider.count_tokens(text))
        except ProviderError:
            return None

    async def aclose(self) -> None:
        """It may be opened again afterwards."""
        provider, self._provider, self.model = self._provider, None, None
        if provider:
            await provider.aclose()

    async def _connect(self) -> ModelInfo:
        if not self._provider:
            self._provider = await self._make(self._agent, self._report, self._serves)
        return await self._provider.connect()

    def _serves(self, endpoint: Endpoint) -> None:
        self._served = endpoint

    async def _with_retries(
        self, attempt: Callable[[], Awaitable[Result]], harmless: Callable[[], bool]
    ) -> Result:
        for delay in RETRY_DELAYS:
            try:
                return await self._guarded(attempt)
            except ProviderError as error:
                wait = delay if error.retry_after is None else error.retry_after
                if not (error.retryable and harmless()):
                    raise
                if wait > LONGEST_WAIT:
                    hint = f"It asks to wait {wait:.0f} s before trying again."
                    raise ProviderError(error.message, hint) from error
                self._report(StatusEvent(f"Trying again in {wait:g} s: {error.message}"))
                await asyncio.sleep(wait)
        return await self._guarded(attempt)

    async def _guarded(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        try:
            with provider_failures(self._agent, lambda: self._provider):
                return await attempt()
        except ProviderError as error:
            # A subclass is a server's answer, and connecting again starts a dead server anew.
            if type(error) is not ProviderError or (error.retryable and not self.model):
                raise
            if self._served and self._served.why_gone and (cause := await self._served.why_gone()):
                raise cause from error
            raise


@dataclass(frozen=True)
class Providers:
    """Makes providers for agents, each with its key and, if it needs one, the embedded server."""

    plugins: PluginHost
    redactor: Redactor
    folders: Folders
    config: Config

    def connection(self, spec: AgentSpec, report: Report = lambda _: None) -> ProviderConnection:
        """A connection that is not open yet. The caller closes it."""
        return ProviderConnection(spec, self.make, report)

    async def make(
        self,
        spec: AgentSpec,
        report: Report = lambda status: None,
        served: Callable[[Endpoint], None] = lambda endpoint: None,
    ) -> Provider:
        """A bare provider. The caller closes it."""

        async def serve() -> Endpoint:
            from agentdesk.local.server import serve_model

            served(endpoint := await serve_model(spec, self.folders, self.config.local, report))
            return endpoint

        kind = self.plugins.provider(spec.type)
        self.redactor.found(spec, key := await find_key(spec, kind))
        return kind.create(ProviderContext(spec, key, report, serve))

    async def list_models(self, spec: AgentSpec) -> list[str]:
        async with aclosing(await self.make(spec)) as provider:
            with provider_failures(spec, lambda: provider):
                return await provider.list_models()


@contextmanager
def provider_failures(agent: AgentSpec, made: Callable[[], Provider | None]) -> Iterator[None]:
    """A provider is plugin code: whatever it raises becomes a `ProviderError`, without the key."""
    try:
        yield
    except AgentdeskError:
        raise
    except Exception as error:  # noqa: BLE001
        import traceback

        key = provider.context.api_key if (provider := made()) else None
        trace = without_key(traceback.format_exc(), key)
        why = without_key(f"{type(error).__name__}: {error}", key)
        logging.getLogger("agentdesk").info("A provider failed.\n%s", trace)
        raise ProviderError(f"The {agent.type} provider failed. {why}") from None
