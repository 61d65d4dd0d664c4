"""The palette and help, both made from the action table."""

from importlib import import_module

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from agentdesk.system.threads import in_thread
from agentdesk.ui.actions import ActionTable, Scope
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.command_runner import CommandRunner
from agentdesk.ui.dialogs.dialog import Dialog
from agentdesk.ui.dialogs.picker import Item, Picker
from agentdesk.ui.keymap import SIGNS
from agentdesk.ui.widgets import plain

_PART = 36
_PLACES: dict[str, tuple[Scope, ...]] = {
    "In the prompt": ("prompt",),
    "Anywhere": ("screen", "app"),
    "In the messages, where ↑ and ↓ move and Enter unfolds": ("transcript",),
    "In the approval pane": ("approval",),
    "In the list of sessions": ("sessions",),
    "In the list of agents": ("agents",),
}


class Help(Dialog[None]):
    AUTO_FOCUS = "VerticalScroll"

    def __init__(self, actions: ActionTable) -> None:
        super().__init__("Keys and commands", large=True)
        self._actions = actions

    def body(self) -> ComposeResult:
        # A widget is drawn whole, however little of it is in view.
        lines = self._lines()
        parts = (lines[start : start + _PART] for start in range(0, len(lines), _PART))
        yield VerticalScroll(*(Static(Content("\n").join(part)) for part in parts))

    def _lines(self) -> list[Content]:
        lines = []
        for heading, scopes in _PLACES.items():
            actions = [action for action in self._actions if action.scope in scopes]
            lines += [Content(), plain.text(heading, "bold")] if actions else []
            for action in actions:
                first, *others = [SIGNS.get(key, key) for key in self.keys.of(action.id)] or [""]
                command = ("/" if action.slash else "") + action.slash
                key = plain.text(f"  {first:<11} ", "$text-primary")
                lines.append(key + plain.text(f"{command:<13}", "$text-accent") + action.title)
                lines += [plain.text(f"  {other}", "$text-primary") for other in others]
        return lines


async def palette(app: BaseApp, commands: CommandRunner) -> None:
    keys, now = app.keys, commands.situation()
    items = [
        Item(action.id, action.title, keys.label(action.id))
        for action in app.actions
        if action.handler and action.id not in ("palette", "stop", "interrupt") and action.when(now)
        # A call is decided where it is in view.
        if action.scope != "approval"
    ]
    if action_id := await app.ask(Picker("Commands", items, verb="run")):
        commands.act(action_id)


async def help_screen(app: BaseApp) -> None:
    await app.ask(Help(app.actions))


async def plans(commands: CommandRunner, typed: str) -> None:
    """Their code takes too long to load on the event loop."""
    await in_thread(import_module, "agentdesk.ui.commands.plans")
    await commands.call("plans.show", typed)


async def quit_app(app: BaseApp) -> None:
    app.exit()
