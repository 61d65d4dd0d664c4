"""Counts a request's tokens: the server's count of the last one, plus what is new."""

import json
from dataclasses import dataclass
from itertools import islice

from agentdesk.domain.messages import Usage
from agentdesk.domain.prompt import Prompt
from agentdesk.engine.context.estimate import (
    BYTES_PER_TOKEN,
    PICTURE_TOKENS,
    estimate,
    weigh,
    words_of,
)
from agentdesk.engine.context.history import History
from agentdesk.engine.context.normalise import NormalisedHistory
from agentdesk.engine.providers.connection import ProviderConnection

_TEMPLATE_TOKENS = 32
_TOOL_RULES_TOKENS = 450
"""What a template, or a provider that prompts for tools, says about tools besides their specs."""
_LOOK_BACK = 64
_SURELY_LONG = 1_500


@dataclass(frozen=True, slots=True)
class Size:
    """A request's size in tokens."""

    tokens: int
    """The best figure there is."""
    estimated: int
    """The figure from the text's length alone."""

    @property
    def density(self) -> float:
        """Real tokens for each estimated one."""
        return max(self.tokens / self.estimated, 0.5)


class TokenCounter:
    """Counts a request's tokens, asking the server only when it must.

    For one turn, in which tools are only ever added.
    """

    def __init__(self, history: History, connection: ProviderConnection) -> None:
        self._history = history
        self._connection = connection
        self._tools: list[str] = []
        self._density = 1.0

    async def measure(
        self, prompt: Prompt, normalised: NormalisedHistory, limit: int | None
    ) -> Size:
        """The server is asked to count only if the request may or may not be within `limit`."""
        messages = prompt.messages
        extra = sum(map(weigh, messages[len(normalised.messages) :]))
        estimated = self.preamble_estimate(prompt) + normalised.tokens + extra
        reply_id, counted, estimated_then = self._last_count(normalised)
        new = estimated - estimated_then
        tokens = counted + round(new * (self._density if new > 0 else 0.5))
        # No tokenizer makes more than a token of a byte.
        if limit is None or counted + new * BYTES_PER_TOKEN <= limit or new > 3 * limit:
            return Size(tokens, estimated)
        texts = []
        for message in reversed(messages):
            texts.append(words_of(message))
            if reply_id is not None and message.id == reply_id:
                break
        text = "\n".join([*texts, "" if counted else self._preamble(prompt)[0]])
        return Size(counted + new - estimate(text) + await self.count(text), estimated)

    async def preamble_tokens(self, prompt: Prompt) -> int:
        """What the request takes before its first message."""
        preamble, unseen = self._preamble(prompt)
        return await self.count(preamble) + unseen

    def preamble_estimate(self, prompt: Prompt) -> int:
        preamble, unseen = self._preamble(prompt)
        return estimate(preamble) + unseen

    async def count(self, text: str) -> int:
        exact = await self._connection.count_tokens(text) if text else 0
        return round(estimate(text) * self._density) if exact is None else exact

    def _preamble(self, prompt: Prompt) -> tuple[str, int]:
        if len(self._tools) != len(prompt.actions):
            self._tools = [
                json.dumps([tool.name, tool.description, tool.json_schema()], ensure_ascii=False)
                for tool in prompt.actions
            ]
        unseen = _TEMPLATE_TOKENS + (_TOOL_RULES_TOKENS if prompt.actions else 0)
        return "".join([prompt.instructions, *self._tools]), unseen

    def _last_count(self, normalised: NormalisedHistory) -> tuple[int | None, int, int]:
        """The last reply whose request this one extends, with its counted and estimated size."""
        is_extended = True
        for message in islice(reversed(self._history.messages), _LOOK_BACK):
            usage = message.usage
            if message.kind == "summary":
                is_extended = False
            elif usage and message.model == normalised.model.name and words_of(message).strip():
                counted, estimated = usage.input_tokens, usage.estimated_tokens
                if counted and estimated and not was_truncated(usage, normalised.pictures):
                    self._density = min(max(counted / estimated, 1), BYTES_PER_TOKEN)
                    return (message.id, counted, estimated) if is_extended else (None, 0, 0)
        return None, 0, 0


def was_truncated(usage: Usage, pictures: int) -> bool:
    """The server read far less than was sent, by more than tokenizers differ."""
    sent = (usage.estimated_tokens or 0) - pictures * PICTURE_TOKENS
    return sent > _SURELY_LONG and 0 < (usage.input_tokens or 0) < sent * 0.45
