"""Reads one conversation of ChatGPT's export. The format is unofficial: any field may be absent."""

import json
import re
from collections import defaultdict
from typing import Any

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.service.transfer.bundle import Bundle
from agentdesk.service.transfer.conversation import Conversation, moment
from agentdesk.service.transfer.json_stream import list_in, text_in
from agentdesk.store.blobs import content_id

_CITATION = re.compile("\ue200(?:file)?cite\ue202[^\ue200\ue201]*\ue201|【[\\d:]+†[^【】]*】")
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')
_NOT_SPOKEN = {"reasoning_recap", "user_editable_context", "model_editable_context"}


def read_chatgpt(record: dict[str, Any], bundle: Bundle) -> Conversation:
    if not isinstance(record["mapping"], dict):
        raise DefinitionError("a conversation's `mapping` is not an object.")
    nodes = {key: node for key, node in record["mapping"].items() if isinstance(node, dict)}
    name = text_in(record, "conversation_id") or text_in(record, "id")
    found = Conversation(
        origin=f"chatgpt:{name or content_id(json.dumps(nodes).encode())}",
        title=text_in(record, "title"),
        archived=record.get("is_archived") is True,
        created_at=moment(record.get("create_time")),
        updated_at=moment(record.get("update_time")),
    )
    children = defaultdict[str | None, list[str]](list)
    for key, node in nodes.items():
        children[parent if (parent := text_in(node, "parent")) in nodes else None].append(key)
    # A node that is left out hands its place, and any thoughts, on to its children.
    places: dict[str, int | None] = {}
    stack: list[tuple[str, int | None, str]] = [(key, None, "") for key in children[None][::-1]]
    while stack:
        key, place, thoughts = stack.pop()
        source = nodes[key].get("message")
        if text_in(source, "content", "content_type") == "thoughts":
            steps = [text_in(each, "content") for each in list_in(source, "content", "thoughts")]
            thoughts = "\n\n".join(filter(None, [thoughts, *steps]))
        elif isinstance(source, dict) and (message := _message(found, source, bundle)):
            if message.role == MessageRole.ASSISTANT:
                message.reasoning = thoughts
            elif message.role == MessageRole.TOOL:
                _answer(message, None if place is None else found.messages[place])
            place, thoughts = found.add(message, place), ""
        places[key] = place
        order = {str(child): rank for rank, child in enumerate(list_in(nodes[key], "children"))}
        following = sorted(children[key], key=lambda child: order.get(child, len(order)))
        stack += [(child, place, thoughts) for child in reversed(following)]
    if len(places) < len(nodes):
        found.notes.add("Some messages hang on no conversation's beginning, and were left out.")
    found.head = places.get(text_in(record, "current_node"))
    if found.head is None and found.messages:
        found.head = found.messages[-1].id
    return found


def _message(found: Conversation, source: dict[str, Any], bundle: Bundle) -> SessionMessage | None:
    role, kind = text_in(source, "author", "role"), text_in(source, "content", "content_type")
    metadata = source["metadata"] if isinstance(source.get("metadata"), dict) else {}
    if role == "system":
        shown = metadata.get("is_user_system_message")
    else:
        shown = not metadata.get("is_visually_hidden_from_conversation")
    if not shown or kind in _NOT_SPOKEN or role not in ("system", "user", "assistant", "tool"):
        return None
    text, files = _text(source.get("content")), _files(found, source, bundle)
    if not (text or files):
        if not kind.endswith(("text", "code", "output", "display")):
            found.notes.add(f"Content of the type {kind[:40]!r} was left out.")
        return None
    message = SessionMessage(
        role=MessageRole(role),
        text=text,
        files=files,
        created_at=moment(source.get("create_time")) or found.created_at,
    )
    if role == "tool":
        message.tool_name = text_in(source, "author", "name") or None
    elif role == "assistant":
        message.model = text_in(metadata, "model_slug") or None
        stopped = text_in(metadata, "finish_details", "type") in ("interrupted", "max_tokens")
        message.incomplete = stopped or text_in(source, "status") == "in_progress"
        if (recipient := text_in(source, "recipient")) not in ("", "all"):
            call = ToolCall(tool_name=re.sub(r"\W", "_", recipient), arguments={"input": text})
            message.text, message.requested_actions = "", [call]
    return message


def _answer(message: SessionMessage, before: SessionMessage | None) -> None:
    if before and before.requested_actions:
        message.tool_call_id = before.requested_actions[0].id


def _text(content: Any) -> str:
    parts = [p if isinstance(p, str) else text_in(p, "text") for p in list_in(content, "parts")]
    parts += [text_in(content, key) for key in ("text", "result")]
    return _ENTITY.sub(r"\1", _CITATION.sub("", "\n\n".join(filter(None, parts))))


def _files(found: Conversation, source: dict[str, Any], bundle: Bundle) -> list[SessionFile]:
    uploads = list_in(source, "metadata", "attachments")
    names = {text_in(each, "id"): text_in(each, "name") for each in uploads}
    pointers = [
        text_in(part, "asset_pointer")
        for part in list_in(source, "content", "parts")
        if text_in(part, "content_type") == "image_asset_pointer"
    ]
    plots = list_in(source, "metadata", "aggregate_result", "messages")
    pointers += [text_in(plot, "image_url") for plot in plots]
    pictures = [pointer.rpartition("://")[2] for pointer in pointers]
    files = []
    for asset in filter(None, dict.fromkeys([*pictures, *names])):
        name = names.get(asset) or asset
        if read := bundle.asset(asset):
            files.append(found.attach(name, read))
        else:
            files.append(found.missing(name))
    return files
