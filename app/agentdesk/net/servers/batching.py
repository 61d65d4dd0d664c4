"""Reads a streamed body in batches.

HTTP hands over one chunk at a time, and a chunk is one token. Passing each through every layer up
to the screen costs more than the work itself, on the cores that a local model needs.
"""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator

_LONG = 100
"""After this many waits for the server, a stream is long enough to be read at a slower pace."""
_PACE_SECONDS = 0.05
_WAITED_SECONDS = 0.002


async def batched(pieces: AsyncIterator[bytes]) -> AsyncGenerator[bytes, None]:
    """All that has arrived since the last batch. A failure comes after what preceded it."""
    import anyio

    arrived: list[bytes] = []
    news = asyncio.Event()
    # Cancelling the task itself could cut httpcore's clean-up short, which leaks the connection.
    scope = anyio.CancelScope()

    async def read() -> None:
        waits, asked = 0, time.monotonic()
        with scope:
            async for piece in pieces:
                arrived.append(piece)
                news.set()
                if time.monotonic() - asked > _WAITED_SECONDS and (waits := waits + 1) > _LONG:
                    await asyncio.sleep(_PACE_SECONDS)
                asked = time.monotonic()

    reader = asyncio.create_task(read())
    reader.add_done_callback(lambda _: news.set())
    try:
        while arrived or not reader.done():
            if arrived:
                batch = b"".join(arrived)
                arrived.clear()
                yield batch
            else:
                news.clear()
                await news.wait()
        reader.result()
    finally:
        if not reader.done():
            scope.cancel()
            await asyncio.wait([reader])
        if reader.done() and not reader.cancelled():
            reader.exception()  # It is of no interest once the batches have been left.
