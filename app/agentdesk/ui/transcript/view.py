"""The transcript widget. Until it has a message it imports neither pydantic nor a parser."""

import asyncio
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType
from textual.events import Click
from textual.message import Message
from textual.reactive import var
from textual.strip import Strip

from agentdesk.domain.text import printable
from agentdesk.ui.pager.lines import Line, Link, Span, span_width, wrap
from agentdesk.ui.pager.marks import Terms
from agentdesk.ui.pager.pager import Pager, paging_bindings
from agentdesk.ui.pager.sheet import Place
from agentdesk.ui.transcript.actions import FullOutput, Switch, Toggle
from agentdesk.ui.transcript.branch import Branch, Source

if TYPE_CHECKING:
    from agentdesk.domain.calls import ToolCall
    from agentdesk.domain.events import RunEvent
    from agentdesk.domain.messages import SessionMessage

_FRAME = 0.1
"""Seconds between repaints of a stream. A local model shares the processor with them."""
_FLOOD_FRAME = 0.4
"""The same while more than a screenful arrives for each, which nobody could read."""


def preload() -> None:
    """Import and warm up what the first reply needs. Safe to call from another thread."""
    from agentdesk.ui.markdown.document import Document
    from agentdesk.ui.pager.code import highlight

    Document("*a*").lines(0, 80)
    for language in ("python", "bash"):
        highlight("a", language)


