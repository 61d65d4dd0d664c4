"""Our own JSON export, written and read back. It holds no setting."""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

from pydantic import Field

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.decoding import decode_text
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.domain.values import Text, Value
from agentdesk.service.transfer.conversation import (
    Conversation,
    exported_title,
    stored_conversation,
)
from agentdesk.store.blobs import content_id
from agentdesk.store.store import Store

FORMAT = "agentdesk-session"
_DETAILS = ("pinned", "archived", "created_at", "updated_at")
_PAGE = 500


class Export(Value):
    format: str
    version: Literal[1]
    session_id: Text
    title: Text = ""
    pinned: bool = False
    archived: bool = False
    created_at: float = 0
    updated_at: float = 0
    messages: list[SessionMessage]
    other_branches: list[SessionMessage] = Field(default_factory=list)
    questions: list[ToolCall] = Field(default_factory=list)
    results: dict[str, Text] = Field(default_factory=dict)
    attachments: dict[str, str] = Field(default_factory=dict)


def export_json(
    store: Store, session_id: str, hide: Callable[[str], str] = str, *, ensure_ascii: bool = False
) -> Iterator[str]:
    """The document in pieces, since a long session would hold up other threads, and fill memory.

    `hide` takes the keys out of a text.
    """
    info = store.sessions.get(session_id)
    current, others = store.messages.ids(session_id)
    rest = Conversation()
    renamed: dict[str, str] = {}

    def dump(value: Any) -> str:
        clean = _each_text(value, lambda text: renamed.get(text) or hide(text))
        return json.dumps(clean, ensure_ascii=ensure_ascii)

    def messages(ids: Sequence[int]) -> Iterator[str]:
        for start in range(0, len(ids), _PAGE):
            page = stored_conversation(store, store.messages.named(ids[start : start + _PAGE]))
            rest.questions += page.questions
            rest.results |= page.results
            for name, read in page.blobs.items():  # An attachment goes by its content's hash.
                clean = partial(_without_keys, read, hide)
                renamed[name] = renamed.get(name) or content_id(clean())
                rest.blobs[renamed[name]] = clean
            yield from map(dump, map(_message, page.messages))

    yield "{\n"
    head = {"format": FORMAT, "version": 1, "session_id": session_id}
    head["title"] = exported_title(store, session_id, hide)
    for name, value in (head | {name: getattr(info, name) for name in _DETAILS}).items():
        yield f'  "{name}": {dump(value)},\n'
    yield from _member("messages", "[]", messages(current))
    yield from _member("other_branches", "[]", messages(others))
    yield from _member("questions", "[]", (dump(_fields(each)) for each in rest.questions))
    results = (f"{dump(call_id)}: {dump(text)}" for call_id, text in rest.results.items())
    yield from _member("results", "{}", results)
    blobs = (f'"{name}": "{b64encode(read()).decode()}"' for name, read in rest.blobs.items())
    yield from _member("attachments", "{}", blobs, after="\n}\n")


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _each_text(each, change) for name, each in value.items()}
    if isinstance(value, list):
        return [_each_text(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def _without_keys(read: Callable[[], bytes], hide: Callable[[str], str]) -> bytes:
    """An attachment's content. Only text that holds a key is changed, and then becomes UTF-8."""
    text = decode_text(data := read()) or ""
    return data if (clean := hide(text)) == text else clean.encode()


def _member(name: str, brackets: str, items: Iterable[str], after: str = ",\n") -> Iterator[str]:
    """An array or an object, with a line for each item."""
    yield f'  "{name}": {brackets[0]}'
    comma = ""
    for item in items:
        yield f"{comma}\n    {item}"
        comma = ","
    yield ("\n  " if comma else "") + brackets[1] + after


def read_native(record: dict[str, Any]) -> Conversation:
    if record.get("version") != 1:
        raise DefinitionError("a newer agentdesk wrote it.", "Upgrade agentdesk to import it.")
    export = Export.parse(record, "the session")
    found = Conversation(
        origin=f"agentdesk:{export.session_id}",
        title=export.title,
        pinned=export.pinned,
        archived=export.archived,
        created_at=export.created_at,
        updated_at=export.updated_at,
        questions=export.questions,
        results=export.results,
    )
    labels: dict[int | None, int | None] = {None: None}
    head = export.messages[-1].id if export.messages else None
    for message in sorted(export.messages + export.other_branches, key=lambda each: each.id or 0):
        label = message.id
        if label in labels or message.parent_id not in labels:
            raise DefinitionError(f"message {label} has no id of its own, or no earlier parent.")
        if message.role != MessageRole.ASSISTANT:
            message.requested_actions = []
        labels[label] = found.add(message, labels[message.parent_id])
    found.head = labels[head]
    for name, encoded in export.attachments.items():
        try:
            sound = content_id(b64decode(encoded)) == name
        except ValueError:
            sound = False
        if sound:
            found.blobs[name] = partial(b64decode, encoded)
        else:
            found.notes.add("An attachment is damaged, and was left out.")
    return found


def _message(message: SessionMessage) -> dict[str, Any]:
    return {"role": message.role.value, "text": message.text} | _fields(message)


def _fields(value: Value) -> dict[str, Any]:
    return value.model_dump(mode="json", exclude_defaults=True)
