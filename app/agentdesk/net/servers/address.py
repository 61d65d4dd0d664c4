"""Where a server's endpoints are, given the URL that a user wrote."""

import ipaddress
import re
from urllib.parse import urlsplit

from agentdesk.net.http import is_loopback

_ENDPOINT = re.compile(r"/(chat/completions|completions?|responses|messages|models)$")
_VERSION = re.compile(r"/v\d\w*(/|$)")


class Address:
    def __init__(self, base_url: str) -> None:
        parts = urlsplit(base_url)
        path = _ENDPOINT.sub("", parts.path.rstrip("/"))
        named_in_full = bool(path) and parts.path.endswith("/chat/completions")
        self.origin = f"{parts.scheme}://{parts.netloc}"
        self.root = self.origin + path.removesuffix("/v1")
        """What llama.cpp's own endpoints, such as /props, hang from."""
        self.api = self.origin + path + ("" if named_in_full or _VERSION.search(path) else "/v1")
        """What the API's endpoints, such as /models, hang from."""
        self.query = parts.query
        self.loopback = is_loopback(base_url)
        self.local = self.loopback or _is_private(parts.hostname or "")
        """On this machine or its network, where reading a prompt may take any time."""

    @property
    def timeouts(self) -> tuple[float, float | None, float | None, None]:
        """To connect, read, write and wait for the pool, as httpx takes them."""
        return (5, None, None, None) if self.local else (10, 600, 600, None)


def _is_private(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".local", ".lan", ".internal", ".home.arpa"))
