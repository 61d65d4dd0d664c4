"""Downloading a URL that a user or a model gave, within limits."""

import asyncio
import mimetypes
import re
import socket
import zlib
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from email.message import Message
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

from agentdesk.domain.errors import IngestError, ProviderError
from agentdesk.domain.specs import origin
from agentdesk.domain.text import one_line
from agentdesk.net.http import http_client, is_loopback
from agentdesk.net.refresh import Refresh, find_refresh
from agentdesk.net.urls import is_public, normal_url

if TYPE_CHECKING:
    import httpx

MAX_REDIRECTS = 10
_HEADERS = {"User-Agent": "agentdesk", "Accept-Encoding": "gzip"}
_TEXT = re.compile(r"text/.*|.*[/+](json|xml|javascript|yaml)")
_OFFICE = "application/vnd.openxmlformats-officedocument"
# What `mimetypes` lacks on some systems. "" marks a type that says less than the name does.
_SUFFIXES = {
    "application/octet-stream": "",
    "application/zip": "",
    "application/xhtml+xml": ".html",
    "application/xml": ".xml",
    "image/webp": ".webp",
    "text/markdown": ".md",
    f"{_OFFICE}.presentationml.presentation": ".pptx",
    f"{_OFFICE}.spreadsheetml.sheet": ".xlsx",
    f"{_OFFICE}.wordprocessingml.document": ".docx",
}


@dataclass(frozen=True, slots=True)
class Download:
    url: str
    """Where the redirects led."""
    file_name: str
    media_type: str
    moves_to: str | None = None
    """Where the page sends a browser after a delay, which was not followed."""


@dataclass(frozen=True, slots=True)
class _Page:
    url: str
    headers: Message
    content: bytes | bytearray
    refresh: Refresh | None


class OtherOriginError(IngestError):
    """A download that had to stay with one origin was sent on to `url`."""

    def __init__(self, source: str, url: str) -> None:
        super().__init__(f"{source} redirects to another site: {url}")
        self.url = url


async def download(
    url: str,
    destination: Path,
    *,
    limit: int,
    timeout: float,
    progress: Callable[[float], None] | None = None,
    same_origin: bool = False,
    check: Callable[[str], None] = lambda url: None,
) -> Download:
    """Save at most `limit` bytes in `timeout` seconds, or raise `IngestError` and write nothing.

    Text whose charset the server names is saved as UTF-8 with a byte order mark, which outranks
    whatever the text says of itself. With `same_origin`, a redirect elsewhere raises
    `OtherOriginError`, unless it only goes from http to https. `check` is given each URL
    before it is asked for, and may raise. A page that refreshes at once to another is a redirect.
    """
    url = normal_url(url)
    try:
        async with asyncio.timeout(timeout), AsyncExitStack() as stack:
            read = partial(_body, limit=limit, progress=progress)
            page = await _follow(url, same_origin, check, read, stack)
    except TimeoutError:
        raise IngestError(f"Cannot download {url}: it took more than {timeout:g} s.") from None
    return await asyncio.to_thread(_save, page, destination)


async def _follow(
    url: str,
    same_origin: bool,
    check: Callable[[str], None],
    read: Callable[[str, "httpx.Response"], Awaitable[bytearray]],
    stack: AsyncExitStack,
) -> _Page:
    source, been_public = url, False
    for _ in range(MAX_REDIRECTS + 1):
        addresses, proxy = await asyncio.to_thread(_route, url)
        if been_public and (is_loopback(url) or not all(map(is_public, addresses))):
            raise IngestError(
                f"{source} redirects to a private address, which a public site may not do."
            )
        if same_origin and not _stays(source, url):
            raise OtherOriginError(source, url)
        check(url)
        response, address = await _get(url, addresses, proxy, stack)
        if response.has_redirect_location:
            location = response.headers["location"]
        else:
            page = await asyncio.to_thread(_page, url, response.headers, await read(url, response))
            if not (page.refresh and page.refresh.at_once):
                return page
            location = page.refresh.url
        await response.aclose()
        # A proxy picks the address itself, so any that it may have picked counts.
        reached = [address] if address else addresses
        been_public = been_public or not reached or any(map(is_public, reached))
        try:
            source, url = url, normal_url(urljoin(url, location))
        except (IngestError, ValueError) as error:
            raise IngestError(f"{url} redirects to an unusable address.", str(error)) from None
    raise IngestError(f"Cannot download {url}: more than {MAX_REDIRECTS} redirects.")


def _stays(source: str, url: str) -> bool:
    before, after = origin(source), origin(url)
    return before == after or (before, after) == (("http", after[1], 80), ("https", after[1], 443))


def _route(url: str) -> tuple[list[str], str | None]:
    """The host's addresses, and the proxy to use. A proxy may know names that we do not."""
    scheme, host, port = origin(url)
    proxies = {} if is_loopback(url) or proxy_bypass(urlsplit(url).netloc) else getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except OSError:
        if not proxy:
            raise IngestError(
                f"Cannot find the host {host}.", "Check its spelling and your connection."
            ) from None
        found = []
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    return addresses, f"http://{proxy}" if proxy and "://" not in proxy else proxy


