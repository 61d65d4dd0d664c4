import asyncio
from contextlib import aclosing

import pytest

from agentdesk.net.servers.batching import batched
from agentdesk.testing import read_reply
from tests.support.provider_runs import opened, prompt


async def test_what_arrives_together_is_one_batch_and_comes_before_a_failure():
    async def pieces():
        yield b"a"
        yield b"b"
        raise OSError("cut")

    batches = batched(pieces())
    assert await anext(batches) == b"ab"
    with pytest.raises(OSError, match="cut"):
        await anext(batches)


async def test_leaving_the_batches_stops_the_reading():
    stopped = asyncio.Event()

    async def pieces():
        try:
            yield b"a"
            await asyncio.Event().wait()
        finally:
            stopped.set()

    async with aclosing(batched(pieces())) as batches:
        assert await anext(batches) == b"a"
    assert stopped.is_set()


async def test_streams_that_are_left_at_their_end_give_their_connections_back(server):
    """More of them than httpx's pool holds, so that a leak would hang."""
    server.always("ok")
    async with opened(server.url) as provider, asyncio.timeout(60):
        texts = [(await read_reply(provider, prompt("Hi"))).text for _ in range(120)]
    assert texts == ["ok"] * 120
