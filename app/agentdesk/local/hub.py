"""One repository on Hugging Face: its files, and verified downloads that can be resumed."""

import asyncio
import hashlib
import json
import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO
from urllib.parse import quote, urlsplit

import httpx

from agentdesk.domain.errors import ModelError
from agentdesk.net.http import http_client

_CHUNK = 4 << 20
_LARGEST_DOCUMENT = 100 << 20
_RESUME = "Try again: the download goes on from where it stopped."
_PASSING = (408, 500, 502, 503, 504)
_RETRY_SECONDS = (1.0, 2.0, 4.0)


class _BrokenConnectionError(ModelError):
    pass


@dataclass(frozen=True, slots=True)
class RemoteFile:
    path: PurePosixPath
    size: int
    sha256: str | None


class _Part:
    """As much of a file as is here, with its checksum so far."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.digest = hashlib.sha256()

    @property
    def size(self) -> int:
        return self._file.tell()

    def reread(self) -> bool:
        """Take in more of what an earlier download left. False: that was all."""
        self.digest.update(chunk := self._file.read(_CHUNK))
        return bool(chunk)

    def append(self, chunk: bytes) -> None:
        self.digest.update(chunk)
        self._file.write(chunk)

    def empty(self) -> None:
        self._file.truncate(self._file.seek(0))
        self.digest = hashlib.sha256()


class Repository:
    """A model's repository on the hub.

    Making one reads the token and the certificates, which is work for a thread.
    """

    def __init__(self, name: str) -> None:
        from huggingface_hub import get_token

        self.name = name
        self._hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        token = get_token()
        # httpx drops this header when a redirect leads to another origin.
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._client = http_client(
            self._hub,
            headers=headers,
            follow_redirects=True,
            timeout=httpx.Timeout(300, connect=15),
        )

    async def aclose(self) -> None:
        await self._client.aclose()

    async def files(self) -> dict[PurePosixPath, RemoteFile]:
        files = {}
        url: str | None = f"{self._hub}/api/models/{self.name}/tree/main?recursive=true"
        while url and url.startswith(f"{self._hub}/"):
            async with self._get(url) as response:
                body = await response.aread()
            try:
                for entry in json.loads(body):
                    if entry["type"] == "file" and not re.search(r"[\\:\0]", entry["path"]):
                        path, digest = PurePosixPath(entry["path"]), entry.get("lfs") or {}
                        files[path] = RemoteFile(path, int(entry["size"]), digest.get("oid"))
            except (ValueError, KeyError, TypeError) as error:
                raise ModelError(
                    f"{self._hub} did not answer with a list of files.",
                    "Check your connection, your proxy and HF_ENDPOINT.",
                ) from error
            url = response.links.get("next", {}).get("url")
        return files

    async def read(self, file: RemoteFile) -> bytes:
        if file.size > _LARGEST_DOCUMENT:
            raise ModelError(f"{file.path} in {self.name} is larger than 100 MB.")
        async with self._get(self._url(file)) as response:
            return await response.aread()

    async def read_json(self, file: RemoteFile) -> dict[str, Any]:
        try:
            return dict(await asyncio.to_thread(json.loads, await self.read(file)))
        except (ValueError, TypeError) as error:
            raise ModelError(f"{file.path} in {self.name} is not a JSON object.") from error

    async def download(self, file: RemoteFile, target: Path, report: Callable[[int], None]) -> None:
        """Complete `target` and verify it. `report` gets the number of bytes that it has."""
        target.touch(0o600)
        with target.open("r+b") as out:
            part = _Part(out)
            while await asyncio.to_thread(part.reread):
                report(part.size)
            await self._complete(file, part, report)
            size = part.size
            out.flush()
            await asyncio.to_thread(os.fsync, out.fileno())
        if size < file.size:
            raise ModelError(f"The download of {file.path.name} stopped early.", _RESUME)
        if size > file.size or file.sha256 not in (None, part.digest.hexdigest()):
            target.unlink()
            raise ModelError(
                f"{file.path.name} does not match its checksum, and was thrown away.", "Try again."
            )

    async def _complete(self, file: RemoteFile, part: _Part, report: Callable[[int], None]) -> None:
        """A broken connection is taken up again, for as long as that gets any further."""
        furthest, pauses = part.size, iter(_RETRY_SECONDS)
        while part.size < file.size:
            try:
                return await self._fetch(file, part, report)
            except _BrokenConnectionError:
                if part.size > furthest:
                    furthest, pauses = part.size, iter(_RETRY_SECONDS)
                if (pause := next(pauses, None)) is None:
                    raise
                await asyncio.sleep(pause)

    async def _fetch(self, file: RemoteFile, part: _Part, report: Callable[[int], None]) -> None:
        headers = {"Range": f"bytes={part.size}-", "Accept-Encoding": "identity"}
        async with self._get(self._url(file), headers if part.size else {}) as response:
            if response.status_code != httpx.codes.PARTIAL_CONTENT:
                part.empty()
            async for chunk in response.aiter_bytes():
                await asyncio.to_thread(part.append, chunk)
                if part.size > file.size:
                    break
                report(part.size)

    def _url(self, file: RemoteFile) -> str:
        return f"{self._hub}/{self.name}/resolve/main/{quote(str(file.path))}"

    @asynccontextmanager
    async def _get(
        self, url: str, headers: dict[str, str] | None = None
    ) -> AsyncIterator[httpx.Response]:
        host = urlsplit(self._hub).hostname
        try:
            for pause in (*_RETRY_SECONDS, None):
                async with self._client.stream("GET", url, headers=headers) as response:
                    if response.is_success:
                        yield response
                        return
                if pause is None or response.status_code not in _PASSING:
                    raise self._refusal(response)
                await asyncio.sleep(pause)
        except (httpx.LocalProtocolError, httpx.InvalidURL, httpx.UnsupportedProtocol):
            # The library's message may quote the token.
            raise ModelError("HF_ENDPOINT or the Hugging Face token is malformed.") from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise ModelError(
                f"Cannot reach {host}: {str(error) or 'no answer'}.",
                "Check your connection and proxy, or use a GGUF file that you already have.",
            ) from error
        except httpx.HTTPError as error:
            raise _BrokenConnectionError(f"The connection to {host} broke.", _RESUME) from error

    def _refusal(self, response: httpx.Response) -> ModelError:
        status = response.status_code
        token = "set HF_TOKEN to a token that may read it"
        if response.headers.get("X-Error-Code") == "GatedRepo":
            return ModelError(
                f"{self.name} is gated.",
                f"Accept its terms at {self._hub}/{self.name} and {token}.",
            )
        # Without a valid token, the hub answers 401 for what is missing as for what is private.
        if status in (401, 404):
            return ModelError(
                f"{self.name} was not found, or is private (HTTP {status}).",
                f"Check the spelling. If it is private, {token}.",
            )
        if status == httpx.codes.FORBIDDEN:
            return ModelError(
                f"The download of {self.name} was refused (HTTP 403).",
                f"Your network may block it. Choose another model, or {token}.",
            )
        if status == httpx.codes.TOO_MANY_REQUESTS:
            reset = re.search(r"\bt=(\d{1,6})", response.headers.get("RateLimit", ""))
            return ModelError(
                "The hub is limiting requests (HTTP 429).",
                f"Try again {f'in {reset[1]} s' if reset else 'in five minutes'}. "
                "The limit is higher with HF_TOKEN set.",
            )
        return ModelError(f"The hub answered HTTP {status} for {self.name}.", "Try again later.")
