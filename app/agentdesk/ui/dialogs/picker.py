"""Choose one of a list, narrowing it by typing."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input, Static

from agentdesk.ui.dialogs.dialog import Dialog
from agentdesk.ui.widgets import plain
from agentdesk.ui.widgets.in_step import run_own_binding
from agentdesk.ui.widgets.key_hints import Hint
from agentdesk.ui.widgets.rows import Rows

Chosen = TypeVar("Chosen")
SHOWN = 100
"""Rows at a time. Typing reaches the others."""
_TALLEST = 22


@dataclass(frozen=True)
class Item(Generic[Chosen]):
    value: Chosen
    label: str | Content
    detail: str = ""
    """Dim, at the end of the row."""
    below: Content | None = None
    """A second row."""


class _Filter(Input):
    async def on_key(self, event: events.Key) -> None:
        if event.key != "enter":  # It must not overtake the arrows, which are the picker's.
            await run_own_binding(self, event)


class Picker(Dialog[Chosen]):
    """A dialog in which the user picks one item.

    `items` is a list to filter, or a function that finds the items for what has been typed.

    `empty` is shown for a list with nothing in it, and `no_match` when typing leaves nothing.
    """

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", "Up", id="picker.up"),
        Binding("down", "move(1)", "Down", id="picker.down"),
        Binding("pageup", "move(-10)", "Page up", id="picker.page_up"),
        Binding("pagedown", "move(10)", "Page down", id="picker.page_down"),
    ]
    DEFAULT_CSS = """
    Picker {
        & > #frame { height: 22; }
        & Input, & Input:focus {
            height: 1;
            margin-bottom: 1;
            padding: 0 1;
            border: none;
            background: $panel;
        }
        & OptionList { height: 1fr; max-height: 100%; }
    }
    """

    def __init__(
        self,
        title: str,
        items: Sequence[Item[Chosen]] | Callable[[str], Awaitable[Sequence[Item[Chosen]]]],
        *,
        empty: str = "",
        no_match: str = "Nothing matches. Try other words.",
        verb: str = "choose",
        start: Chosen | None = None,
        typed: str = "",
        preview: Callable[[Chosen], object] = lambda value: None,
    ) -> None:
        super().__init__(title)
        self._items = items
        self._verb = verb
        self._start = start
        self._preview = preview
        self._shown: Sequence[Item[Chosen]] = ()
        self._shown_for: str | None = None
        self._filling: asyncio.Task[None] | None = None
        self._input = _Filter(typed, placeholder="Type to search", select_on_focus=False)
        self._input.cursor_blink = False
        self._list = Rows()
        self._list.can_focus = False
        note = empty if empty and not items else no_match
        self._empty = Static(plain.text(note), classes="note")

    @property
    def typed(self) -> str:
        return self._input.value

    def body(self) -> ComposeResult:
        self._empty.display = False
        yield from (self._input, self._empty, self._list)

    def hints(self) -> Sequence[Hint]:
        return [Hint("enter", self._verb, self._choose)]

    def on_mount(self) -> None:
        """A short list leaves the screen behind it in view. Typing never changes the height."""
        if not callable(self._items):
            rows = sum(2 if item.below else 1 for item in self._items[:_TALLEST])
            self.query_one("#frame").styles.height = min(_TALLEST, max(rows, 4) + 6)

    def on_resize(self, event: events.Resize) -> None:
        self._shown_for = None
        self._refill()

    def on_input_changed(self) -> None:
        self._refill()

    async def on_input_submitted(self) -> None:
        await self._fill()
        self._choose()

    def on_option_list_option_highlighted(self) -> None:
        if self._list.highlighted is not None:
            self._preview(self._shown[self._list.highlighted].value)

    def on_option_list_option_selected(self) -> None:
        self._choose()

    async def action_move(self, rows: int) -> None:
        await self._fill()
        if self._list.highlighted is not None:
            self._list.highlighted = max(0, self._list.highlighted + rows)

    def _choose(self) -> None:
        if self._list.highlighted is not None:
            self.leave(self._shown[self._list.highlighted].value)

    def _refill(self) -> None:
        if self._filling:
            self._filling.cancel()
        self._filling = asyncio.create_task(self._fill())
        self.run_worker(self._filling)

    async def _fill(self) -> None:
        if (typed := self.typed) == self._shown_for:
            return
        items = await self._items(typed) if callable(self._items) else matching(self._items, typed)
        if typed == self._shown_for:
            return
        self._shown, self._shown_for = items[:SHOWN], typed
        width = min(76, self.app.size.width) - 7
        self._list.set_options(_row(item, width) for item in self._shown)
        values = [item.value for item in self._shown]
        start = next((i for i, value in enumerate(values) if value == self._start and not typed), 0)
        self._list.highlighted = start if values else None
        self._empty.display = not values


def matching(items: Sequence[Item[Chosen]], typed: str) -> list[Item[Chosen]]:
    """Those with every typed word; first the ones that begin with what was typed."""
    words = typed.casefold().split()
    found = [
        item
        for item in items
        if all(word in f"{item.label} {item.detail}".casefold() for word in words)
    ]
    return sorted(
        found, key=lambda item: not str(item.label).casefold().startswith(" ".join(words))
    )


def _row(item: Item[Chosen], width: int) -> Content:
    label = item.label if isinstance(item.label, Content) else plain.line(item.label)
    room = max(width // 2, width - label.cell_length - 2)
    row = " " + plain.spread(label, plain.line(item.detail, "$text-muted", room), width)
    return Content.assemble(row, "\n ", item.below) if item.below else row
