"""A session's current branch as a Markdown document, for people to read."""

import json
import re
from collections.abc import Callable, Iterator

from agentdesk.domain.messages import SessionMessage, is_result
from agentdesk.domain.text import one_line
from agentdesk.service.transfer.conversation import exported_title
from agentdesk.store.store import Store

_PAGE = 500


def export_markdown(
    store: Store, session_id: str, hide: Callable[[str], str] = str
) -> Iterator[str]:
    """The document in pieces. `hide` takes the keys out of a text."""
    yield f"# {_plain(exported_title(store, session_id, hide) or session_id)}\n"
    for start in range(0, store.messages.length(session_id), _PAGE):
        for message in store.messages.page(session_id, start, start + _PAGE):
            yield hide("".join(f"\n{block}\n" for block in _blocks(message)))


def _blocks(message: SessionMessage) -> Iterator[str]:
    speaker = "Summary" if message.kind == "summary" else message.role.capitalize()
    speaker += " (generated)" if message.kind == "generated" else ""
    names = [
        "Tool" if is_result(message) else speaker,
        message.tool_name,
        message.agent_id,
        message.model,
    ]
    yield f"## {_plain(' · '.join(filter(None, names)))}"
    if message.reasoning:
        yield "\n".join(f"> {line}".rstrip() for line in message.reasoning.strip().splitlines())
    if message.text:
        yield _fenced(message.text) if is_result(message) else _closed(message.text)
    for file in message.files:
        yield f"Attached: {_plain(file.file_name)}"
    for call in message.requested_actions:
        yield f"Call to {_plain(call.tool_name)} ({call.state.replace('_', ' ')}):"
        yield _fenced(json.dumps(call.arguments, ensure_ascii=False, indent=2), "json")
    if message.incomplete:
        yield "*This reply is incomplete.*"


def _plain(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>]|\b_|_\b", r"\\\g<0>", one_line(text, 300))


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * (max(map(len, re.findall("`{3,}", text)), default=2) + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _closed(text: str) -> str:
    """A reply that was cut inside a code block must not swallow the rest of the document."""
    opening = ""
    for fence, rest in re.findall(r"^(`{3,}|~{3,})(.*)", text, re.MULTILINE):
        if not opening:
            opening = "" if "`" in rest else fence
        elif fence.startswith(opening) and not rest.strip():
            opening = ""
    return f"{text.rstrip()}\n{opening}".rstrip()
