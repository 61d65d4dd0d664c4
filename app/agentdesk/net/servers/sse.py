"""Server-sent events, from bytes that may be cut anywhere to JSON objects."""

import json
from typing import Any

Json = dict[str, Any]

STREAM_DONE: Json = {}
"""Stands for `data: [DONE]`, and is recognised by identity."""
MAX_EVENT_BYTES = 64 * 2**20

# Some servers leave control characters unescaped in strings.
_decode = json.JSONDecoder(strict=False).raw_decode


class EventParser:
    """Lines end at CR or LF only, and are decoded whole, so no character is ever split.

    An event is given out as soon as its data is whole JSON, since not every server sends the
    blank line after it.
    """

    def __init__(self) -> None:
        self._line = bytearray()
        self._after_cr = False
        self._data: list[str] = []
        self._size = 0
        self.broken: str | None = None
        """The data that could not be read. Nothing after it is parsed."""

    def feed(self, data: bytes) -> list[Json]:
        if not data:
            return []
        if self._after_cr:
            data = data.removeprefix(b"\n")
        self._after_cr = data.endswith(b"\r")
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        events: list[Json] = []
        if end:
            lines = (bytes(self._line) + data[:end]).splitlines()
            self._line.clear()
            for line in lines:
                if (line or self._data) and self.broken is None:
                    self._read(line, events)
        self._line += data[end:]
        if len(self._line) + self._size > MAX_EVENT_BYTES:
            self.broken = f"an event of over {MAX_EVENT_BYTES // 2**20} MB"
        return events

    def close(self) -> list[Json]:
        """The last event, if only its line end was missing."""
        return self.feed(b"\n") if self._line else []

    def _read(self, line: bytes, events: list[Json]) -> None:
        name, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        text = value.decode("utf-8", "replace").strip()
        if not line:
            text = "\n".join(self._data)
            self._data, self._size = [], 0
            if not _parse(text, events):
                self.broken = text
        elif name == b"error":
            found: list[Json] = []
            _parse(text, found)
            events.append({"error": found[0] if found else text})
        elif name == b"data" and text and (self._data or not _parse(text, events)):
            self._data.append(text)
            self._size += len(text)


def _parse(text: str, events: list[Json]) -> bool:
    if text == "[DONE]":
        events.append(STREAM_DONE)
        return True
    try:
        event, end = _decode(text)
    except (ValueError, RecursionError):
        return False
    if end < len(text):
        return False
    if isinstance(event, dict):
        events.append(event)
    return True
