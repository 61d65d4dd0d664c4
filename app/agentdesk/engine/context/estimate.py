"""Sizes in tokens, guessed without a server. `TokenCounter` corrects them."""

import json

from agentdesk.domain.messages import SessionMessage

BYTES_PER_TOKEN = 4
PICTURE_TOKENS = 1_000
_MARKUP_TOKENS = 8
"""What a chat template puts around a message or a call."""


def estimate(text: str) -> int:
    return len(text if text.isascii() else text.encode(errors="replace")) // BYTES_PER_TOKEN


def words_of(message: SessionMessage) -> str:
    """All the text that a normalised message puts in a request."""
    if not message.requested_actions:
        return message.text
    return "\n".join([message.reasoning, message.text, *calls_of(message)])


def calls_of(message: SessionMessage) -> list[str]:
    return [
        f"{call.tool_name}({json.dumps(call.arguments, ensure_ascii=False)})"
        for call in message.requested_actions
    ]


def weigh(message: SessionMessage) -> int:
    markup = _MARKUP_TOKENS * (1 + 3 * len(message.requested_actions))
    return estimate(words_of(message)) + markup + PICTURE_TOKENS * len(message.parts)
