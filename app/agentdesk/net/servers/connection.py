"""Requests to one server: JSON in, and JSON or a stream of events out."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from agentdesk.domain.errors import ProviderError
from agentdesk.net.http import http_client
from agentdesk.net.servers.address import Address
from agentdesk.net.servers.batching import batched
from agentdesk.net.servers.encoding import Encoded, encode
from agentdesk.net.servers.failures import ServerFailures
from agentdesk.net.servers.sse import MAX_EVENT_BYTES, STREAM_DONE, EventParser, Json

if TYPE_CHECKING:
    import httpx

_ERROR_BYTES = 2**16
_LOOKUP_SECONDS = 30
_STREAM_BYTES = 256 * 2**20
"""About a million tokens, each in an event of its own."""
_warm: set[str] = set()
"""The origins that a client has been made for, after which making one is quick."""


class ServerConnection:
    """An HTTP connection to a model's server.

    Every failure is a `ProviderError`. Redirects are never followed.
    """

    def __init__(
        self, base_url: str, key: str | None, headers: Mapping[str, str] | None = None
    ) -> None:
        """`headers` go with every request. Without any, the key goes as a bearer token."""
        self.address = Address(base_url)
        self.failures = ServerFailures(self.address, key)
        usual = headers or ({"authorization": f"Bearer {key}"} if key else {})
        self._headers = {name.lower(): value for name, value in usual.items()}
        self._client: httpx.AsyncClient | None = None
        self._opening = asyncio.Lock()

    async def fetch(self, url: str, body: Json | None = None, **query: str) -> Any:
        """GET, or with a body POST, something that the server can answer at once."""
        async with self._request(url, body, {}, query, _LOOKUP_SECONDS) as response:
            return _parse(await _read(response, MAX_EVENT_BYTES), self.failures)

    async def events(
        self, url: str, body: Json, headers: Mapping[str, str]
    ) -> AsyncGenerator[list[Json], None]:
        """The events of each network read. Closing this closes the socket, which stops a server."""
        async with self._request(url, body, headers, {}, self.address.timeouts) as response:
            reads = self.read_events(response.aiter_bytes(), response.headers)
            async with aclosing(reads):
                async for events in reads:
                    yield events

    async def read_events(
        self, pieces: AsyncIterator[bytes], headers: Mapping[str, str]
    ) -> AsyncGenerator[list[Json], None]:
        """The events of a response's body, a batch at a time."""
        parser = EventParser()
        other: list[bytes] | None = []  # The body, until it turns out to hold events.
        size = 0
        async with aclosing(batched(pieces)) as batches:
            async for data in batches:
                if (size := size + len(data)) > _STREAM_BYTES:
                    raise ProviderError(
                        f"The reply was stopped, because it took over {_STREAM_BYTES // 2**20} MB.",
                        "The server may be in a loop. Try again, or look at its log.",
                    )
                if events := parser.feed(data):
                    other = None
                    yield events
                elif other is not None and size < MAX_EVENT_BYTES:
                    other.append(data)
                if parser.broken is not None:
                    raise self.failures.not_an_api(parser.broken)
        if events := parser.close():
            yield events
        elif other and "event-stream" not in headers.get("content-type", ""):
            # The server ignored `stream`, or is no API at all.
            text = b"".join(other).decode("utf-8", "replace")
            whole = _parse(text, self.failures)
            if not isinstance(whole, dict) or not (whole.get("choices") or whole.get("error")):
                raise self.failures.not_an_api(text)
            yield [whole, STREAM_DONE]

    async def encode(self, body: Json) -> Encoded:
        """A request's content and the headers that describe it, for an SDK to send."""
        return await encode(body)

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()

    @asynccontextmanager
    async def _request(
        self,
        url: str,
        body: Json | None,
        headers: Mapping[str, str],
        query: Mapping[str, str],
        timeout: Any,
    ) -> AsyncIterator["httpx.Response"]:
        async with self._opening:
            # Importing httpx and loading certificates would hold up the event loop.
            if not self._client:
                warm = self.address.origin in _warm
                self._client = (
                    self.new_client() if warm else await asyncio.to_thread(self.new_client)
                )
                _warm.add(self.address.origin)
            client = self._client
        import httpx

        sent = self._headers | {name.lower(): value for name, value in headers.items()}
        content, about = (None, {}) if body is None else await encode(body)
        if isinstance(timeout, int):
            timeout = httpx.Timeout(timeout, connect=self.address.timeouts[0])
        try:
            async with client.stream(
                "GET" if body is None else "POST",
                _parsed(url, self.address.query, **query),
                content=content,
                headers=sent | about,
                timeout=timeout,
            ) as response:
                if not response.is_success:
                    text = await _read(response, _ERROR_BYTES)
                    raise self.failures.refusal(response.status_code, text, response.headers)
                yield response
        except httpx.HTTPError as error:
            raise self.failures.transport(error) from None
        except (httpx.InvalidURL, UnicodeError) as error:
            raise self.failures.unsendable(error) from None

    def new_client(self) -> "httpx.AsyncClient":
        # llama.cpp closes a connection after a stream, which races with the next request on it.
        headers = {"connection": "close", "user-agent": "agentdesk"}
        return http_client(self.address.origin, headers=headers, follow_redirects=False)


@lru_cache(maxsize=64)
def _parsed(url: str, given_query: str, /, **query: str) -> "httpx.URL":
    """httpx takes longer to parse a URL than to build the rest of the request."""
    import httpx

    return httpx.URL(url, params=httpx.QueryParams(given_query).merge(query))


def _parse(text: str, failures: ServerFailures) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise failures.not_an_api(text) from None


async def _read(response: "httpx.Response", limit: int) -> str:
    data = bytearray()
    async for piece in response.aiter_bytes():
        data += piece
        if len(data) > limit:
            break
    return data.decode("utf-8", "replace")
