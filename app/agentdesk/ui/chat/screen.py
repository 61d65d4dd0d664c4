"""The main screen. It paints and takes input at once, and loads the engine behind that."""

import asyncio
import gc
from importlib import import_module
from typing import TYPE_CHECKING, cast

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import Screen

from agentdesk.domain.errors import AgentdeskError
from agentdesk.system.threads import in_thread
from agentdesk.ui.actions import ACTIONS, Keys, bindings_for
from agentdesk.ui.chat.prompt import PromptBox
from agentdesk.ui.chat.status import StatusLine
from agentdesk.ui.gc_tuning import keep_pauses_short
from agentdesk.ui.launch import Launch
from agentdesk.ui.transcript.view import Transcript

if TYPE_CHECKING:
    from agentdesk.ui.app import DeskApp
    from agentdesk.ui.chat.chat import Chat


class Messages(Transcript):
    BINDINGS = bindings_for("transcript")


class Area(Vertical):
    """Textual renders all the widgets of a container when one changes, so each has its own."""

    BLANK = True


class ChatScreen(Screen[None]):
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

    def __init__(self, launch: Launch, keys: Keys) -> None:
        super().__init__()
        self.keys = keys
        self.sidebar = Area(id="sidebar")
        self.transcript = Messages()
        self.prompt = PromptBox()
        self.status = StatusLine()
        self.chat: Chat | None = None
        self._launch = launch
        self._loaded = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield self.sidebar
        yield Area(Area(self.transcript), Area(self.prompt, id="writing"), id="main")
        yield self.status

    def on_mount(self) -> None:
        self.call_after_refresh(self.run_worker, self._load)

    async def ready(self) -> "Chat":
        await self._loaded.wait()
        assert self.chat
        return self.chat

    def act(self, action_id: str, argument: str = "") -> None:
        """Carry out an entry of the action table, if it makes sense now."""
        self.perform(ACTIONS[action_id].handler, argument, action_id=action_id)

    def perform(self, handler: str, *arguments: object, action_id: str | None = None) -> None:
        """Run a function of ui/commands once the engine is there. A failure becomes a toast."""

        async def run() -> None:
            chat = await self.ready()
            if action_id and not ACTIONS[action_id].when(chat):
                return
            module, _, name = handler.partition(".")
            try:
                await getattr(import_module(f"agentdesk.ui.commands.{module}"), name)(
                    chat, *arguments
                )
            except AgentdeskError as error:
                self.app.notify(str(error), severity="error")

        self.run_worker(run(), description=handler)

    def on_editor_submitted(self, event: PromptBox.Submitted) -> None:
        self.perform("turns.submit", event.text)

    def on_text_area_changed(self) -> None:
        if self.chat:
            self.chat.composer.changed()

    def on_transcript_copy(self, event: Transcript.Copy) -> None:
        self.prompt.focus()  # Or what is typed next would act as keys of the transcript.
        self.perform("text.to_clipboard", event.text)

    def on_transcript_open_link(self, event: Transcript.OpenLink) -> None:
        self.perform("text.open_link", event.url)

    def on_transcript_open_call(self, event: Transcript.OpenCall) -> None:
        self.perform("calls.show_output", event.call)

    def on_transcript_switch_branch(self, event: Transcript.SwitchBranch) -> None:
        self.perform("branches.switch", event.message, event.step)

    def on_descendant_focus(self) -> None:
        if self.chat:
            self.chat.readout.show()

    async def on_unmount(self) -> None:
        if self.chat:
            await self.chat.close()

    async def _load(self) -> None:
        app = cast("DeskApp", self.app)
        try:
            module = await in_thread(import_module, "agentdesk.ui.chat.chat")
            chat: Chat = module.Chat(app, self._launch)
            await chat.start()
        except AgentdeskError as error:
            typed = self.prompt.draft
            app.fail(AgentdeskError(f"{error}\nYou had typed:\n\n{typed}") if typed else error)
            return
        self.chat = chat
        self._loaded.set()
        await chat.settle_in()
        if not gc.isenabled():  # `run_app` has taken the process over.
            keep_pauses_short()
            gc.freeze()
            gc.enable()
