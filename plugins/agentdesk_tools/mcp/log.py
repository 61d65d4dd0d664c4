"""What a server prints to stderr: kept off the screen, within bounds, and without secrets."""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from agentdesk import as_shown, one_line

MAX_BYTES = 1_000_000
_LONGEST_LINE = 16_000
_SHORTEST_SECRET = 8


class ServerLog:
    def __init__(self, path: Path, variables: dict[str, str]) -> None:
        self._path = path
        secrets = [
            (line.strip(), f"${{{name}}}")
            for name, value in variables.items()
            for line in value.splitlines()
            if len(line.strip()) >= _SHORTEST_SECRET
        ]
        self._secrets = sorted(secrets, key=lambda secret: -len(secret[0]))
        self._tail: deque[str] = deque(maxlen=12)

    def redacted(self, text: str) -> str:
        for secret, name in self._secrets:
            text = text.replace(secret, name)
        return text

    def tail(self) -> str:
        lines = [one_line(line, 300) for line in self._tail.copy() if line.strip()]
        return "\n".join([f"The end of its log, {self._path}:", *lines]) if lines else ""

    def forget_tail(self) -> None:
        self._tail.clear()

    def drain(self, descriptor: int) -> None:
        """Read a pipe to its end, even if the log cannot be written. It blocks."""
        with open(descriptor, encoding="utf-8", errors="replace") as pipe:
            lines = map(self._kept, iter(lambda: pipe.readline(_LONGEST_LINE), ""))
            with suppress(OSError):
                for folder in self._path.parents[1::-1]:  # The data folder, and its logs.
                    folder.mkdir(0o700, parents=True, exist_ok=True)
                with open(self._path, "ab", buffering=0, opener=_private) as file:
                    for line in lines:
                        if file.tell() < MAX_BYTES:
                            file.write(line.encode())
                        else:
                            file.truncate(0)
                            file.seek(0)
                            file.write("".join(self._tail).encode())
            deque(lines, maxlen=0)

    def _kept(self, line: str) -> str:
        line = self.redacted(as_shown(line))
        self._tail.append(line)
        return line


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
