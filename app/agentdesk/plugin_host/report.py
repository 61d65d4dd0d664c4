"""What each plugin gives and what is amiss with it, for the interfaces to show."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from agentdesk.plugin_host.discovery import Plugin
from agentdesk.plugin_host.loading import KINDS, PluginHost


@dataclass(frozen=True)
class Report:
    plugin: Plugin
    enabled: bool
    gives: dict[str, list[str]]
    """The names of its providers, tools, ingesters and agents. A plugin that is off gives none."""
    clashes: list[str] = field(default_factory=list)

    @property
    def error(self) -> str | None:
        return self.plugin.error if self.enabled else None

    @property
    def source(self) -> str:
        plugin = self.plugin
        return f"{'built in' if plugin.built_in else plugin.origin} {plugin.version}".rstrip()


def report_on(host: PluginHost, plugin: Plugin) -> Report:
    """With no clashes, which only a survey finds. It loads the plugin if that is on, and blocks."""
    on = plugin in host.installed.enabled()
    gives: dict[str, list[str]] = {
        kind: list(host.given(plugin, kind)) if on else [] for kind in KINDS
    }
    return Report(plugin, on, gives | {"agents": list(plugin.agents) if on else []})


def survey(host: PluginHost) -> list[Report]:
    """It loads every plugin that is on, and blocks."""
    reports = {plugin: report_on(host, plugin) for plugin in host.installed.all()}
    owners: dict[str, Plugin] = {}
    for claim, plugin in _claims(host):
        owner = owners.setdefault(claim, plugin)
        if owner is plugin:
            continue
        if plugin.built_in and not owner.built_in:
            reports[owner].clashes.append(f"It takes over the {claim} from {plugin.name}.")
        else:
            clash = f"Its {claim} is not used: the plugin {owner.name} has one too."
            reports[plugin].clashes.append(clash)
    for plugin, report in reports.items():
        if any(other.name == plugin.name for other in reports if other is not plugin):
            report.clashes.append(f"Another plugin has its name. Call it {plugin.full_name}.")
    return list(reports.values())


def unread_tables(host: PluginHost, reports: list[Report]) -> list[str]:
    """The names of the `[plugins.NAME]` tables that seem to be nobody's.

    Settings may be read as late as the first call, so a table that is named after a user's plugin
    or after something that a plugin gives counts as read.
    """
    known = set(host.context.asked_for)
    for report in reports:
        known.update(*report.gives.values(), [] if report.plugin.built_in else [report.plugin.name])
    return [name for name in host.context.tables if name not in known]


def _claims(host: PluginHost) -> Iterator[tuple[str, Plugin]]:
    """All that only one plugin can have, in order of precedence."""
    for plugin in host.in_order("tools"):
        yield from ((f"provider {name}", plugin) for name in host.given(plugin, "providers"))
        yield from ((f"tool {name}", plugin) for name in host.given(plugin, "tools"))
        yield from ((f"agent {name}", plugin) for name in plugin.agents)
    for plugin in host.in_order("ingesters"):
        for ingester in host.given(plugin, "ingesters").values():
            yield from ((f"reader of {suffix} files", plugin) for suffix in ingester.suffixes)
