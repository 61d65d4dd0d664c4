"""The approval pane: the open session's waiting calls, one at a time."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from agentdesk.domain.calls import CallState, ToolCall, ToolType
from agentdesk.domain.text import revealed
from agentdesk.engine.call_states import DECIDABLE
from agentdesk.engine.inbox import needs_a_person
from agentdesk.ui.actions import ACTIONS, Keys, bindings_for
from agentdesk.ui.approval.looks import Look, blocks_of, look_of, rules_on_show
from agentdesk.ui.pager.code_view import CodeView
from agentdesk.ui.pager.pager import paging_bindings
from agentdesk.ui.widgets import plain
from agentdesk.ui.widgets.key_hints import Hint, KeyHints

SETTLE_SECONDS = 0.3
"""A key this soon after a call has appeared was meant for what was there before."""


class ApprovalPane(Vertical, inherit_bindings=False):
    """Shows the open session's waiting calls, one at a time.

    It can have focus only after the user has asked for it, so typing never decides a call.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        *bindings_for("approval"),
        Binding(ACTIONS["call.previous"].keys, "step(-1)", id="call.previous"),
        Binding(ACTIONS["call.next"].keys, "step(1)", id="call.next"),
        Binding("up", "lines(-1)", "Scroll up", id="call.scroll_up"),
        Binding("down", "lines(1)", "Scroll down", id="call.scroll_down"),
        *paging_bindings("call"),
    ]
    DEFAULT_CSS = """
    ApprovalPane {
        display: none;
        height: auto;
        padding: 0 1;
        border-subtitle-color: $text-muted;
        &.approval { border: round $warning; }
        &.question { border: dashed $primary; }
        &.job { border: dashed $accent; }
        &.interrupted { border: round $error; }
        &:focus { background: $surface; border-title-style: bold reverse; }
        & CodeView { height: auto; max-height: 35vh; }
        &.job CodeView { max-height: 5; }
        & #why { height: auto; max-height: 3; }
        & #rules { height: auto; }
        & #more { display: none; height: 1; }
        &.job #more { height: 0; }
    }
    """

    def __init__(self, keys: Keys, act: Callable[[str], None], leave: Callable[[], object]) -> None:
        """`leave` moves the focus away, once nothing here needs the user."""
        super().__init__()
        self.call: ToolCall | None = None
        self.deciding = False
        """While a decision's dialog opens, what is typed for it must not count as another."""
        self._keys = keys
        self._act = act
        self._leave = leave
        self._calls: Sequence[ToolCall] = ()
        self._since = 0.0
        self._titles = Content(), Content()
        self._why = Static(id="why")
        self._view = CodeView()
        self._view.can_focus = False
        self._more = Static(id="more")
        self._rules = Static(id="rules")
        self._hints = KeyHints()

    @property
    def calls(self) -> Sequence[ToolCall]:
        return self._calls

    @property
    def settled(self) -> bool:
        return not self.deciding and time.monotonic() - self._since >= SETTLE_SECONDS

    def compose(self) -> ComposeResult:
        yield from (self._why, self._view, self._more, self._rules, self._hints)

    def show(self, calls: Sequence[ToolCall]) -> None:
        """Stay on the call that is shown, unless it has no focus and another is more pressing.

        An approval holds up the turn, and so goes before a question, which goes before a job.
        """
        if calls == self._calls or not self.is_mounted:
            return
        self._calls = calls
        needing = list(filter(needs_a_person, calls))
        needing = [call for call in needing if call.state in DECIDABLE] or needing
        same = [call for call in calls if self.call and call.id == self.call.id]
        staying = same and (same[0] in needing or (self.has_focus and same[0].state == self._state))
        if not staying and not needing and self.has_focus:
            self._leave()
        self._present(next(iter(same if staying else needing or same or calls), None))

    def attend(self, call_id: str = "") -> None:
        """Take focus, at the user's word."""
        self._present(next((call for call in self._calls if call.id == call_id), self.call))
        if self.call:
            self.can_focus = True
            self.focus()

    def action_step(self, step: int) -> None:
        if self.call:
            self._present(self._calls[(self._calls.index(self.call) + step) % len(self._calls)])
            self._since = 0

    def action_lines(self, lines: int) -> None:
        self._view.scroll_lines(lines)

    def action_page(self, pages: int) -> None:
        self._view.action_page(pages)

    def action_seek(self, share: float) -> None:
        self._view.action_seek(share)

    def on_click(self) -> None:
        self.attend()

    def on_code_view_overflow(self, event: CodeView.Overflow) -> None:
        where = "↓ More below" if event.below else "↑ More above"
        advice = f". Scroll, or see all of it with {self._keys.label('call.view')}."
        self._more.update(
            plain.text(where, "bold $text-warning") + plain.text(advice, "$text-muted")
        )
        self._more.display = event.above or event.below

    def on_focus(self) -> None:
        self._show_hints(focused=True)

    def on_blur(self) -> None:
        # A dialog or another window takes focus only for a while.
        self.can_focus = self.is_attached and self.screen.focused is self
        self._show_hints(focused=self.can_focus)

    @property
    def _state(self) -> CallState | None:
        return self.call.state if self.call else None

    def _present(self, call: ToolCall | None) -> None:
        before, self.call = self.call, call
        self.display = call is not None
        if call is None or not (look := look_of(call)):
            return
        identity = (call.id, call.revision, call.state)
        same = before and (before.id, before.revision, before.state) == identity
        if not same:
            self._since = time.monotonic()
        self.set_classes(look.kind)
        where = plain.text(f"in {revealed(plain.folder(call.workspace, 70))}")
        if (titles := (self._title(call, look), where)) != self._titles:
            self.border_title, self.border_subtitle = self._titles = titles  # This repaints it all.
        if (why := _note(call, look)) != self._why.content or not same:
            self._why.update(why)
        self._why.display = bool(why)
        if (rules := self._offered_rules(call)) != self._rules.content:
            self._rules.update(rules)
        self._rules.display = bool(rules)
        if not same or (before and before.output != call.output):
            running, blocks = call.state is CallState.RUNNING, blocks_of(call)
            # A job's few rows go to its output, which is the last block.
            shown = blocks[-1:] if running and call.output else blocks
            self._view.set_blocks(shown, keep_position=bool(same))
            if running:
                self._view.action_seek(1)
        self._show_hints(focused=self.has_focus)

    def _offered_rules(self, call: ToolCall) -> Content:
        if not (rules := rules_on_show(call)):
            return Content()
        lead = f"{self._keys.label('call.session')} allows from now on: "
        return plain.text(lead, "$text-muted") + plain.text(revealed("  ".join(rules)))

    def _title(self, call: ToolCall, look: Look) -> Content:
        count = len(self._calls)
        place = f" {self._calls.index(call) + 1} of {count}" if count > 1 else ""
        lines = sum(each.text.count("\n") + 1 for each in call.review.previews)
        later = call.tool_type is ToolType.ASYNC and call.state is CallState.AWAITING_APPROVAL
        parts = [f"{look.symbol} {look.heading}{place}", revealed(call.tool_name)]
        parts += [
            "in the background" if later else "",
            "edited" if call.edited else "",
            f"{lines} lines" if lines > 6 else "",
        ]
        return plain.line(" · ".join(filter(None, parts)))

    def _show_hints(self, *, focused: bool) -> None:
        if self.call is None or not (look := look_of(self.call)):
            return
        keys, act = self._keys, self._act
        offers = list(look.offers)
        if sum(call.state is CallState.AWAITING_APPROVAL for call in self._calls) > 1:
            offers += [("call.approve_all", "all")] if look.kind == "approval" else []
        offers.append(("call.view", "view"))
        hints = [Hint(keys.label(action), word, partial(act, action)) for action, word in offers]
        if not focused:
            hints.insert(0, Hint(keys.label("approvals"), "then:", self.attend))
        elif len(self._calls) > 1:
            hints.append(Hint(keys.label("call.next"), "next", partial(self.action_step, 1)))
        self._hints.show(hints)


def _note(call: ToolCall, look: Look) -> Content:
    if look.kind == "question" and not call.why_asked:
        return plain.text("A message from the prompt does not answer this:", "$text-muted")
    if call.state is not CallState.RUNNING:
        return plain.text(call.why_asked, look.colour)
    done = "" if call.progress is None else f"{plain.bar(call.progress, 20)}  "
    said = call.progress_text or "It goes on if you quit, and you can keep chatting."
    return plain.text(done, look.colour) + plain.line(said, "$text-muted")
