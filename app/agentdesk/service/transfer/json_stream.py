"""The records of a JSON file, streamed so that only one is in memory at a time."""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import IO, Any

import ijson

from agentdesk.domain.decoding import text_encoding
from agentdesk.domain.errors import DefinitionError

DEPTH_LIMIT = 100
_CHUNK = 1 << 16
_SAMPLE = 1 << 22
# The parser fails on half of a surrogate pair, which a reply cut inside an emoji leaves behind.
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)

Events = Iterator[tuple[str, Any]]


def read_records(file: IO[bytes], advance: Callable[[int], None]) -> Iterator[Any]:
    """The items of a top-level array or of `conversations`, else each top-level object."""
    events: Events = ijson.basic_parse(_Utf8(file, advance), multiple_values=True)
    event = None
    try:
        for event, value in events:
            if event == "start_array":
                yield from _items(events)
            elif event == "start_map":
                yield from _object(events)
            else:
                yield value
    except ijson.JSONError as error:
        if event is None:
            advice = "A Markdown export is only for reading: export the session as JSON."
            raise DefinitionError("it is not JSON.", advice) from error
        reason = error.args[0] if error.args else ""
        reason = reason.decode(errors="replace") if isinstance(reason, bytes) else str(reason)
        cause = reason.partition("\n")[0].rstrip(".")
        raise DefinitionError(f"it is not valid JSON ({cause}).", "Export it again.") from error


def text_in(record: Any, *keys: str) -> str:
    """The string under that path of keys. Other programs' fields are all optional."""
    value = _at(record, keys)
    return value if isinstance(value, str) else ""


def list_in(record: Any, *keys: str) -> list[Any]:
    value = _at(record, keys)
    return value if isinstance(value, list) else []


def _at(record: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        record = record.get(key) if isinstance(record, dict) else None
    return record


def _items(events: Events) -> Iterator[Any]:
    for event, value in events:
        if event == "end_array":
            return
        yield _value(events, event, value, 1)


def _object(events: Events) -> Iterator[Any]:
    record, wrapper = {}, False
    for event, key in events:
        if event == "end_map":
            break
        event, value = next(events)
        if key == "conversations" and event == "start_array":
            wrapper = True
            yield from _items(events)
        else:
            record[key] = _value(events, event, value, 1)
    if not wrapper:
        yield record


def _value(events: Events, event: str, value: Any, depth: int) -> Any:
    """ijson's own builders have no limit on depth, and take memory by the square of it."""
    if depth > DEPTH_LIMIT:
        raise DefinitionError(f"it is nested more than {DEPTH_LIMIT} levels deep.")
    if event == "start_map":
        record = {}
        for event, key in events:
            if event == "end_map":
                break
            event, value = next(events)
            record[key] = value if event == "string" else _value(events, event, value, depth + 1)
        return record
    if event == "start_array":
        items = []
        for event, value in events:
            if event == "end_array":
                break
            items.append(_value(events, event, value, depth + 1))
        return items
    return float(value) if isinstance(value, Decimal) else value


class _Utf8:
    """The file as the UTF-8 that the parser needs."""

    def __init__(self, file: IO[bytes], advance: Callable[[int], None]) -> None:
        self._file = file
        self._advance = advance
        self._sample = file.read(_SAMPLE)
        if not self._sample.strip():
            raise DefinitionError("it is empty.")
        if not (encoding := text_encoding(self._sample)):
            raise DefinitionError("it is neither JSON nor a zip file.")
        codec = "utf-8" if self._sample.isascii() and b"\0" not in self._sample else encoding
        self._decoder = codecs.getincrementaldecoder(codec)("replace")
        self._offset = 0

    def read(self, size: int) -> bytes:
        text = ""
        # An escape is never split between two pieces.
        while size and (not text or "\\" in text[-6:]):
            data = self._sample[self._offset : self._offset + _CHUNK] or self._file.read(_CHUNK)
            self._offset += len(data)
            self._advance(len(data))
            text += self._decoder.decode(data, final=not data)
            if not data:
                break
        return _ESCAPE.sub(lambda match: "\ufffd" if match[1] else match[0], text).encode()
