"""Completing a path that is being typed."""

import asyncio
import heapq
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from agentdesk.system.threads import in_thread

MOST_PATHS = 200_000
FRESH_SECONDS = 15
_PATIENCE = 0.1
_ELSEWHERE = re.compile(r"/|~|\.\.?[\\/]|\w:[\\/]")
_Known = tuple[str, str, str]
"""A path in lower case, its last name in lower case, and the path as it is."""


class PathCompleter:
    """Completes the paths of one workspace.

    The workspace is listed in the background. Until that ends, the shallow paths are known.
    """

    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._paths: list[_Known] = []
        self._fresh_until = 0.0
        self._listed = threading.Event()

    @property
    def ready(self) -> bool:
        """The whole workspace has been listed. Until then, asking again may give more."""
        return self._listed.is_set()

    async def complete(self, typed: str, limit: int = 20) -> list[str]:
        """The best paths first. A folder's ends with a slash."""
        if _ELSEWHERE.match(typed):
            return await in_thread(self._in_folder, typed, limit)
        if time.monotonic() >= self._fresh_until:
            self._fresh_until = float("inf")
            threading.Thread(target=self._list, daemon=True).start()
        stop = threading.Event()
        try:
            found: list[str] = []
            listed = False
            while not (found or listed):  # What is sought may not have been listed yet.
                listed = self._listed.is_set()
                found = await in_thread(self._search, typed.lower(), limit, stop)
        except asyncio.CancelledError:
            stop.set()
            raise
        # An ignored folder is not listed, but one that is typed out can be entered.
        if not found and "/" in typed:
            return await in_thread(self._in_folder, typed, limit)
        return found

    def _list(self) -> None:
        from agentdesk.system.walk import walk_folder

        started, paths = time.monotonic(), [] if self.ready else self._paths
        start = len(str(self._workspace).rstrip(os.sep)) + 1
        with suppress(OSError):
            for entry, ignored in islice(walk_folder(self._workspace, self._workspace), MOST_PATHS):
                if not ignored:
                    slash = "/" if entry.is_dir(follow_symlinks=False) else ""
                    path = entry.path[start:].replace(os.sep, "/") + slash
                    paths.append((path.lower(), entry.name.lower(), path))
        now = time.monotonic()
        self._paths, self._fresh_until = paths, now + max(FRESH_SECONDS, (now - started) * 20)
        self._listed.set()

    def _search(self, typed: str, limit: int, stop: threading.Event) -> list[str]:
        self._listed.wait(_PATIENCE)
        paths = self._paths[:]
        if not typed or stop.is_set():
            return [path for _, _, path in paths[:limit]]
        best: dict[str, None] = {}
        for low, _, path in _best_first(paths, typed):
            if low != typed or not typed.endswith("/"):
                best[path] = None
            if len(best) == limit or stop.is_set():
                break
        return list(best)

    def _in_folder(self, typed: str, limit: int) -> list[str]:
        folder, slash, start = (
            typed.replace(os.sep, "/") + ("/" if typed == "~" else "")
        ).rpartition("/")
        try:
            with os.scandir(self._workspace / Path(folder + slash).expanduser()) as entries:
                names = [
                    entry.name + ("/" if os.path.isdir(entry) else "")  # noqa: PTH112
                    for entry in entries
                    if entry.name.lower().startswith(start.lower())
                    and (start or not entry.name.startswith("."))
                ]
        except (OSError, ValueError, RuntimeError):
            return []
        return [folder + slash + name for name in heapq.nsmallest(limit, names, key=str.lower)]


def _best_first(paths: list[_Known], typed: str) -> Iterator[_Known]:
    """A path may come more than once. No more is compared than is taken."""
    holding = [each for each in paths if typed in each[0]]
    for group in ([each for each in holding if each[0].startswith(typed)], holding):
        yield from (each for each in group if each[1].startswith(typed))
        yield from (each for each in group if typed in each[1])
        yield from group
    # Each letter is taken at its first chance, so matching never backtracks.
    in_order = re.compile("".join(f"[^{c}]*+{c}" for c in map(re.escape, typed[:200]))).match
    first, last = typed[0], typed[-1]
    yield from (
        each for each in paths if first in each[0] and last in each[0] and in_order(each[0])
    )
