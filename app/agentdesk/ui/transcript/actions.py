"""What a click in the transcript can ask for, and the line that opens a fold."""

from dataclasses import dataclass

from agentdesk.ui.pager.lines import Span, clip
from agentdesk.ui.pager.sheet import Single


@dataclass(frozen=True)
class Toggle:
    fold: str
    """`text`, `reasoning`, `files` or a call's id."""


@dataclass(frozen=True)
class Switch:
    step: int


@dataclass(frozen=True)
class FullOutput:
    call_id: str


def one_row(*spans: Span) -> Single:
    return Single(lambda width: [clip(spans, width)])


def fold_label(label: str, fold: str, is_open: bool) -> Span:
    return Span(f"{'▾' if is_open else '▸'} {label}", "muted", Toggle(fold))
