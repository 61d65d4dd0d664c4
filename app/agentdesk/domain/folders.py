"""Where agentdesk keeps things."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Folders:
    """The user's folders.

    `config` holds the user's files and `data` the app's. They may be one folder.
    """

    config: Path
    data: Path

    @property
    def config_file(self) -> Path:
        return self.config / "config.toml"

    @property
    def agents(self) -> Path:
        return self.config / "agents"

    @property
    def tools(self) -> Path:
        return self.config / "tools"

    @property
    def themes(self) -> Path:
        return self.config / "themes"

    @property
    def plugins(self) -> Path:
        return self.config / "plugins"

    @property
    def database(self) -> Path:
        return self.data / "agentdesk.db"

    @property
    def clipboard(self) -> Path:
        """Copied text that no clipboard program has taken."""
        return self.data / "clipboard.txt"

    @property
    def models(self) -> Path:
        return self.data / "models"

    @property
    def extras(self) -> Path:
        return self.data / "extras"

    @property
    def logs(self) -> Path:
        return self.data / "logs"
