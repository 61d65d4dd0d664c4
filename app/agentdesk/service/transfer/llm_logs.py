"""Reads `llm logs --json`: one row for each response, with the prompt that led to it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.messages import MessageRole, SessionMessage, Usage
from agentdesk.service.transfer.conversation import Conversation
from agentdesk.service.transfer.json_stream import list_in, text_in


def read_llm(rows: Sequence[Any]) -> Iterator[Conversation]:
    groups = defaultdict[str, list[Any]](list)
    for number, row in enumerate(rows, 1):
        if not (name := text_in(row, "conversation_id") or text_in(row, "id")):
            raise DefinitionError(f"row {number} has no `conversation_id`.")
        groups[name].append(row)
    for name, group in groups.items():
        group.sort(key=lambda row: (_time(row), text_in(row, "id")))
        title = text_in(group[0], "conversation_name")
        found = Conversation(f"llm:{name}", title, created_at=_time(group[0]), excerpt=True)
        system, waiting = "", list[tuple[str, ToolCall]]()
        for row in group:
            messages = []
            if (given := _joined(found, row, "system")) and given != system:
                messages.append(SessionMessage(role=MessageRole.SYSTEM, text=(system := given)))
            for message in [*messages, *_unfold(found, row, waiting)]:
                message.created_at = _time(row)
                found.append(message)
        yield found


def _unfold(
    found: Conversation, row: Any, waiting: list[tuple[str, ToolCall]]
) -> Iterator[SessionMessage]:
    """A row's results answer an earlier row's calls, unless the server ran them for this one."""
    results = [each for each in list_in(row, "tool_results") if isinstance(each, dict)]
    yield from (
        _result(found, each, waiting) for each in results if not each.get("server_executed")
    )
    files = [
        found.missing(text_in(each, "path") or text_in(each, "url") or text_in(each, "type"))
        for each in list_in(row, "attachments")
    ]
    if (prompt := _joined(found, row, "prompt")) or files:
        yield SessionMessage(text=prompt, files=files)
    waiting[:] = [(_label(each), _call(each)) for each in list_in(row, "tool_calls")]
    counts = {key: row.get(key) for key in ("input_tokens", "output_tokens")}
    yield SessionMessage(
        role=MessageRole.ASSISTANT,
        text=text_in(row, "response"),
        reasoning=text_in(row, "reasoning"),
        model=text_in(row, "resolved_model") or text_in(row, "model") or None,
        usage=Usage.parse(counts, "a row") if any(counts.values()) else None,
        requested_actions=[call for _, call in waiting],
    )
    yield from (_result(found, each, waiting) for each in results if each.get("server_executed"))


def _call(record: Any) -> ToolCall:
    given = record.get("arguments") if isinstance(record, dict) else None
    arguments = given if isinstance(given, dict) else {}
    return ToolCall(tool_name=text_in(record, "name"), arguments=arguments)


def _result(
    found: Conversation, record: Any, waiting: list[tuple[str, ToolCall]]
) -> SessionMessage:
    text, name = text_in(record, "output"), text_in(record, "name")
    message = SessionMessage(role=MessageRole.TOOL, text=text, tool_name=name)
    if entry := next((each for each in waiting if each[0] == _label(record)), None):
        waiting.remove(entry)
        call = entry[1]
        message.tool_call_id = call.id
        if error := text_in(record, "exception"):
            call.state, call.error, found.results[call.id] = CallState.FAILED, error, text
    return message


def _label(record: Any) -> str:
    return text_in(record, "tool_call_id") or text_in(record, "name")


def _joined(found: Conversation, row: Any, key: str) -> str:
    fragments = [text_in(each, "content") for each in list_in(row, f"{key}_fragments")]
    if any(fragment.endswith("...") for fragment in fragments):
        found.notes.add("llm shortens fragments unless `llm logs` is given --expand.")
    own = text_in(row, key)
    return "\n".join(filter(None, [*(each for each in fragments if each not in own), own]))


def _time(row: Any) -> float:
    try:
        when = datetime.fromisoformat(text_in(row, "datetime_utc"))
    except ValueError:
        return 0
    return when.replace(tzinfo=when.tzinfo or UTC).timestamp()
