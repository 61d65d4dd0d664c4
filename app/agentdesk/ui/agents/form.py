"""The dialog that edits an agent, as a form or as the text of its file."""

from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from agentdesk.domain.errors import AgentdeskError, DefinitionError, StaleDecisionError
from agentdesk.domain.events import StatusEvent
from agentdesk.domain.specs import AgentSpec
from agentdesk.engine.agent import Agent
from agentdesk.engine.assignment import check_agent
from agentdesk.engine.desk import Desk
from agentdesk.service.agents import model_choices, try_agent
from agentdesk.store.agent_files import as_toml, has_comments
from agentdesk.system.threads import in_thread
from agentdesk.ui.agents.fields import Fields, Page
from agentdesk.ui.dialogs.dialog import Confirm, Dialog
from agentdesk.ui.dialogs.picker import Item, Picker
from agentdesk.ui.widgets import plain
from agentdesk.ui.widgets.key_hints import Hint


class AgentForm(Dialog[bool]):
    """Dismisses with True once it has saved. A file that the form would damage opens as text."""

    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "Save", id="agent.form.save", priority=True),
        Binding("ctrl+t", "flip", "Form or TOML", id="agent.form.toml", priority=True),
        Binding("ctrl+l", "list", "List", id="agent.form.list", priority=True),
        Binding("ctrl+r", "test", "Test", id="agent.form.test", priority=True),
    ]
    DEFAULT_CSS = """
    AgentForm {
        & #source { height: 1fr; max-height: 100%; }
        & #outcome { height: auto; max-height: 4; margin: 0 1; }
    }
    """

    def __init__(self, desk: Desk, agent_id: str, source: str, tools: Mapping[str, str]) -> None:
        super().__init__(f"Agent {agent_id}", large=True)
        self._desk = desk
        self._agent_id = agent_id
        self._opened_with = source
        self._on_disk = self._read_file()
        self._fields = Fields(tools)
        self._fields.display = False
        self._source = Page(source, id="source")
        self._outcome = Static(id="outcome")

    def body(self) -> ComposeResult:
        yield from (self._source, self._outcome)

    def hints(self) -> Sequence[Hint]:
        key = self.keys.widget_label
        return [
            Hint(key("agent.form.save", "ctrl+s"), "save", self.action_save),
            Hint(key("agent.form.toml", "ctrl+t"), "form or TOML", self.action_flip),
            Hint(key("agent.form.list", "ctrl+l"), "list", self.action_list),
            Hint(key("agent.form.test", "ctrl+r"), "test", self.action_test),
        ]

    def on_mount(self) -> None:
        self.action_flip()

    def action_flip(self) -> None:
        self._attempt(self._flip())

    def action_save(self) -> None:
        self._attempt(self._save())

    def action_list(self) -> None:
        self._attempt(self._list())

    def action_test(self) -> None:
        self._attempt(self._test())

    def action_back(self) -> None:
        self._attempt(self._back())

    async def _flip(self) -> None:
        if self._fields.display:
            self._source.value = self._text()
        else:
            spec = self._spec()
            if has_comments(self._source.value):
                return self._say("The file has comments, which the form would lose.")
            if not self._fields.is_attached:  # Drawing it with the dialog would hold the screen.
                await self.wait_for_refresh()
                await self.mount(self._fields, before=self._source)
            self._fields.show(spec)
        self._fields.display, self._source.display = self._source.display, self._fields.display
        (self._source if self._source.display else self._fields.boxes["type"]).focus()

    async def _save(self) -> None:
        await in_thread(check_agent, Agent(self._spec()), self._desk)
        seen, self._on_disk = self._on_disk, self._read_file()
        if seen != self._on_disk:
            raise StaleDecisionError(
                "The file was changed outside agentdesk meanwhile.", "Save again to replace it."
            )
        self._desk.agents.save_source(self._agent_id, self._text())
        self.leave(True)

    async def _list(self) -> None:
        if not self._fields.display:
            raise DefinitionError("The lists fill in the form, not the text.")
        box = self._fields.boxes["type"]
        if self.focused is box:
            providers = (await in_thread(self._desk.plugins.providers)).values()
            items = [Item(each.name, each.name, each.description) for each in providers]
        else:
            self._say("Asking for the models…")
            box = self._fields.boxes["model"]
            items = [Item(name, name) for name in await model_choices(self._desk, self._spec())]
            self._say("")
        picker = Picker(str(box.border_title), items, start=box.value)
        chosen = await self.app.push_screen_wait(picker)
        box.value = chosen or box.value

    async def _test(self) -> None:
        def report(status: StatusEvent) -> None:
            self._say(f"{status.text}…")

        self._say("Connecting…")
        model = await try_agent(self._desk, self._spec(), report)
        window = f", with a window of {model.context_size:,} tokens" if model.context_size else ""
        self._say(f"✓ {model.name} answers{window}.", "$text-success")

    async def _back(self) -> None:
        try:
            changed = self._text() != self._opened_with
        except AgentdeskError:
            changed = True
        question = Confirm("Leave without saving?", "Your changes will be lost.", "leave")
        sure = await self.app.push_screen_wait(question) if changed else None
        if sure or not changed:
            self.call_later(self.leave, None)

    def _text(self) -> str:
        """The file as it would be saved. An untouched form leaves it as it was written."""
        text = self._source.value
        if not self._fields.display:
            return text
        spec = self._fields.read()
        return text if spec == self._desk.agents.parse(self._agent_id, text) else as_toml(spec)

    def _spec(self) -> AgentSpec:
        return self._desk.agents.parse(self._agent_id, self._text())

    def _read_file(self) -> str | None:
        agents = self._desk.agents
        return agents.source(self._agent_id) if agents.path(self._agent_id).exists() else None

    def _say(self, text: str, style: str = "$text-muted") -> None:
        self._outcome.update(plain.text(text, style))

    def _attempt(self, work: Coroutine[Any, Any, None]) -> None:
        async def run() -> None:
            self._say("")
            try:
                await work
            except AgentdeskError as error:
                self._say(f"✗ {error}", "$text-error")
            if self._source.display:
                self._source.focus()

        self.workers.cancel_node(self)
        self.run_worker(run())
