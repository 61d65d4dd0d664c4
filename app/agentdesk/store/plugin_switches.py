"""Which plugins are switched off: an empty file for each, so that processes need no lock."""

import os
from urllib.parse import quote, unquote

from agentdesk.domain.folders import Folders
from agentdesk.system.files import cannot_write, write_private


class PluginSwitches:
    """Which plugins the user has switched off."""

    def __init__(self, folders: Folders) -> None:
        self._folder = folders.data / "disabled-plugins"

    def off(self) -> set[str]:
        """Their full names, read anew so that a process which is running follows."""
        if not os.path.isdir(self._folder):  # noqa: PTH112  Unlike Path's, it never raises.
            return set()
        return {unquote(path.name) for path in self._folder.glob("*")}

    def turn(self, full_name: str, *, on: bool) -> None:
        path = self._folder / quote(full_name, safe="@")
        if not on:
            return write_private(path, b"")
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise cannot_write(path, error) from error
