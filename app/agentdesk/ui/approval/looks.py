"""How each kind of waiting call is named and shown."""

import json
from typing import NamedTuple

from agentdesk.domain.call_labels import JOB_SYMBOL, LABELS
from agentdesk.domain.calls import CallState, ToolCall, ToolType
from agentdesk.domain.text import revealed
from agentdesk.engine.inbox import proposed_rules
from agentdesk.ui.pager.code_view import PROSE

_LONGEST_RULES = 200


class Look(NamedTuple):
    """How the pane and the sidebar show one kind of waiting call."""

    kind: str
    """Also its CSS class."""
    symbol: str
    colour: str
    word: str
    heading: str
    offers: tuple[tuple[str, str], ...]
    """Action ids, each with a word or two."""


_APPROVAL = Look(
    *("approval", LABELS["awaiting_approval"].symbol, "$text-warning", "approve", "Approve"),
    (
        ("call.approve", "once"),
        ("call.session", "session"),
        ("call.always", "always"),
        ("call.edit", "edit"),
        ("call.deny", "deny"),
    ),
)
_QUESTION = Look(
    *("question", LABELS["awaiting_result"].symbol, "$text-primary", "answer", "Answer"),
    (("call.answer", "answer"), ("call.deny", "decline")),
)
_JOB = Look(
    "job", JOB_SYMBOL, "$text-accent", "running", "Running job", (("call.cancel", "cancel"),)
)
_INTERRUPTED = Look(
    *("interrupted", LABELS["interrupted"].symbol, "$text-error", "cut off", "Interrupted"),
    (
        ("call.approve", "run again"),
        ("call.answer", "answer for it"),
        ("call.edit", "edit"),
        ("call.deny", "drop"),
    ),
)


def look_of(call: ToolCall) -> Look | None:
    """None for a call that is nothing to attend to, such as a sync one that simply runs."""
    if call.state is CallState.RUNNING:
        return _JOB if call.tool_type is ToolType.ASYNC else None
    return {
        CallState.AWAITING_APPROVAL: _APPROVAL,
        CallState.AWAITING_RESULT: _QUESTION,
        CallState.INTERRUPTED: _INTERRUPTED,
    }.get(call.state)


def rules_on_show(call: ToolCall) -> list[str]:
    """The rules that the pane shows, and one key adds. Longer ones are left to a dialog."""
    rules = proposed_rules(call) if call.state is CallState.AWAITING_APPROVAL else []
    return rules if len(revealed("  ".join(rules))) <= _LONGEST_RULES else []


def arguments_of(call: ToolCall, title: str) -> tuple[str, str, str]:
    return title, revealed(json.dumps(call.arguments, ensure_ascii=False, indent=2)), "json"


def blocks_of(call: ToolCall) -> list[tuple[str, str, str]]:
    """All that the call would do, with hidden characters spelled out, and what it has printed."""
    blocks = [(each.title, each.text, each.language) for each in call.review.previews]
    if not blocks and call.parent_id:
        blocks = [("", call.review.summary, PROSE)]
    elif not blocks:
        blocks = [arguments_of(call, "")]
    shown = [(revealed(title), revealed(text), language) for title, text, language in blocks]
    return shown + ([("Output", call.output.rstrip("\n"), "text")] if call.output else [])
