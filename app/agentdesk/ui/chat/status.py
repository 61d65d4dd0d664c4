"""The bottom line: who answers, what is being waited for, the last reply's figures, and keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from textual import events
from textual.content import Content
from textual.widget import Widget

from agentdesk.ui.widgets import plain
from agentdesk.ui.widgets.key_hints import Hint, click_row, fitting, row_of

if TYPE_CHECKING:
    from agentdesk.domain.events import StatusEvent
    from agentdesk.domain.messages import Usage
    from agentdesk.domain.specs import AgentSpec

_GAP = "   "
_LONG_WAIT = 5
"""Seconds. From then on a clock shows that the app is still waiting, and for how long."""


@dataclass(frozen=True)
class Status:
    """What the status line shows, apart from keys."""

    who: str = ""
    activity: "StatusEvent | None" = None
    waited: int = 0
    usage: "Usage | None" = None


def model_or_server(agent: "AgentSpec") -> str:
    """Of a URL only the host, since its query may hold a key."""
    return plain.last_part(agent.model or urlsplit(agent.base_url or "").netloc)


def who(agent: "AgentSpec | None") -> str:
    if agent is None:
        return ""
    model = model_or_server(agent).removesuffix(".gguf")
    named = model.lower() not in agent.id.lower()
    notes = [
        model * named,
        "no reasoning" if not agent.reasoning else "",
        "sandbox" if agent.sandbox else "",
    ]
    return " · ".join(filter(None, [agent.id, *notes]))


class StatusLine(Widget):
    """The bottom line of the main screen."""

    DEFAULT_CSS = "StatusLine { dock: bottom; height: 1; padding: 0 1; }"
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._status = Status()
        self._hints: Sequence[Hint] = ()
        self._shown: Sequence[Hint] = ()

    def show(self, status: Status, hints: Sequence[Hint]) -> None:
        if (status, [hint[:2] for hint in hints]) != (self._status, [h[:2] for h in self._hints]):
            self._status, self._hints = status, hints
            self.refresh()

    def render(self) -> Content:
        width = self.size.width
        figures = Content(_GAP).join(self._figures())
        first_key = row_of(self._hints[:1]).cell_length + len(_GAP)
        room = max(12, width - figures.cell_length - first_key - len(_GAP))
        who = plain.line(self._status.who).truncate(room, ellipsis=True)
        left = Content(_GAP).join(filter(None, [who, figures]))
        self._shown = fitting(self._hints, max(first_key, width - left.cell_length) - len(_GAP))
        return plain.spread(left, row_of(self._shown), width)

    def on_click(self, event: events.Click) -> None:
        click_row(self._shown, event.x - 1 - self.size.width + row_of(self._shown).cell_length)

    def _figures(self) -> list[Content]:
        if activity := self._status.activity:
            done = "…" if activity.fraction is None else f" {plain.bar(activity.fraction, 8)}"
            if (seconds := self._status.waited) >= _LONG_WAIT:
                done += f" {seconds // 60}:{seconds % 60:02}"
            return [
                plain.line(activity.text, "$text-warning", 60) + plain.text(done, "$text-warning")
            ]
        if not (usage := self._status.usage):
            return []
        figures, used = [], (usage.input_tokens or 0) + (usage.output_tokens or 0)
        if used and usage.context_size:
            share = used / usage.context_size
            style = "$text-warning" if share > 0.8 else "$text-muted"
            figures.append(plain.text(f"context {plain.bar(share)}", style))
        elif used:
            figures.append(plain.text(f"{used:,} tokens", "$text-muted"))
        if speed := usage.tokens_per_second:
            figures.append(plain.text(f"{speed:.{int(speed < 10)}f} tok/s", "$text-muted"))
        if usage.cached_tokens is not None and usage.input_tokens:
            share = usage.cached_tokens / usage.input_tokens
            figures.append(plain.text(f"cache {share:.0%}", "$text-muted"))
        return figures
