"""A growing text box in which Enter submits."""

from dataclasses import dataclass
from typing import cast

from textual import events
from textual.message import Message
from textual.widgets import TextArea

from agentdesk.domain.text import printable
from agentdesk.ui.actions import Keys
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.widgets.in_step import run_own_binding

_FOLD_ABOVE = 20_000
"""Characters. Laying out more would hold up the screen."""


class Editor(TextArea):
    """A text area for what the user writes.

    Text that is huge, or holds control characters, stands in it as one short label.
    """

    DEFAULT_CSS = """
    Editor, Editor:focus {
        height: auto;
        max-height: 10;
        padding: 0 1;
        background: transparent;
        border: round $border-blurred;
        border-title-color: $text-muted;
        border-subtitle-color: $text-muted;
    }
    Editor:focus { border: round $border; }
    """

    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self, value: str = "", placeholder: str = "", id: str | None = None) -> None:
        self._folded: dict[str, str] = {}
        super().__init__(self._fold(value), highlight_cursor_line=False, id=id)
        self.placeholder = placeholder
        self.cursor_blink = False

    @property
    def keys(self) -> Keys:
        return cast(BaseApp, self.app).keys

    @property
    def value(self) -> str:
        text = self.text
        for label, whole in self._folded.items():
            text = text.replace(label, whole)
        return text

    @value.setter
    def value(self, text: str) -> None:
        self._folded.clear()
        self.load_text(self._fold(text))
        self.move_cursor(self.document.end)

    def submit(self) -> None:
        self.post_message(self.Submitted(self.value))

    def handle_key_now(self, key: str) -> bool:
        """Act on a key in step with typing, which a binding would lag behind. True if taken."""
        if key in self.keys.of("send"):
            self.submit()
        elif key in self.keys.of("newline"):
            self.type_in("\n")
        else:
            return False
        return True

    def type_in(self, text: str) -> None:
        self.move_cursor(self.replace(self._fold(text), *self.selection).end_location)

    async def on_key(self, event: events.Key) -> None:
        if self.handle_key_now(event.key):
            event.stop().prevent_default()
        else:
            await run_own_binding(self, event)

    def on_paste(self, event: events.Paste) -> None:
        event.stop().prevent_default()
        self.pasted(event.text.replace("\r\n", "\n").replace("\r", "\n"))

    def pasted(self, text: str) -> None:
        self.type_in(text)

    def _fold(self, text: str) -> str:
        if len(text) <= _FOLD_ABOVE and printable(text) == text.replace("\r\n", "\n"):
            return text
        label = f"[Text {len(self._folded) + 1}: {len(text):,} characters]"
        self._folded[label] = text
        return label
