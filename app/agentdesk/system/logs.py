"""Log files: readable by the owner only, and bounded in size."""

import os
from pathlib import Path
from typing import TextIO

from agentdesk.domain.folders import Folders
from agentdesk.system.files import cannot_write, private_folder

LOG_LIMIT = 2_000_000


def log_path(folders: Folders, name: str) -> Path:
    return folders.logs / f"{name}.log"


def open_log(folders: Folders, name: str) -> TextIO:
    """For appending. A log that has grown past the limit replaces the one before it."""
    path = log_path(folders, name)
    private_folder(path.parent)
    try:
        if path.exists() and path.stat().st_size > LOG_LIMIT:
            path.replace(path.with_suffix(".old.log"))
        return open(
            path,
            "a",
            encoding="utf-8",
            errors="replace",
            opener=lambda file, flags: os.open(file, flags, 0o600),
        )
    except OSError as error:
        raise cannot_write(path, error) from error


def empty_tool_logs(folders: Folders) -> None:
    """Tools print, and fail with, what they were given. A model server's log has no such text."""
    for path in folders.logs.glob("*.log"):
        if not path.name.startswith("server-"):
            os.truncate(path, 0)  # A running process may have it open.
