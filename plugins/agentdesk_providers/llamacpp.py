"""The `llamacpp` provider: llama.cpp's chat endpoint, with all that only this server offers."""

import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from agentdesk import (
    CallRequest,
    ModelInfo,
    NoSuchApiError,
    Prompt,
    ProviderContext,
    ProviderEvent,
    RefusalError,
    ToolSpec,
    WarningEvent,
)
from agentdesk_providers.bulk import work_through
from agentdesk_providers.catalogue import drops_tools
from agentdesk_providers.chat_reply import ChatReply
from agentdesk_providers.chat_request import chat_body, chosen_tool
from agentdesk_providers.compatible import CompatibleProvider
from agentdesk_providers.fields import Json
from agentdesk_providers.llama_server import LlamaServerProvider, extend
from agentdesk_providers.negotiation import NO_THINKING
from agentdesk_providers.prompted_tools import TAGS, with_prompted_tools
from agentdesk_providers.recording import recorded
from agentdesk_providers.reply_text import ReplyText
from agentdesk_providers.schemas import flattened, simplified
from agentdesk_providers.written_calls import WrittenCalls

_ABOUT_GRAMMAR = re.compile("grammar|schema|initialize samplers", re.IGNORECASE)

_too_hard: set[str] = set()
"""The tools, as JSON, whose schemas a server could not turn into a grammar."""


class LlamaCppProvider(LlamaServerProvider):
    def __init__(self, context: ProviderContext) -> None:
        super().__init__(context)
        self._other: CompatibleProvider | None = None

    async def connect(self) -> ModelInfo:
        if not self._other:
            try:
                info = await super().connect()
                return replace(info, needs_guidance=drops_tools(self.props))
            except NoSuchApiError:
                if not self.context.agent.base_url:
                    raise
            # This is the default type, so `--url` alone may well name another kind of server.
            self._other = CompatibleProvider(self.context)
        return await self._other.connect()

    def stream(self, prompt: Prompt) -> AsyncGenerator[ProviderEvent, None]:
        return self._other.stream(prompt) if self._other else self._stream(prompt)

    async def count_tokens(self, text: str) -> int | None:
        return None if self._other else await super().count_tokens(text)

    async def aclose(self) -> None:
        if self._other:
            await self._other.aclose()
        await super().aclose()

    async def _stream(self, prompt: Prompt) -> AsyncGenerator[ProviderEvent, None]:
        while True:
            body = await self._body(prompt)
            reply = _Reply(prompt, self)
            begun = False
            try:
                async with aclosing(reply.events(self._send(body, prompt))) as events:
                    async for event in events:
                        begun = True
                        yield event
                return
            except RefusalError as error:
                if begun or "tools" not in body or not _ABOUT_GRAMMAR.search(error.said):
                    raise
                culprits = await self._culprits(prompt)
                if not culprits:
                    raise
            _too_hard.update(tool.model_dump_json() for tool in culprits)
            yield WarningEvent(
                f"llama.cpp cannot make a grammar from the schema of "
                f"{', '.join(tool.name for tool in culprits)}, so the model sees a simpler one. "
                "Calls are still checked against all of it."
            )

    def _send(self, body: Json, prompt: Prompt) -> AsyncGenerator[list[Json], None]:
        url = f"{self.connection.address.api}/chat/completions"
        return recorded(url, body, prompt, self.connection.events(url, body, prompt.headers))

    async def _body(self, prompt: Prompt) -> Json:
        agent = self.context.agent
        sampling = {"return_progress": True} | agent.sampling
        body = await work_through(prompt, lambda: chat_body(prompt, self.model, sampling))
        if prompt.continuing:
            # The server goes on from a last message that is the assistant's, if it need not think.
            body["messages"].pop()
        if prompt.continuing or not agent.reasoning:
            for key, switch in NO_THINKING.items():
                body[key] = switch | body.get(key, {})
        if "response_format" in body and "response_format" not in agent.sampling:
            described = body["response_format"]["json_schema"]
            described["schema"] = simplified(described["schema"])
        for message in body["messages"]:
            if "reasoning" in message:
                message["reasoning_content"] = message.pop("reasoning")
        for tool, sent in zip(prompt.actions, body.get("tools", ()), strict=False):
            reduce = flattened if _is_too_hard(tool) else simplified
            sent["function"]["parameters"] = reduce(tool.json_schema())
        if prompted := drops_tools(self.props):
            self.control_tokens.guard(TAGS if prompt.actions else ())
        body |= await self.control_tokens.defuse(
            {key: body[key] for key in ("messages", "tools") if key in body}
        )
        if prompted:
            body = await work_through(
                prompt, partial(with_prompted_tools, body, prompt, self.props)
            )
        elif chosen := chosen_tool(prompt):
            # The server ignores a function named in tool_choice.
            body["tools"] = [t for t in body.get("tools", ()) if t["function"]["name"] == chosen]
            body["tool_choice"] = "required"
        if body.keys() & {"tools", "response_format"} and (end := self.props.get("eos_token")):
            # Under --special the server's own parser trips over the end token, unless it is cut.
            extend(body, "stop", [end])
        return body

    async def _culprits(self, prompt: Prompt) -> list[ToolSpec]:
        """The tools whose schemas fail on their own, or else the larger half of them."""
        suspects = [tool for tool in prompt.actions if not _is_too_hard(tool)]
        guilty = [tool for tool in suspects if not await self._converts(tool, prompt)]
        suspects.sort(key=lambda tool: len(json.dumps(tool.json_schema())))
        return guilty or suspects[len(suspects) // 2 :]

    async def _converts(self, tool: ToolSpec, prompt: Prompt) -> bool:
        described = {"name": tool.name, "schema": simplified(tool.json_schema())}
        body = {
            "model": self.model,
            "messages": [{"role": "user", "content": "."}],
            "max_tokens": 1,
            "stream": True,
            "response_format": {"type": "json_schema", "json_schema": described},
        }
        try:
            async with aclosing(self._send(body, prompt)) as reads:
                return not any("error" in event for event in await anext(reads, []))
        except RefusalError:
            return False


class _Reply(ChatReply):
    """Without control tokens, and with the call that a model makes in its text when asked to."""

    def __init__(self, prompt: Prompt, provider: LlamaServerProvider) -> None:
        super().__init__(prompt, provider.connection.failures, provider.info.context_size)
        self._tokens = provider.control_tokens
        self._strip = provider.control_tokens.stripper()
        prompted = drops_tools(provider.props) and prompt.actions and prompt.action_choice != "none"
        self._written = WrittenCalls() if prompted else None
        self._words = ReplyText(self._written)

    async def _sift(self, content: str, last: bool) -> str:
        return await self._strip(content, last)

    def _is_calling(self) -> bool:
        return super()._is_calling() or bool(self._written and self._written.begun)

    def _calls(self) -> list[CallRequest]:
        calls = super()._calls() + (self._written.calls if self._written else [])
        return [replace(call, arguments=self._tokens.restore(call.arguments)) for call in calls]


def _is_too_hard(tool: ToolSpec) -> bool:
    return bool(_too_hard) and tool.model_dump_json() in _too_hard
