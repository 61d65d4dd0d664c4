"""The Line API widget under the transcript and the code view: painting, scrolling, selecting."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import zip_longest
from typing import ClassVar, NamedTuple

from rich.segment import Segment
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Offset, Region
from textual.message import Message
from textual.strip import Strip
from textual.timer import Timer
from textual.widget import Widget

from agentdesk.ui.pager.lines import BLANK, Line, Span, fit, span_width
from agentdesk.ui.pager.marks import Point, Selection, Terms, mark
from agentdesk.ui.pager.palette import Palette
from agentdesk.ui.pager.sheet import Items
from agentdesk.ui.pager.viewport import Viewport

_WHEEL = 3


def paging_bindings(prefix: str) -> list[BindingType]:
    keys = [
        ("pageup", "page(-1)", "page_up", "Page up", "Scroll up by a screen"),
        ("pagedown", "page(1)", "page_down", "Page down", "Scroll down by a screen"),
        ("home", "seek(0)", "top", "Top", "Go to the start"),
        ("end", "seek(1)", "bottom", "Bottom", "Go to the end"),
    ]
    return [
        Binding(key, action, label, show=False, tooltip=tooltip, id=f"{prefix}.{name}")
        for key, action, name, label, tooltip in keys
    ]


class _Painted(NamedTuple):
    """All that decides how a row of the widget looks."""

    line: Line
    selected: tuple[int, int] | None
    cursor: bool
    thumb: bool


class Pager(Widget, can_focus=True):
    ALLOW_SELECT = False
    GUTTER: ClassVar[int] = 0
    """Cells at the left, for the cursor."""
    MAX_WIDTH: ClassVar[int] = 10_000

    @dataclass
    class Copy(Message):
        """The user has selected `text` with the mouse."""

        text: str

    def __init__(self, items: Items, *, follows: bool, id: str | None, classes: str | None) -> None:
        super().__init__(id=id, classes=classes)
        self.auto_links = False
        self._port = Viewport(items, follows=follows)
        self._terms = Terms()
        self._palette: Palette | None = None
        self._painted: list[_Painted] = []
        self._strips: dict[_Painted, Strip] = {}
        self._picked: Selection | None = None
        self._pressed: Point | None = None
        self._grip: int | None = None
        self._pointer = Offset()
        self._drag_timer: Timer | None = None

    @property
    def at_end(self) -> bool:
        """The last line is in view."""
        return self._port.at_end

    def scroll_lines(self, lines: int) -> None:
        """Scroll down, or up for a negative number."""
        self._port.scroll(lines)
        self._paint()

    def action_lines(self, lines: int) -> None:
        self.scroll_lines(lines)

    def action_page(self, pages: int) -> None:
        self.scroll_lines(pages * max(1, self._port.height - 2))

    def action_seek(self, share: float) -> None:
        self._port.seek(share)
        self._paint()

    def _cursor_item(self) -> int | None:
        """The item to mark in the gutter."""
        return None

    def _clicked(self, item: int, action: Hashable) -> None:
        """A click that was not a drag, with the action of the span under it."""

    def _text_width(self, width: int) -> int:
        return max(8, min(width - self.GUTTER - 2, self.MAX_WIDTH))

    def _redraw(self) -> None:
        """Show the content as it is now."""
        width, height = self.size
        width = self._text_width(width)
        if height and (width, height) != (self._port.width, self._port.height):
            self._picked = self._picked if width == self._port.width else None
            self._port.resize(width, height)
        self._port.update()
        self._paint()

    def _paint(self) -> None:
        """Repaint the rows that differ from what is on the screen."""
        thumb, cursor, picked = self._port.thumb(), self._cursor_item(), self._picked
        painted = []
        for y, (place, line) in enumerate(self._port.rows):
            # An item's leading gap is not part of what the cursor marks.
            marked = place.item == cursor and bool(place.block or line.spans)
            painted.append(
                _Painted(line, picked and picked.within(place, line), marked, y in thumb)
            )
        pairs = enumerate(zip_longest(painted, self._painted))
        changed = [y for y, (new, old) in pairs if new != old]
        self._painted = painted
        if changed:
            self.refresh(Region(0, changed[0], self.size.width, changed[-1] - changed[0] + 1))

    def _restyle(self) -> None:
        self._palette = None
        self._strips.clear()
        self.refresh()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._restyle()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._restyle())

    def on_resize(self) -> None:
        self._restyle()
        self._redraw()

    def render_lines(self, crop: Region) -> list[Strip]:
        """Without a border or padding to add, a row that only moved keeps its encoded form."""
        if self.styles.gutter.totals != (0, 0):
            return super().render_lines(crop)
        strips = [self.render_line(y) for y in crop.line_range]
        background = self.background_colors[1]
        for line_filter in self.get_line_filters():
            strips = [strip.apply_filter(line_filter, background) for strip in strips]
        return [strip.crop(*crop.column_span) for strip in strips]

    def render_line(self, y: int) -> Strip:
        return self._strip(self._painted[y]) if y < len(self._painted) else self._line_strip(BLANK)

    def _line_strip(self, line: Line) -> Strip:
        return self._strip(_Painted(line, None, False, False))

    def _strip(self, row: _Painted) -> Strip:
        if (strip := self._strips.get(row)) is None:
            if len(self._strips) > 4 * self._port.height:
                self._strips.clear()
            strip = self._strips[row] = self._draw(row)
        return strip

    def _draw(self, row: _Painted) -> Strip:
        if self._palette is None:
            app, background = self.app, self.background_colors[1]
            self._palette = Palette(app.theme_variables, self.rich_style, background, app.no_color)
        line, width = row.line, self.size.width
        spans = list(line.spans)
        room = self._text_width(width) - span_width(spans)
        spans.append(Span(" " * room))
        if line.fill:
            tinted = spans[line.fill_from :]
            spans[line.fill_from :] = [
                Span(text, f"{line.fill} {look}") for text, look, _ in tinted
            ]
        for start, stop in self._terms.find(line.text):
            spans = mark(spans, start, stop, "match")
        if row.selected:
            spans = mark(spans, *row.selected, "selected")
        spans.insert(
            0, Span(("▎" if row.cursor else "").ljust(self.GUTTER), "primary" if row.cursor else "")
        )
        spare = width - self.GUTTER - self._text_width(width) - 1
        spans += (Span(" " * spare), Span("▐", "faint") if row.thumb else Span(" "))
        segments: list[Segment] = []
        for text, look, _ in spans:
            style = self._palette[look]
            if segments and segments[-1].style is style:
                segments[-1] = Segment(segments[-1].text + text, style)
            elif text:
                segments.append(Segment(text, style))
        if room < 0 or spare < 0:
            return Strip(segments).adjust_cell_length(width, self._palette[""])
        return Strip(segments, width)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.scroll_lines(-_WHEEL)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.scroll_lines(_WHEEL)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button != 1 or not self._port.rows or event.get_content_offset(self) is None:
            return
        self.capture_mouse()
        self._picked = None
        x, y = self._pointer = event.get_content_offset_capture(self)
        if x == self.size.width - 1 and (thumb := self._port.thumb()):
            self._grip = y - thumb.start if y in thumb else len(thumb) // 2
            if y not in thumb:
                self._drag()
        else:
            self._pressed = self._point()
            self._drag_timer = self.set_interval(0.05, self._scroll_past_edge)
        self._paint()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if (pointer := event.get_content_offset_capture(self)) != self._pointer:
            self._pointer = pointer
            self._drag()

    def on_mouse_up(self) -> None:
        pressed, picked = self._pressed, self._picked
        self.release_mouse()
        self._end_drag()
        if pressed and picked:
            if text := picked.text(self._port.items, self._port.width):
                self.post_message(self.Copy(text))
        elif pressed:
            spans = dict(self._port.rows).get(pressed.place, BLANK).spans
            actions = [span.action for span in spans for _ in span.text]
            self._clicked(pressed.place.item, next(iter(actions[pressed.char :]), None))

    def on_mouse_release(self) -> None:
        if self.app.mouse_captured is not self:
            self._end_drag()

    def _end_drag(self) -> None:
        if self._drag_timer:
            self._drag_timer.stop()
        self._pressed = self._grip = self._drag_timer = None

    def _drag(self) -> None:
        if self._grip is not None:
            free = self._port.height - len(self._port.thumb())
            self.action_seek((self._pointer.y - self._grip) / max(free, 1))
        elif self._pressed and self._port.rows:
            self._picked = Selection(self._pressed, self._point())
            self._paint()

    def _scroll_past_edge(self) -> None:
        # The first and last rows count, since the pointer cannot leave the terminal.
        y, last = self._pointer.y, self._port.height - 1
        lines = y - 1 if y <= 0 else max(0, y - last + 1)
        if lines and self._picked and self._pressed:
            if 0 <= y <= last and self._point().place == self._pressed.place:
                return
            self._port.scroll(lines)
            self._drag()

    def _point(self) -> Point:
        """The character under the pointer, or the nearest one."""
        x, y = self._pointer
        rows = self._port.rows
        place, line = rows[min(max(y, 0), len(rows) - 1)]
        if y >= len(rows):
            return Point(place, len(line.text))
        return Point(place, fit(line.text, x - self.GUTTER) if y >= 0 and x > self.GUTTER else 0)
