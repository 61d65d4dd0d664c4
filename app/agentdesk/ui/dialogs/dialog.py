"""The frame that every dialog shares, and the simplest dialogs."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, TypeVar, cast

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Static

from agentdesk.ui.actions import Keys
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.pager.code_view import CodeView
from agentdesk.ui.widgets import plain
from agentdesk.ui.widgets.editor import Editor
from agentdesk.ui.widgets.key_hints import Hint, KeyHints

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None]):
    """Dismisses with None on Esc. The class `large` makes it fill the screen."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "back", "Back", id="dialog.back")]
    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        background: $background 70%;
        & > #frame {
            width: 76;
            max-width: 100%;
            height: auto;
            max-height: 100%;
            padding: 0 1;
            background: $surface;
            border: round $border;
            border-title-style: bold;
        }
        &.large > #frame { width: 110; height: 100%; }
        & #frame > KeyHints { dock: bottom; }
        & .note { color: $text-muted; margin: 1 1 0 1; }
        & .problem { color: $text-error; margin: 0 1; }
    }
    """

    def __init__(self, title: str, *, large: bool = False) -> None:
        super().__init__(classes="large" if large else "")
        self._heading = title
        self._key_hints = KeyHints()

    @property
    def keys(self) -> Keys:
        return cast(BaseApp, self.app).keys

    def compose(self) -> ComposeResult:
        with Vertical(id="frame") as frame:
            frame.border_title = plain.line(self._heading)
            yield from self.body()
            self.show_hints()
            yield self._key_hints

    def body(self) -> ComposeResult:
        return ()

    def hints(self) -> Sequence[Hint]:
        return ()

    def show_hints(self) -> None:
        back = Hint(self.keys.widget_label("dialog.back", "escape"), "back", self.action_back)
        self._key_hints.show([*self.hints(), back])

    def action_back(self) -> None:
        self.leave(None)

    def leave(self, answer: Answer | None) -> None:
        """Safe to call twice, as when a key repeats."""
        if self.is_active:
            self.dismiss(answer)


class Ask(Dialog[str]):
    """Asks for some text."""

    AUTO_FOCUS = "Editor"

    def __init__(
        self,
        title: str,
        note: str = "",
        value: str = "",
        placeholder: str = "",
        *,
        proposal: bool = False,
    ) -> None:
        """A value that is only a `proposal` is selected, so that typing replaces it."""
        super().__init__(title)
        self._proposal = proposal
        self._note = note
        self._editor = Editor(value, placeholder)

    def body(self) -> ComposeResult:
        if self._note:
            yield Static(plain.text(self._note), classes="note")
        yield self._editor

    def hints(self) -> Sequence[Hint]:
        return [Hint(self.keys.label("send"), "done", self._editor.submit)]

    def on_mount(self) -> None:
        self._editor.move_cursor(self._editor.document.end, select=self._proposal)

    def on_editor_submitted(self, event: Editor.Submitted) -> None:
        self.leave(event.text.strip())


class Confirm(Dialog[bool]):
    """Asks for a yes, which is the key y and never Enter."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "agree", "Yes", id="dialog.yes"),
        Binding("n", "back", "No", id="dialog.no"),
    ]
    DEFAULT_CSS = "Confirm .note { color: $foreground; margin-bottom: 1; }"

    def __init__(self, title: str, note: str, verb: str) -> None:
        super().__init__(title)
        self._note = note
        self._verb = verb

    def body(self) -> ComposeResult:
        yield Static(plain.text(self._note), classes="note")

    def hints(self) -> Sequence[Hint]:
        return [Hint(self.keys.widget_label("dialog.yes", "y"), self._verb, self.action_agree)]

    def action_agree(self) -> None:
        self.leave(True)


class Viewer(Confirm):
    """Shows (title, text, language) blocks of any size. With a `verb`, y agrees to it."""

    AUTO_FOCUS = "CodeView"

    def __init__(self, title: str, blocks: Iterable[tuple[str, str, str]], verb: str = "") -> None:
        super().__init__(title, "", verb)
        self.add_class("large")
        self._blocks = list(blocks)

    def body(self) -> ComposeResult:
        yield CodeView()

    def hints(self) -> Sequence[Hint]:
        return super().hints() if self._verb else ()

    def on_mount(self) -> None:
        self.query_one(CodeView).set_blocks(self._blocks)

    def action_agree(self) -> None:
        if self._verb:
            super().action_agree()
