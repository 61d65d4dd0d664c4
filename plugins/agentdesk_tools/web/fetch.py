"""`fetch_url`: a page or document from the web, as Markdown."""

import asyncio
import re
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlsplit

from agentdesk import (
    CallReview,
    IngestError,
    Preview,
    SessionFile,
    SyncTool,
    ToolCall,
    ToolCallResult,
    ToolContext,
    ToolError,
    ToolSpec,
    ToolVariable,
)
from agentdesk_tools.process import in_own_thread

MAX_BYTES = 20_000_000
MAX_SECONDS = 30
_KEPT = 4
"""How many long documents are held for their next part."""
_NOTE_ROOM = 200


@dataclass(frozen=True, slots=True)
class _Fetched:
    """A download, as the ingesters read it."""

    url: str
    text: str
    notes: list[str]
    files: list[SessionFile] = field(default_factory=list)


class FetchUrl(SyncTool):
    def __init__(self) -> None:
        self._long: dict[tuple[str, str], _Fetched] = {}
        """By session and URL, the latest last."""

    @cached_property
    def spec(self) -> ToolSpec:
        url = ToolVariable(type="string", description="The http or https address")
        return ToolSpec(
            name="fetch_url",
            description="Download a web page or a document, and return its text as Markdown.",
            variables={"url": url, "offset": ToolVariable(type="integer", required=False)},
            read_only=True,
        )

    def review(self, tool_call: ToolCall) -> CallReview:
        review = _review(_url(tool_call))
        if offset := _offset(tool_call):
            review.summary += f" from character {offset:,}"
        return review

    async def call(self, tool_call: ToolCall) -> ToolCallResult:
        from agentdesk import OtherOriginError

        context = ToolContext.current()
        url, offset = _url(tool_call), _offset(tool_call)
        key = context.session_id, url
        if (fetched := self._long.pop(key, None)) and offset:
            _check(fetched.url)
        else:
            try:
                fetched = await _fetch(url, context)
            except OtherOriginError as moved:
                # The rules have judged only the first site. A new call puts the second to them.
                text = f"{moved}\nTo read it, call fetch_url with that URL."
                return ToolCallResult(tool_call=tool_call, text=text)
            except IngestError as error:
                raise ToolError(error.message, error.hint) from None
        notes = [] if offset else [f"Note: {note}" for note in fetched.notes]
        head = "\n\n".join([f"Source: {fetched.url}", *notes, ""])
        room = max(context.result_limit - len(head), context.result_limit // 2)
        if len(fetched.text) > room or offset:
            self._long = dict([*self._long.items(), (key, fetched)][-_KEPT:])
        text = head + _part(fetched.text, offset, room)
        return ToolCallResult(tool_call=tool_call, text=text, files=fetched.files)

    async def aclose(self) -> None:
        self._long.clear()


async def _fetch(url: str, context: ToolContext) -> _Fetched:
    from agentdesk import download

    with TemporaryDirectory(prefix="agentdesk-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, "download")
        found = await download(
            url,
            path,
            limit=MAX_BYTES,
            timeout=MAX_SECONDS,
            progress=context.progress,
            same_origin=True,
            check=_check,
        )
        onward = f"The page moves on to {found.moves_to} - fetch that if this is not what you need."
        notes = [onward] if found.moves_to else []
        try:
            document = await asyncio.wrap_future(
                in_own_thread(partial(context.ingest, path, found.file_name))
            )
        except IngestError:
            if not found.moves_to:
                raise
            return _Fetched(found.url, "", notes)
        files = []
        if found.media_type.startswith("image/"):
            data = await asyncio.to_thread(path.read_bytes)
            files.append(await asyncio.to_thread(context.attach, data, found.file_name))
    return _Fetched(found.url, document.text, notes + document.notes, files)


def _part(text: str, start: int, room: int) -> str:
    """What fits in `room` characters from `start` on, with how to get the rest."""
    if start and start >= len(text):
        raise ToolError(
            f"offset {start} is past the end: the text has {len(text)} characters.",
            "Leave offset out to read from the start.",
        )
    if len(text) - start <= room:
        return text[start:] or "It holds no text."
    size = max(room - _NOTE_ROOM, _NOTE_ROOM)
    middle, end = start + size // 2, start + size
    end = text.rfind("\n", middle, end) + 1 or text.rfind(" ", middle, end) + 1 or end
    return (
        f"{text[start:end]}\n[Characters {start}-{end} of {len(text)}. "
        f"For more, call fetch_url with the same url and offset={end}.]"
    )


def _offset(tool_call: ToolCall) -> int:
    offset = int(tool_call.arguments.get("offset") or 0)
    if offset < 0:
        raise ToolError("offset cannot be negative.", "Leave it out to read from the start.")
    return offset


def _review(url: str) -> CallReview:
    parts = urlsplit(url)
    # http may redirect to https unasked, so a deny rule for either scheme covers both.
    other = ("http" if parts.scheme == "https" else "https") + url.removeprefix(parts.scheme)
    site = f"{parts.scheme}://{parts.netloc}"
    return CallReview(
        summary=url,
        previews=[Preview(text=url)],
        subjects=[url],
        aliases=[other, unquote(url), unquote(other)],
        # Some servers also step out of a folder at `..%2F`, `..\\` or `..;`.
        opaque=bool(re.search(r"[/\\]\.\.([/\\;]|$)", unquote(parts.path))),
        patterns=[f"{site}/*"],
    )


def _check(url: str) -> None:
    if why := ToolContext.current().forbidden(_review(url)):
        raise ToolError(f"It leads to {url}.", why)


def _url(tool_call: ToolCall) -> str:
    from agentdesk import normal_url

    try:
        return normal_url(tool_call.arguments["url"])
    except IngestError as error:
        raise ToolError(error.message, error.hint) from None
