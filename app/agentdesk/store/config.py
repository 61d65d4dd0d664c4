"""Reading config.toml."""

from agentdesk.domain.config import Config
from agentdesk.domain.folders import Folders
from agentdesk.store.toml_files import read_toml


def read_config(folders: Folders) -> Config:
    return Config.parse(read_toml(folders.config_file), str(folders.config_file))
