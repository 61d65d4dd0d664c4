"""Reads a list of OpenAI chat messages."""

import json
from base64 import b64decode
from collections.abc import Sequence
from typing import Any

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.json_schema import parse_json
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.service.transfer.conversation import Conversation
from agentdesk.service.transfer.json_stream import list_in, text_in
from agentdesk.store.blobs import content_id

_ROLES = {role.value: role for role in MessageRole} | {
    "developer": MessageRole.SYSTEM,
    "function": MessageRole.TOOL,
}


def read_openai(records: Sequence[Any], title: str = "") -> Conversation:
    """It has no id, so only the very same messages count as the same conversation."""
    digest = content_id(json.dumps(records, sort_keys=True).encode())
    found = Conversation(origin=f"openai:{digest}", title=title)
    labels: dict[str, str] = {}  # Models reuse their ids, so each means the latest call with it.
    for number, record in enumerate(records, 1):
        if not (role := _ROLES.get(text_in(record, "role").strip().lower())):
            raise DefinitionError(f"message {number} has no `role` of {', '.join(_ROLES)}.")
        content = record.get("content", record.get("text"))
        if not isinstance(content, str | list | dict | None):
            raise DefinitionError(f"the `content` of message {number} is not text or parts.")
        parts = content if isinstance(content, list) else [content or text_in(record, "refusal")]
        pieces = [_part(found, part) for part in parts]
        message = SessionMessage(
            role=role,
            text="\n\n".join(piece for piece in pieces if piece and isinstance(piece, str)),
            files=[piece for piece in pieces if isinstance(piece, SessionFile)],
            reasoning=text_in(record, "reasoning_content") or text_in(record, "reasoning"),
            incomplete=record.get("incomplete") is True,
        )
        if role == MessageRole.TOOL:
            label = text_in(record, "tool_call_id") or text_in(record, "name")
            message.tool_call_id = labels.pop(label, None)
        elif role == MessageRole.ASSISTANT:
            older = [{"function": record["function_call"]}] if record.get("function_call") else []
            for request in list_in(record, "tool_calls") or older:
                call = _call(request.get("function") if isinstance(request, dict) else None, number)
                labels[text_in(request, "id") or call.tool_name] = call.id
                message.requested_actions.append(call)
        found.append(message)
    return found


def _call(function: Any, number: int) -> ToolCall:
    if not (name := text_in(function, "name")):
        raise DefinitionError(f"a tool call in message {number} names no function.")
    given = function.get("arguments") or {}
    try:
        arguments = parse_json(given, "the arguments") if isinstance(given, str) else given
    except DefinitionError:
        arguments = None
    if isinstance(arguments, dict):
        return ToolCall(tool_name=name, arguments=arguments)
    return ToolCall(tool_name=name, raw_arguments=str(given))


def _part(found: Conversation, part: Any) -> str | SessionFile:
    if isinstance(part, str):
        return part
    if text := text_in(part, "text") or text_in(part, "refusal"):
        return text
    if url := text_in(part, "image_url", "url") or text_in(part, "image_url"):
        return _file(found, "image", url)
    if (kind := text_in(part, "type")) == "file":
        name = text_in(part, "file", "filename") or "file"
        return _file(found, name, text_in(part, "file", "file_data"))
    if kind != "text":
        found.notes.add(f"Content of the type {kind[:40]!r} was left out.")
    return ""


def _file(found: Conversation, name: str, url: str) -> SessionFile:
    """Only a `data:` URL is read. Nothing is fetched."""
    header, comma, encoded = url.partition(";base64,")
    if not (comma and header.startswith("data:")):
        return found.missing(url[:500] or name)
    try:
        return found.attach(name, lambda: b64decode(encoded))
    except ValueError:
        return found.missing(name)
