"""The first-run screen: choose a model, and get an agent."""

import asyncio
from typing import ClassVar, cast

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import OptionList, ProgressBar, Static
from textual.worker import Worker

from agentdesk.domain.errors import AgentdeskError
from agentdesk.domain.progress import Progress
from agentdesk.domain.specs import AgentSpec
from agentdesk.domain.text import one_line, printable
from agentdesk.engine.desk import Desk
from agentdesk.local.discovery import server_on
from agentdesk.local.offers import download_offers, file_offers, has_openai_key
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.dialogs.dialog import Dialog
from agentdesk.ui.first_run.interview import Interview
from agentdesk.ui.first_run.offer_list import Offer, OfferList, Other
from agentdesk.ui.widgets.key_hints import Hint, KeyHints


class FirstRunScreen(Screen[AgentSpec | None]):
    """Dismisses with the agent that it has saved, or with None on Esc."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "back", "Back", id="dialog.back")]
    AUTO_FOCUS = "OfferList"
    DEFAULT_CSS = """
    FirstRunScreen {
        align: center middle;
        & #page { width: 100%; max-width: 92; height: 100%; max-height: 26; padding: 0 1; }
        & #welcome { padding: 1 2 0 2; }
        & #news { height: auto; max-height: 7; padding: 0 2; }
        & #status.failed { color: $text-error; }
        & #status, & ProgressBar { display: none; }
        & Bar { width: 1fr; }
        & KeyHints { margin: 0 2; }
    }
    """

    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self._interview = Interview(desk, self._ask, self._show_progress)
        self._offers = OfferList()
        self._status = Static(id="status")
        self._bar = ProgressBar()
        self._keys = KeyHints()
        self._choosing: Worker[None] | None = None
        self._shown: object = None

    def compose(self) -> ComposeResult:
        welcome = Content.assemble(
            ("Add a model" if self._desk.agents.ids() else "Welcome to agentdesk", "bold"),
            ("\nChoose a model. Nothing leaves this machine unless you pick it.", "dim"),
        )
        with Vertical(id="page"):
            yield Static(welcome, id="welcome")
            yield self._offers
            yield Vertical(self._status, self._bar, id="news")
            yield self._keys

    def on_mount(self) -> None:
        self._set_busy(False)
        others = [other for other in Other if other is not Other.OPENAI or has_openai_key()]
        self._offers.add_offers(*download_offers(), *others)
        self.run_worker(self._find_files())
        for port in dict.fromkeys(self._desk.config.local.discovery_ports):
            self.run_worker(self._find_server(port))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if not self._choosing and (offer := self._offers.offer_at(event.option_index)):
            self._choosing = self.run_worker(self._choose(offer))

    def action_back(self) -> None:
        if self._choosing:
            self._choosing.cancel()
        else:
            self.dismiss(None)

    async def _find_files(self) -> None:
        self._offers.add_offers(*await asyncio.to_thread(file_offers, self._desk.folders))

    async def _find_server(self, port: int) -> None:
        if server := await server_on(port):
            self._offers.add_offers(server)

    async def _choose(self, offer: Offer) -> None:
        self._say("")
        self._set_busy(True)
        try:
            if spec := await self._interview.agent_for(offer):
                spec.id = self._desk.agents.free_id("assistant")
                await asyncio.to_thread(self._desk.agents.save, spec)
                self.dismiss(spec)
        except AgentdeskError as error:
            self._say(f"✗ {error}", failed=True)
        except asyncio.CancelledError:
            self._say("Stopped. Choose it again to go on." if self._bar.display else "")
            raise
        finally:
            self._choosing = None
            self._set_busy(False)

    async def _ask(self, question: Dialog[str]) -> str | None:
        self._say("")
        return await self.app.push_screen_wait(question)

    def _show_progress(self, progress: Progress) -> None:
        # A download reports thousands of times a second.
        if (step := (progress.stage, progress.done // 1_000_000)) == self._shown:
            return
        self._say(one_line(f"{progress.stage}  {progress.amount if progress.total else ''}"))
        self._shown = step
        self._bar.display = bool(progress.total)
        self._bar.update(total=progress.total or 1, progress=progress.done)

    def _say(self, text: str, *, failed: bool = False) -> None:
        self._shown = None
        self._status.update(Content(printable(text)))
        self._status.set_class(failed, "failed").display = bool(text)

    def _set_busy(self, busy: bool) -> None:
        self._bar.display = False
        self._offers.disabled = busy
        key = cast(BaseApp, self.app).keys.widget_label("dialog.back", "escape")
        back = Hint(key, "cancel" if busy else "not now", self.action_back)
        choose = Hint("enter", "choose", self._offers.action_select)
        self._keys.show([back] if busy else [choose, back])
        if not busy:
            self.set_focus(self._offers)
