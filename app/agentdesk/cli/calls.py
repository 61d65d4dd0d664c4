"""Tool calls in words, and the commands that decide them."""

import json
from collections.abc import Sequence
from textwrap import indent

from agentdesk.domain.call_labels import JOB_SYMBOL, LABELS
from agentdesk.domain.calls import CallState, Preview, ToolCall
from agentdesk.domain.text import one_line, revealed
from agentdesk.engine.inbox import needs_a_person

_VERBS = {
    CallState.AWAITING_APPROVAL: ("approve {}", "deny {}"),
    CallState.AWAITING_RESULT: ('answer {} "TEXT"', "deny {}"),
    CallState.RUNNING: ("cancel {}",),
    CallState.INTERRUPTED: ("approve {}    # runs it again", 'answer {} "TEXT"', "cancel {}"),
    CallState.APPROVED: ("cancel {}",),
}


def title(call: ToolCall) -> str:
    summary = "" if call.approval == "edit" else call.review.summary
    return one_line(f"{call.tool_name} {summary}", 100)


def progress(call: ToolCall) -> str:
    share = "" if call.progress is None else f"{call.progress:.0%}"
    last_line = call.output.rstrip().rpartition("\n")[2].rpartition("\r")[2]
    return one_line(f"{share} {call.progress_text or last_line}")


def outcome_line(call: ToolCall) -> str:
    """For a call that has ended, or a job that runs."""
    if call.state is CallState.RUNNING:
        return f"{JOB_SYMBOL} {title(call)}: running as a job"
    symbol, word = LABELS[call.state]
    if call.state is CallState.DONE:
        return f"{symbol} {title(call)}"
    return f"{symbol} {title(call)}: {word}. {one_line(call.error or '', 200)}".rstrip()


def heading(call: ToolCall) -> str:
    symbol, word = LABELS[call.state]
    if call.state is CallState.RUNNING:
        symbol = JOB_SYMBOL
    elif call.state is CallState.APPROVED:
        word += ", not started"
    return f"{symbol} {word.capitalize()}: {one_line(call.tool_name)}  (call {call.id})"


def quoted(text: str) -> str:
    """Every line behind a bar, so that none can pass for one of ours."""
    return indent(revealed(text), "  │ ", lambda line: True)


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


def details(call: ToolCall) -> str:
    """All that the call would run, where, and why it waits."""
    previews = [] if call.approval == "edit" else call.review.previews
    question = call.review.summary if call.parent_id else ""
    lines = []
    for preview in previews or [Preview(text=question or as_json(call.arguments))]:
        if preview.title:
            lines.append(f"  {_inline(preview.title)}")
        lines.append(quoted(preview.text.removesuffix("\n")))
    if call.answer_schema:
        lines += ["  The answer is JSON that meets:", quoted(as_json(call.answer_schema))]
    if call.state is not CallState.AWAITING_RESULT:
        lines.append(f"  in {_inline(call.workspace)}")
    if call.state is CallState.RUNNING:
        lines += [f"  {so_far}"] if (so_far := progress(call)) else []
    elif call.why_asked:
        lines.append(f"  {_inline(call.why_asked)}")
    if call.state is CallState.INTERRUPTED:
        lines.append("  It may have done part of its work.")
    return "\n".join(lines)


def entry(call: ToolCall) -> str:
    commands = [f"  agentdesk inbox {verb.format(call.id)}" for verb in _VERBS[call.state]]
    return "\n".join([heading(call), details(call), *commands])


def what_waits(calls: Sequence[ToolCall]) -> str:
    """One session's waiting calls, and how to go on."""
    wait = " --wait" if any(call.state is CallState.RUNNING for call in calls) else ""
    lead = "Then go on with" if any(map(needs_a_person, calls)) else "Go on with"
    going_on = f"{lead}: agentdesk resume {calls[0].session_id}{wait}"
    return "\n".join([*map(entry, calls), going_on])


def _inline(text: str) -> str:
    return revealed(text).replace("\n", "‹U+000A›")
