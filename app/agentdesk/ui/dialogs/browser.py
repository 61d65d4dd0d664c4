"""Choosing a file or a folder by walking through folders, or by typing its path."""

import os
from contextlib import suppress
from pathlib import Path

from agentdesk.system.threads import in_thread
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.dialogs.picker import Item, Picker, matching
from agentdesk.ui.widgets import plain

Step = Path | str
"""A folder to look into, or the answer."""


async def browse(app: BaseApp, title: str, folder: Path) -> str | None:
    """A full path, or whatever the user typed that looks like a path, a pattern or a URL."""
    while True:
        entries = await in_thread(_entries, folder)

        async def find(typed: str, entries: list[Item[Step]] = entries) -> list[Item[Step]]:
            if set(typed) & set("/\\*~"):
                return [Item(typed.strip(), typed, "as typed")]
            return await in_thread(matching, entries, typed)

        step = await app.ask(Picker(f"{title} · {plain.folder(folder)}", find))
        if not isinstance(step, Path):
            return step
        folder = step


def _entries(folder: Path) -> list[Item[Step]]:
    items: list[Item[Step]] = []
    with suppress(OSError), os.scandir(folder) as scan:
        for entry in sorted(scan, key=lambda e: (e.name[0] == ".", not e.is_dir(), e.name.lower())):
            if entry.is_dir():
                items.append(Item(Path(entry.path), f"{entry.name}/"))
            else:
                items.append(Item(entry.path, entry.name))
    return [Item(folder.parent, "../", "up"), *items, Item(str(folder), "./", "this whole folder")]
