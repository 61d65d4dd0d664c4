"""The main screen's layout, and the commands that its widgets' messages run."""

import asyncio
from collections.abc import Awaitable, Callable

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import Screen

from agentdesk.ui.actions import ActionTable, Keys, bindings_for
from agentdesk.ui.chat.prompt import PromptBox
from agentdesk.ui.chat.status import StatusLine
from agentdesk.ui.command_runner import CommandRunner
from agentdesk.ui.transcript.view import Transcript


class Messages(Transcript):
    """The transcript, with the keys of its actions."""

    BINDINGS = bindings_for("transcript")


class Area(Vertical):
    """A part of the main screen.

    Textual renders all the widgets of a container when one changes, so each has its own.
    """

    BLANK = True


class ChatScreen(Screen[None]):
    """The main screen: sidebar, transcript, prompt and status line."""

    AUTO_FOCUS = "PromptBox"
    BINDINGS = bindings_for("screen")
    DEFAULT_CSS = """
    ChatScreen {
        layout: horizontal;
        & #sidebar { width: 28; }
        & #main { width: 1fr; }
        & #writing { height: auto; }
        & #queue { display: none; height: 1; padding: 0 2; text-wrap: nowrap; }
        & Messages { margin: 0 0 0 1; }
        &.narrow #sidebar, &.wide.toggled #sidebar { display: none; }
        &.narrow.toggled #sidebar { display: block; }
    }
    """

    def __init__(
        self, actions: ActionTable, keys: Keys, load: Callable[[], Awaitable[None]]
    ) -> None:
        """`load` runs after the first frame. It fills in the three callbacks."""
        super().__init__()
        self.keys = keys
        self.commands = CommandRunner(self, actions)
        self.sidebar = Area(id="sidebar")
        self.transcript = Messages()
        self.prompt = PromptBox()
        self.status = StatusLine()
        self.sending = asyncio.Lock()
        """Keeps messages in the order in which they were sent."""
        self.typed: Callable[[], None] = lambda: None
        self.focus_moved: Callable[[], None] = lambda: None
        self.closing: Callable[[], Awaitable[None]] | None = None
        self._load = load

    def compose(self) -> ComposeResult:
        yield self.sidebar
        yield Area(Area(self.transcript), Area(self.prompt, id="writing"), id="main")
        yield self.status

    def on_mount(self) -> None:
        self.call_after_refresh(self.run_worker, self._load)

    def on_editor_submitted(self, event: PromptBox.Submitted) -> None:
        self.commands.perform("turns.submit", event.text)

    def on_text_area_changed(self) -> None:
        self.typed()

    def on_transcript_copy(self, event: Transcript.Copy) -> None:
        self.prompt.focus()  # Or what is typed next would act as keys of the transcript.
        self.commands.perform("text.to_clipboard", event.text)

    def on_transcript_open_link(self, event: Transcript.OpenLink) -> None:
        self.commands.perform("text.open_link", event.url)

    def on_transcript_open_call(self, event: Transcript.OpenCall) -> None:
        self.commands.perform("calls.show_output", event.call)

    def on_transcript_switch_branch(self, event: Transcript.SwitchBranch) -> None:
        self.commands.perform("branches.switch", event.message, event.step)

    def on_descendant_focus(self) -> None:
        self.focus_moved()

    async def on_unmount(self) -> None:
        if self.closing:
            await self.closing()
