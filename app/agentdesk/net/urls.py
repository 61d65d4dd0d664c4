"""How a URL is spelled, and whether an address is on the internet."""

import ipaddress
import re
import socket
from contextlib import suppress
from urllib.parse import quote, urlsplit, urlunsplit

from agentdesk.domain.errors import IngestError
from agentdesk.domain.text import one_line

MAX_URL_LENGTH = 16_000
_PORTS = {"http": 80, "https": 443}
_HOLDS_IPV4 = [ipaddress.ip_network(net) for net in ("::/96", "::ffff:0:0/96", "64:ff9b::/96")]


def is_url(source: str) -> bool:
    """Whether it is meant as a URL rather than a path."""
    return source[:8].lower().startswith(("http://", "https://"))


def normal_url(url: str) -> str:
    """The one spelling of an http(s) URL that `download` asks for, which rules can rely on."""
    try:
        if len(url) > MAX_URL_LENGTH:
            raise ValueError(f"it is longer than {MAX_URL_LENGTH:,} characters")
        parts = urlsplit(url.strip())
        if "@" in parts.netloc:
            raise IngestError("A URL must not hold a user name or password.", "Leave them out.")
        if parts.scheme not in _PORTS or not parts.hostname:
            raise ValueError("it must start with http:// or https:// and name a host")
        port = "" if parts.port in (None, _PORTS[parts.scheme]) else f":{parts.port}"
        path, query = _without_dots(_escaped(parts.path)), _escaped(parts.query)
        return urlunsplit((parts.scheme, _normal_host(parts.hostname) + port, path, query, ""))
    except ValueError as error:
        raise IngestError(f"Cannot download {one_line(url)!r}: {one_line(str(error))}.") from None


def _normal_host(host: str) -> str:
    if ":" in host:
        address = ipaddress.IPv6Address(host.partition("%")[0])
        return str(address.ipv4_mapped or f"[{address}]")
    host = host.encode("idna").decode().removesuffix(".")
    if not re.fullmatch(r"[a-z0-9_.-]+", host):
        raise ValueError("its host is not a valid name")
    with suppress(OSError):  # 2130706433, 0x7f.1 and the like are addresses too.
        return socket.inet_ntoa(socket.inet_aton(host))
    return host


def _escaped(text: str) -> str:
    """Escape what must be, and unescape what need not be: `%2e` is a dot to a server."""
    plain = re.sub(r"%([0-9A-Fa-f]{2})?", lambda m: quote(bytes.fromhex(m[1] or "25"), ""), text)
    return quote(plain, safe="%/?:@!$&'()*+,;=[]")


def _without_dots(path: str) -> str:
    kept: list[str] = []
    for segment in path.split("/")[1:]:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    return "/" + "/".join([*kept, ""] if path.endswith(("/.", "/..")) else kept)


def is_public(address: str) -> bool:
    """Whether an IP address is on the internet, and not this machine's or its network's."""
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if any(ip in network for network in _HOLDS_IPV4):
            ip = ipaddress.IPv4Address(ip.packed[-4:])
        elif ip.is_site_local:
            return False
        else:
            ip = ip.sixtofour or ip
    return ip.is_global and not ip.is_multicast
