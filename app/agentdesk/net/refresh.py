"""The redirects that a page makes itself, with `<meta http-equiv="refresh">` or a header."""

import re
from dataclasses import dataclass
from urllib.parse import urljoin

from agentdesk.domain.decoding import decode_text
from agentdesk.domain.errors import IngestError
from agentdesk.net.urls import normal_url

_START = 200_000
"""The bytes of a page in which the tag is looked for."""
_INSTRUCTION = re.compile(
    r"""\s*+ (?=[\d.]) (?P<seconds>\d{0,9}+) [\d.]*+ [\s;,]*+ (?:url\s*=\s*+)?
        (?: '(?P<single>[^']*) | "(?P<double>[^"]*) | (?P<bare>.*) )""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True, slots=True)
class Refresh:
    """Another address to which a page sends the browser."""

    url: str
    at_once: bool
    """Otherwise the page is meant to be read first, or only sends on those who run no scripts."""


def find_refresh(url: str, header: str, markup: bytes) -> Refresh | None:
    """None for a page that stays, only reloads itself, or leads to no http or https address."""
    instruction, base, for_all = header, "", True
    if not header and b"refresh" in markup[:_START].lower():
        from bs4 import BeautifulSoup

        # The doctype keeps Beautiful Soup from warning that the markup resembles XML.
        page = BeautifulSoup(f"<!doctype html>{decode_text(markup[:_START])}", "lxml")
        if tag := page.select_one("meta[http-equiv=refresh i][content]"):
            instruction, for_all = str(tag["content"]), not tag.find_parent("noscript")
            base = str(found["href"]) if (found := page.select_one("base[href]")) else ""
    parts = _INSTRUCTION.match(instruction)
    if not (parts and (address := parts[parts.lastgroup or 0].strip())):
        return None
    try:
        target = normal_url(urljoin(urljoin(url, base), address))
    except (IngestError, ValueError):
        return None
    return None if target == url else Refresh(target, for_all and int(parts["seconds"] or 0) <= 1)
