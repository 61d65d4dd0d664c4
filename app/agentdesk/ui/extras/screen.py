"""Lists the extras with their sizes, and installs or removes the one in focus."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from agentdesk.domain.errors import AgentdeskError
from agentdesk.domain.extras import Extra
from agentdesk.engine.extras import Extras
from agentdesk.ui.dialogs.dialog import Confirm, Dialog
from agentdesk.ui.widgets import plain
from agentdesk.ui.widgets.key_hints import Hint
from agentdesk.ui.widgets.rows import Rows

_REFRESH_SECONDS = 0.2
_GROUP = "extras"
_LOOKS = {
    "installed": ("●", "$text-success"),
    "not installed": ("○", "$text-muted"),
    "for another Python": ("!", "$text-warning"),
    "installing": ("◌", "$text-warning"),
}
_NOTES = {
    "for another Python": "It was installed for another version of Python. Install it again.",
    "installing": "The install goes on if you leave this screen.",
}


class ExtrasScreen(Dialog[None]):
    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "install", "Install", id="extras.install", priority=True),
        Binding("d,delete", "remove", "Remove, or stop installing", id="extras.remove"),
    ]
    DEFAULT_CSS = """
    ExtrasScreen {
        & Rows, & Rows:focus { height: auto; padding: 0; border: none; }
        & #details { height: 5; padding: 0 1; border-top: solid $border-blurred; }
    }
    """

    def __init__(self, extras: Extras) -> None:
        super().__init__("Extras")
        self._extras = extras
        self._list = Rows()
        self._details = Static(id="details")
        self._states: list[str] = []

    def body(self) -> ComposeResult:
        yield from (self._list, self._details)

    def hints(self) -> Sequence[Hint]:
        label = self.keys.widget_label
        install = Hint(label("extras.install", "enter"), "install", self.action_install)
        state = self._extras.state(self._current)
        verb = "stop" if state == "installing" else "remove"
        remove = Hint(label("extras.remove", "d"), verb, self.action_remove)
        return ([install] if self._can_install else []) + (
            [remove] if state != "not installed" else []
        )

    def on_mount(self) -> None:
        self._show()
        self.set_interval(_REFRESH_SECONDS, self._show)

    def on_option_list_option_highlighted(self) -> None:
        self.show_hints()

    def action_install(self) -> None:
        if self._can_install:
            extra = self._current
            self._begin(partial(self._extras.install, extra), f"The extra {extra.name} is ready.")

    def action_remove(self) -> None:
        extra = self._current

        def remove(agreed: bool | None) -> None:
            if agreed:
                self._begin(partial(self._extras.remove, extra), f"Removed {extra.name}.")

        if (state := self._extras.state(extra)) == "installing":
            self.app.workers.cancel_group(self.app, _GROUP)
        elif state != "not installed":
            note = f"This frees about {extra.disk_mb} MB."
            self.app.push_screen(Confirm(f"Remove {extra.name}?", note, "remove"), remove)

    @property
    def _current(self) -> Extra:
        return self._extras.all()[self._list.highlighted or 0]

    @property
    def _can_install(self) -> bool:
        return self._extras.state(self._current) not in ("installed", "installing")

    def _begin(self, change: Callable[[], Awaitable[None]], done: str) -> None:
        """The work belongs to the app, so that it outlasts this screen."""
        self.app.run_worker(_announced(self.app, change, done), group=_GROUP)

    def _show(self) -> None:
        extras, extra = self._extras, self._current
        if (states := [str(extras.state(each)) for each in extras.all()]) != self._states:
            self._states, place = states, self._list.highlighted
            self._list.set_options(map(_row, extras.all(), states))
            self._list.highlighted = place or 0
            self.show_hints()
        lines = [
            plain.line(extra.description),
            plain.line(_NOTES.get(extras.state(extra), "")),
            plain.line(extras.progress.get(extra.name, ""), "$text-muted", 68),
        ]
        self._details.update(Content("\n").join(lines))


def _row(extra: Extra, state: str) -> Content:
    sign, style = _LOOKS[state]
    size = f"{extra.download_mb} MB download, {extra.disk_mb} MB on disk"
    return Content.assemble(f" {extra.name:16}", plain.text(f"{sign} {state:19}", style), size)


async def _announced(app: App[object], change: Callable[[], Awaitable[None]], done: str) -> None:
    try:
        await change()
    except AgentdeskError as error:
        app.notify(str(error), severity="error")
    else:
        app.notify(done)
