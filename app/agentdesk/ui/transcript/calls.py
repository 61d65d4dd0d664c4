"""How a tool call and an attached file are drawn."""

from typing import TYPE_CHECKING

from rich.cells import cell_len

from agentdesk.domain.call_labels import JOB_SYMBOL, LABELS
from agentdesk.domain.text import one_line, revealed
from agentdesk.ui.pager.lines import Line, Span, clip, span_width
from agentdesk.ui.pager.listing import Listing, Plain
from agentdesk.ui.pager.sheet import Sheet, Single
from agentdesk.ui.transcript.actions import FullOutput, Toggle, one_row

if TYPE_CHECKING:
    from agentdesk.domain.calls import ToolCall
    from agentdesk.domain.files import SessionFile

_LOOKS = {
    **dict.fromkeys(("awaiting_approval", "awaiting_result", "interrupted"), "warning"),
    **dict.fromkeys(("approved", "running"), "primary"),
    **dict.fromkeys(("failed", "denied"), "error"),
    "done": "success",
    "cancelled": "muted",
}
_MARGIN = Span("  ")
_TAIL_LINES = 12


def call_sheets(call: "ToolCall", is_open: bool) -> list[Sheet]:
    sheets: list[Sheet] = [Single(lambda width: [_headline(call, is_open, width)])]
    if not is_open:
        return sheets
    for preview in call.review.previews:
        sheets.append(Plain(preview.title, "muted", _MARGIN))
        sheets.append(Listing(preview.text, preview.language, 2, "code"))
    if not call.review.previews:
        sheets.append(Listing(_arguments(call), "json", 2, "code"))
    lines = call.output.rstrip().split("\n")
    tail = "\n".join((["…"] if len(lines) > _TAIL_LINES else []) + lines[-_TAIL_LINES:])
    if tail != call.error:
        sheets.append(Plain(tail, "muted", Span("  │ ", "faint")))
    sheets.append(Plain(call.error or "", "error" if call.state == "failed" else "muted", _MARGIN))
    # A call's own record of its files is made before any request, so it cannot say what was sent.
    sheets += [Plain(describe_file(file, sent=False), "muted", _MARGIN) for file in call.files]
    if call.output:
        sheets.append(one_row(_MARGIN, Span("full output", "link", FullOutput(call.id))))
    return sheets


def call_texts(call: "ToolCall") -> list[str]:
    """The text that unfolding the call shows."""
    previews = [preview.text for preview in call.review.previews] or [_arguments(call)]
    return [*previews, call.output, call.error or ""]


def describe_file(file: "SessionFile", *, sent: bool = True) -> str:
    facts = [one_line(file.file_name or file.url or "file", 200)]
    if file.tokens:
        facts.append(f"{file.tokens:,} token{'s' * (file.tokens > 1)}")
    if sent and file.outcome:
        facts.append(file.outcome)
    return "▤ " + " · ".join(facts + [one_line(note, 200) for note in file.notes])


def _arguments(call: "ToolCall") -> str:
    import json

    if call.raw_arguments is not None or not call.arguments:
        return call.raw_arguments or ""
    return json.dumps(call.arguments, indent=2, ensure_ascii=False, default=str)


def _headline(call: "ToolCall", is_open: bool, width: int) -> Line:
    (symbol, word), look = LABELS[call.state], _LOOKS[call.state]
    later = call.tool_type == "async"
    if call.state == "running":
        symbol = JOB_SYMBOL if later else symbol
        word += "" if call.progress is None else f" {call.progress:.0%}"
    head = [Span(f"{symbol} ", look), Span(one_line(call.tool_name, 40), "bold")]
    if later:
        head.append(Span(" async", "italic muted"))
    tail = [Span(f"  {word}", look)] if call.state != "done" else []
    result = "" if is_open else call.error or call.output
    if call.state == "running":
        result = call.progress_text or result.rstrip().rpartition("\n")[2]
    result = one_line(result, width)
    summary = revealed(one_line(call.review.summary or _arguments(call), width))
    # The state must stay in view, and the summary leaves some room for the result.
    room = width - span_width(head + tail)
    room -= min(cell_len(result) + 3, room // 3) if result else 0
    if summary and room > 4:
        head += clip([Span(f"  {summary}")], room).spans
    if result:
        tail.append(Span(f" → {result}", "muted"))
    return clip([span._replace(action=Toggle(call.id)) for span in head + tail], width)