class Transcript(Pager):
    """The widget that shows a session's messages."""

    DEFAULT_CSS = "Transcript { height: 1fr; color: $foreground; }"
    GUTTER = 1
    MAX_WIDTH = 100
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", "Previous message", id="transcript.previous"),
        Binding("down,j", "move(1)", "Next message", id="transcript.next"),
        Binding("enter,space", "fold", "Unfold reasoning and calls", id="transcript.fold"),
        *paging_bindings("transcript"),
    ]

    empty_text = var("", init=False)
    """Shown in the middle while there are no messages."""
    retry_hint = var("", init=False)
    """Shown under the last reply if it is incomplete or failed."""
    written_elsewhere = var(False, init=False)
    """Another process is running a turn, so a last reply that is incomplete is still arriving."""

    class Copy(Pager.Copy):
        """The user has selected `text` with the mouse."""

    @dataclass
    class OpenLink(Message):
        url: str

    @dataclass
    class OpenCall(Message):
        call: "ToolCall"

    @dataclass
    class SwitchBranch(Message):
        message: "SessionMessage"
        step: int

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        self._branch = Branch()
        super().__init__(self._branch, follows=True, id=id, classes=classes)
        self._cursor: int | None = None
        self._frame: asyncio.TimerHandle | None = None
        self._next_due = 0.0
        self._arrived = 0
        self._pending_jump: int | None = None

    @property
    def current(self) -> "SessionMessage | None":
        """The message under the cursor, else the last one that draws."""
        self._branch.flush()
        depth = self._current_depth()
        entry = None if depth is None else self._branch.entry(depth)
        return entry.message if entry else None

    def code_blocks(self, message: "SessionMessage") -> list[tuple[str, str]]:
        """The language and text of each block of code in the message."""
        from agentdesk.ui.markdown.document import Document

        return Document(message.text).code_blocks()

    def show(self, source: Source | None) -> None:
        """Open another conversation, at its end."""
        self._port.items = self._branch = Branch(source, self.retry_hint)
        self._branch.written_elsewhere = self.written_elsewhere
        self._picked = None
        self.highlight(())
        self.follow()

    def reload(self) -> None:
        """Read the source again, and keep the reading position."""
        self._branch.reload()
        self._redraw()

    def apply(self, event: "RunEvent") -> None:
        """Take in an event of the conversation on show. Kinds that do not draw are ignored."""
        from agentdesk.domain import events

        match event:
            case events.TextDelta():
                self._branch.add_text(event.text)
                self._arrived += len(event.text)
            case events.ReasoningDelta():
                self._branch.add_reasoning(event.text)
            case events.RewriteEvent():
                self._branch.rewrite(event.text, event.reasoning)
            case events.CallEvent():
                self._branch.put_call(event.call)
            case events.MessageEvent():
                self._branch.put(event.message, event.streaming)
                self._redraw()
                return
            case _:
                return
        if self._frame is None:
            self._ask_for_frame(self._next_due - time.monotonic())

    def follow(self) -> None:
        """Go to the end, and stay there as it grows."""
        self._cursor = self._pending_jump = None
        self._port.following = True
        self._redraw()

    def highlight(self, terms: Sequence[str]) -> None:
        self._terms = Terms(terms)
        self._restyle()

    def jump_to(self, depth: int, highlight: Sequence[str] = ()) -> None:
        """Go to a message, and in it to the first line with one of the terms."""
        self.highlight(highlight)
        self._pending_jump = depth
        self._redraw()

    def watch_empty_text(self) -> None:
        self.refresh()

    def watch_retry_hint(self, hint: str) -> None:
        self._branch.retry_hint = hint
        self._branch.changed(len(self._branch) - 1)
        self._redraw()

    def watch_written_elsewhere(self, elsewhere: bool) -> None:
        self._branch.written_elsewhere = elsewhere
        self.reload()

    def focus_on_click(self) -> bool:
        """Or what is typed after a stray click would act as the transcript's keys."""
        return False

    def on_click(self, event: Click) -> None:
        if event.chain == 2 and self._port.rows:
            self._cursor = self._point().place.item
            self.focus()

    def on_focus(self) -> None:
        self.call_later(self._paint)

    def on_blur(self) -> None:
        # A reader who leaves from the end goes on with whatever message is last.
        if self._port.following and self.screen.focused not in (self, None):
            self._cursor = None
        self.call_later(self._paint)

    def action_seek(self, share: float) -> None:
        super().action_seek(share)
        if self._grip is None:
            self._cursor = None if share else self._drawing(0, 1)
            self._paint()

    def action_move(self, step: int) -> None:
        depth, rows = self._current_depth(), self._port.rows
        if depth is None or not rows:
            return
        first, last = rows[0][0].item, rows[-1][0].item
        if not first <= depth <= last:
            self._cursor = first if step > 0 else last
        elif (target := self._drawing(depth + step, step)) is None:
            self._port.scroll(step * 3)
        else:
            self._cursor = target
            self._port.reveal(target)
        self._paint()

    def action_fold(self) -> None:
        if (depth := self._current_depth()) is not None:
            self._toggle(depth, None)
            self._port.reveal(depth)
            self._paint()

    def render_line(self, y: int) -> Strip:
        if self._port.rows:
            return super().render_line(y)
        width = self._text_width(self.size.width)
        lines = wrap([Span(printable(self.empty_text), "muted")], width)
        y -= (self.size.height - len(lines)) // 2
        spans = lines[y].spans if 0 <= y < len(lines) else ()
        left = min(
            (self.size.width - span_width(spans)) // 2 - self.GUTTER, width - span_width(spans)
        )
        return self._line_strip(Line((Span(" " * left), *spans)))

    def _ask_for_frame(self, wait: float) -> None:
        if self._frame:
            self._frame.cancel()
        # Textual's `set_timer` never fires if the process is held up just as the timer starts.
        loop = asyncio.get_running_loop()
        self._frame = loop.call_later(max(wait, 0.001), self.call_next, self._next_frame)

    def _next_frame(self) -> None:
        flood, self._frame, self._arrived = self._arrived > self.size.area, None, 0
        self._next_due = time.monotonic() + (_FLOOD_FRAME if flood else _FRAME)
        port = self._port
        # A reader who has scrolled up into a reply that is still being parsed is at its end.
        below = port.top.item + 1
        rising = not port.following and port.top.item in self._branch.behind
        y = next((y for y, (place, _) in enumerate(port.rows) if place.item >= below), None)
        self._branch.catch_up()
        if rising and y is not None:
            port.go(Place(below), y)
        self._redraw()

    def _paint(self) -> None:
        super()._paint()
        if self._branch.behind:
            self._ask_for_frame(0)

    def _redraw(self) -> None:
        self._branch.flush()
        was_empty = not self._port.rows
        super()._redraw()
        if self._pending_jump is not None and self._port.height:
            depth, self._pending_jump = self._pending_jump, None
            self._jump(depth)
        if was_empty != (not self._port.rows):
            self.refresh()

    def _jump(self, depth: int) -> None:
        entry = self._branch.entry(max(0, min(depth, len(self._branch) - 1)))
        if entry is None:
            return
        if caller := self._branch.caller(entry.message):
            caller.folds[entry.message.tool_call_id or ""] = True
            entry = caller
        entry.unfold(self._terms)
        self._cursor = depth = entry.message.depth
        self._branch.changed(depth)
        self._port.go(Place(depth))
        if entry.behind:
            self._pending_jump = depth
        found = self._terms.first(self._branch.sheet(depth), self._port.width)
        if found and Place(depth, *found) not in dict(self._port.rows[:-2]):
            self._port.go(Place(depth, *found), self._port.height // 3)
        self._paint()

    def _toggle(self, depth: int, fold: str | None) -> None:
        if entry := self._branch.entry(depth):
            top, blocks = self._port.top, len(self._branch.sheet(depth))
            entry.toggle(fold)
            self._branch.changed(depth)
            self._picked = None
            shrank = top.item == depth and len(self._branch.sheet(depth)) <= top.block < blocks
            self._port.go(Place(depth) if shrank else top)

    def _clicked(self, item: int, action: Hashable) -> None:
        if (entry := self._branch.entry(item)) is None:
            return
        if self.has_focus:
            self._cursor = item
        match action:
            case Link(url):
                self.post_message(self.OpenLink(url))
            case Switch(step):
                self.post_message(self.SwitchBranch(entry.message, step))
            case FullOutput(call_id):
                for call in entry.message.requested_actions:
                    if call.id == call_id:
                        self.post_message(self.OpenCall(call))
            case Toggle(fold):
                self._toggle(item, fold)
        self._paint()

    def _cursor_item(self) -> int | None:
        return self._current_depth() if self.has_focus or self._cursor is not None else None

    def _current_depth(self) -> int | None:
        last = len(self._branch) - 1
        return self._drawing(last if self._cursor is None else min(self._cursor, last), -1)

    def _drawing(self, start: int, step: int) -> int | None:
        """The first message from `start`, going by `step`, that draws something."""
        depths = range(start, len(self._branch) if step > 0 else -1, step)
        return next((depth for depth in depths if len(self._branch.sheet(depth))), None)
