"""A request's body as JSON, without holding up the event loop however long the conversation is."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Iterator

from agentdesk.net.servers.sse import Json

_ITEMS_AT_ONCE = 16
_TURN_SECONDS = 0.005

_encode = json.JSONEncoder(default=str).encode


Encoded = tuple[bytes | AsyncIterator[bytes], dict[str, str]]
"""The content, and the headers that describe it."""


async def encode(body: Json) -> Encoded:
    """The bytes are those of `json.dumps`, which keeps the interpreter even from a thread."""
    blocks: list[bytes] = []
    texts: list[str] = []
    began = time.monotonic()
    for text in _texts(body):
        texts.append(text)
        if time.monotonic() - began > _TURN_SECONDS:
            blocks.append("".join(texts).encode())
            await asyncio.sleep(0)
            texts, began = [], time.monotonic()
    blocks.append("".join(texts).encode())
    # With the length given, it is not sent in chunks, which some servers do not take.
    headers = {"content-type": "application/json", "content-length": str(sum(map(len, blocks)))}
    return blocks[0] if len(blocks) == 1 else _each(blocks), headers


def _texts(body: Json) -> Iterator[str]:
    long = {
        k for k, value in body.items() if isinstance(value, list) and len(value) > _ITEMS_AT_ONCE
    }
    if not long:
        yield _encode(body)
        return
    for place, (key, value) in enumerate(body.items()):
        yield f"{', ' if place else '{'}{_encode(key)}: "
        if key not in long:
            yield _encode(value)
            continue
        for start in range(0, len(value), _ITEMS_AT_ONCE):
            yield (", " if start else "[") + _encode(value[start : start + _ITEMS_AT_ONCE])[1:-1]
        yield "]"
    yield "}"


async def _each(blocks: list[bytes]) -> AsyncIterator[bytes]:
    for block in blocks:
        yield block