async def _get(
    url: str, addresses: list[str], proxy: str | None, stack: AsyncExitStack
) -> tuple["httpx.Response", str | None]:
    """Connect to the addresses that were checked, since a second look-up could give others."""
    direct = None if proxy else dict.fromkeys(("http://", "https://", "all://"))
    try:
        client = await asyncio.to_thread(http_client, url, proxy=proxy, mounts=direct)
    except ProviderError as error:
        raise IngestError(f"Cannot download {url}. {error.message}", error.hint) from None
    await stack.enter_async_context(client)
    import httpx

    parts = urlsplit(url)
    untried: list[str | None] = [None] if proxy else [*addresses]
    while True:
        address = untried.pop(0)
        try:
            request = client.build_request(
                "GET",
                httpx.URL(url, host=address) if address else url,
                headers=_HEADERS | {"Host": parts.netloc},
                timeout=httpx.Timeout(None, connect=4 if untried else None),
                extensions={"sni_hostname": parts.hostname} if address else None,
            )
            response = await client.send(request, stream=True)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            if not (untried and isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)):
                raise _failure(url, error) from None
        else:
            stack.push_async_callback(response.aclose)
            return response, address


async def _body(
    url: str, response: "httpx.Response", limit: int, progress: Callable[[float], None] | None
) -> bytearray:
    import httpx

    if not response.is_success:
        status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
        raise IngestError(f"Cannot download {url}: the server answered {status.strip()}.")
    too_big = IngestError(f"Cannot download {url}: it is over the limit of {limit:,} bytes.")
    length = response.headers.get("content-length", "")
    total = int(length) if length.isdecimal() else 0
    if total > limit:
        raise too_big
    # httpx would unpack a whole chunk before we could measure it, however far it swells.
    coding = response.headers.get("content-encoding", "").lower()
    if coding not in ("", "identity", "gzip", "x-gzip", "deflate"):
        raise IngestError(f"Cannot download {url}: unknown compression {one_line(coding)!r}.")
    packed = None if coding in ("", "identity") else zlib.decompressobj(zlib.MAX_WBITS | 32)
    data = bytearray()
    try:
        async for chunk in response.aiter_raw():
            data += packed.decompress(chunk, limit + 1 - len(data)) if packed else chunk
            if max(len(data), response.num_bytes_downloaded) > limit:
                raise too_big
            if progress and total:
                progress(response.num_bytes_downloaded / total)
    except (httpx.HTTPError, zlib.error) as error:
        raise _failure(url, error) from None
    if packed and data and not packed.eof:
        raise IngestError(f"Cannot download {url}: the server stopped before the end.")
    return data


def _failure(url: str, error: Exception) -> IngestError:
    cause = one_line(str(error), 200).rstrip(".") or "the connection was lost"
    return IngestError(f"Cannot download {url}: {cause}.")


def _page(url: str, headers: "httpx.Headers", data: bytearray) -> _Page:
    from webencodings import decode, lookup

    parsed = Message()
    parsed["content-type"] = headers.get("content-type", "application/octet-stream")
    parsed["content-disposition"] = headers.get("content-disposition", "")
    media_type = parsed.get_content_type()
    content: bytes | bytearray = data
    if _TEXT.fullmatch(media_type) and (label := lookup(parsed.get_content_charset(""))):
        # Browsers read GBK with the decoder of its superset.
        content = decode(data, "gb18030" if label.name == "gbk" else label)[0].encode("utf-8-sig")
    is_html = media_type in ("text/html", "application/xhtml+xml")
    refresh = find_refresh(url, headers.get("refresh", ""), bytes(content)) if is_html else None
    return _Page(url, parsed, content, refresh)


def _save(page: _Page, destination: Path) -> Download:
    url, parsed, media_type = page.url, page.headers, page.headers.get_content_type()
    try:
        destination.write_bytes(page.content)
    except OSError as error:
        raise IngestError(f"Cannot save {url} as {destination}: {error.strerror}.") from None
    parts = urlsplit(url)
    given = PurePosixPath((parsed.get_filename() or unquote(parts.path)).replace("\\", "/")).name
    name = one_line(given[-120:], 120).strip(".") or str(parts.hostname)
    return Download(
        url, _fitted(name, media_type), media_type, page.refresh.url if page.refresh else None
    )


def _fitted(name: str, media_type: str) -> str:
    """`name` with a suffix that takes it to the ingester for `media_type`."""
    named = mimetypes.guess_type(name)[0]
    # Source code, Markdown and CSV are all served as plain text, so there the name knows better.
    if named == media_type or (media_type == "text/plain" and "." in name and named != "text/html"):
        return name
    suffix = _SUFFIXES.get(media_type, mimetypes.guess_extension(media_type) or "")
    return name if name.lower().endswith(suffix) else name + suffix
