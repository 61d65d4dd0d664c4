"""Recognising a model server by its answers."""

import asyncio
import json
from dataclasses import dataclass
from typing import Any

import httpx

from agentdesk.domain.errors import ProviderError
from agentdesk.net.http import http_client

_LARGEST_ANSWER = 20 << 20
_DISCOVERY_SECONDS = 3
_REFUSED = (401, 403)


@dataclass(frozen=True, slots=True)
class ServerOffer:
    url: str
    type: str
    models: tuple[str, ...]
    wants_key: bool


async def server_on(port: int) -> ServerOffer | None:
    """The model server on this loopback port, if there is one."""
    if not 0 < port < 2**16:
        return None
    try:
        return await identify(f"http://127.0.0.1:{port}", seconds=_DISCOVERY_SECONDS)
    except ProviderError:
        return None


async def identify(url: str, key: str | None = None, seconds: float = 20) -> ServerOffer:
    """`url` may end in /v1, or in another path under which the API lies."""
    root = url.removesuffix("/v1")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        client = await asyncio.to_thread(http_client, url, headers=headers, timeout=None)
        async with asyncio.timeout(seconds), client:
            response, listing = await _get(client, f"{root}/v1/models")
            if response.status_code == httpx.codes.NOT_FOUND and root == url:
                response, listing = await _get(client, f"{url}/models")
            about, props = await _get(client, f"{root}/props")
    except (httpx.LocalProtocolError, httpx.InvalidURL, UnicodeError):
        # The library's message may quote the key.
        raise ProviderError("The URL or the key has characters that cannot be sent.") from None
    except (httpx.HTTPError, TimeoutError) as error:
        raise ProviderError(
            f"Cannot reach {url}: {str(error) or 'no answer'}.",
            "Check the URL, and that the server is running.",
        ) from error

    llamacpp = (
        response.headers.get("server") == "llama.cpp" or "default_generation_settings" in props
    )
    # llama.cpp may list its models to anyone, and while it loads it answers only 503.
    wants_key = response.status_code in _REFUSED or (llamacpp and about.status_code in _REFUSED)
    listed = listing.get("data")
    if not (llamacpp or (wants_key and listing) or (response.is_success and "data" in listing)):
        raise ProviderError(
            f"{url} does not answer like a model server (HTTP {response.status_code}).",
            "Give the address of its OpenAI-compatible API, which often ends in /v1.",
        )
    rows = listed if isinstance(listed, list) else []
    models = tuple(str(row["id"]) for row in rows if isinstance(row, dict) and "id" in row)
    return ServerOffer(url, "llamacpp" if llamacpp else "openai-compatible", models, wants_key)


async def _get(client: httpx.AsyncClient, url: str) -> tuple[httpx.Response, dict[str, Any]]:
    """The response and its JSON object, which is empty if it has none."""
    body = bytearray()
    async with client.stream("GET", url) as response:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _LARGEST_ANSWER:
                return response, {}
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return response, {}
    if isinstance(found, list):  # Some servers list their models bare.
        return response, {"data": found}
    return response, found if isinstance(found, dict) else {}
