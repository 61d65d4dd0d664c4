"""Lists the plugins, describes the one in focus, and switches it off and on."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from agentdesk.domain.errors import AgentdeskError
from agentdesk.engine.desk import Desk
from agentdesk.plugin_host.discovery import Plugin
from agentdesk.plugin_host.report import Report, report_on, survey
from agentdesk.system.threads import in_thread
from agentdesk.ui.dialogs.dialog import Dialog
from agentdesk.ui.widgets import plain
from agentdesk.ui.widgets.key_hints import Hint
from agentdesk.ui.widgets.rows import Rows

_NAME_CELLS, _VERSION_CELLS = 26, 12


class PluginsScreen(Dialog[None]):
    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,enter", "switch", "Switch off or on", id="plugins.switch", priority=True),
    ]
    DEFAULT_CSS = """
    PluginsScreen {
        & > #frame { height: 22; }
        & Rows, & Rows:focus { height: auto; max-height: 9; padding: 0; border: none; }
        & VerticalScroll { height: 1fr; padding: 0 1; border-top: solid $border-blurred; }
        & VerticalScroll:focus { border-top: solid $border; }
    }
    """

    def __init__(self, desk: Desk) -> None:
        super().__init__("Plugins")
        self._desk = desk
        self._plugins: list[Plugin] = []
        self._reports: dict[Plugin, Report] = {}
        self._list = Rows()
        self._details = Static()

    def body(self) -> ComposeResult:
        yield from (self._list, VerticalScroll(self._details))

    def hints(self) -> Sequence[Hint]:
        key = self.keys.widget_label("plugins.switch", "space")
        return [Hint(key, "switch off or on", self.action_switch)]

    def on_mount(self) -> None:
        self._plugins = self._desk.installed.all()
        self._reload()

    def on_option_list_option_highlighted(self) -> None:
        self._describe()

    def action_switch(self) -> None:
        if plugin := self._current:
            try:
                on = plugin not in self._desk.installed.enabled()
                self._desk.switches.turn(plugin.full_name, on=on)
            except AgentdeskError as error:
                self.app.notify(str(error), severity="error")
            else:
                self._reports.pop(plugin, None)
                self._reload()

    @property
    def _current(self) -> Plugin | None:
        return None if self._list.highlighted is None else self._plugins[self._list.highlighted]

    def _reload(self) -> None:
        """The rows come first, so that a plugin can be switched off even while it hangs."""
        self._show()
        self.run_worker(self._load, exclusive=True)  # type: ignore[arg-type]

    async def _load(self) -> None:
        host = self._desk.plugins
        for plugin in [each for each in self._plugins if each not in self._reports]:
            self._reports[plugin] = await in_thread(report_on, host, plugin)
            self._show()
        self._reports = {each.plugin: each for each in await in_thread(survey, host)}
        self._show()

    def _show(self) -> None:
        place, enabled = self._list.highlighted, self._desk.installed.enabled()
        self._list.set_options(self._row(plugin, plugin in enabled) for plugin in self._plugins)
        self._list.highlighted = place or 0
        self._describe()

    def _row(self, plugin: Plugin, on: bool) -> Content:
        report = self._reports.get(plugin)
        if not on:
            state = plain.text("○ off", "$text-muted")
        elif report is None:
            state = plain.text("◌ loading", "$text-muted")
        elif report.error:
            state = plain.text("✗ failed", "$text-error")
        elif report.clashes:
            state = plain.text("! clash", "$text-warning")
        else:
            state = plain.text("● on", "$text-success")
        version = plugin.version if plugin.module else "your file"
        cells = [
            (state, 9),
            (plain.line(plugin.name), _NAME_CELLS),
            (plain.line("built in" if plugin.built_in else version), _VERSION_CELLS),
        ]
        took = f"{plugin.seconds * 1000:6.0f} ms" if on and report else ""
        columns = (cell.truncate(width, ellipsis=True, pad=True) for cell, width in cells)
        return " " + Content("  ").join([*columns, Content(took)])

    def _describe(self) -> None:
        if not (plugin := self._current):
            return
        lines = [plain.line(f"{plugin.origin} {plugin.version}", "$text-muted")]
        if plugin not in self._desk.installed.enabled():
            lines.append(Content("It is switched off, so its code is not loaded."))
        elif report := self._reports.get(plugin):
            lines += [plain.text(report.error, "$text-error")] if report.error else []
            lines += [plain.text(clash, "$text-warning") for clash in report.clashes]
            lines += [
                plain.text(f"{kind.capitalize()}: ", "bold") + plain.text(", ".join(names))
                for kind, names in report.gives.items()
                if names
            ]
            lines += [Content("It gives nothing.")] if len(lines) == 1 else []
        self._details.update(Content("\n").join(lines))
