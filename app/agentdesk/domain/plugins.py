"""What a plugin's hooks are given, and the agents that it ships."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from agentdesk.domain.folders import Folders
from agentdesk.domain.values import Value

Settings = TypeVar("Settings", bound=Value)


@dataclass(frozen=True, slots=True)
class PluginContext:
    """What a plugin's hooks are given: the user's folders and the plugins' settings."""

    folders: Folders
    tables: Mapping[str, Any]
    """The tables under `[plugins]` in config.toml."""
    asked_for: set[str] = field(default_factory=set)
    """The names that `settings` has been called with."""

    def settings(self, name: str, model: type[Settings]) -> Settings:
        """The table `[plugins.NAME]`, validated."""
        self.asked_for.add(name)
        return model.parse(self.tables.get(name, {}), f"[plugins.{name}] in config.toml")


@dataclass(frozen=True, slots=True)
class ShippedAgent:
    """An agent that comes with a plugin."""

    plugin: str
    path: Path
