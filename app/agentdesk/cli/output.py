"""Results on stdout, and everything else on stderr."""

import json
import os
import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from stat import S_ISREG
from typing import Any, TextIO

import click

from agentdesk.domain.text import printable


class Results:
    """A command's results, on stdout.

    A command makes this before it loads any plugin.

    From then on, whatever else prints to stdout, in Python or in a child process, reaches stderr.
    """

    def __init__(self) -> None:
        self._stream: TextIO = sys.stdout
        self.is_terminal = self._stream.isatty()
        if sys.stdout is sys.__stdout__:
            # For good, since a plugin may also print as the process exits.
            self._stream = os.fdopen(
                os.dup(1),
                "w",
                encoding=self._stream.encoding if self.is_terminal else "utf-8",
                errors="replace",
                newline=None if self.is_terminal else "",
            )
            os.dup2(2, 1)
            sys.stdout = sys.stderr
        else:
            click.get_current_context().with_resource(redirect_stdout(sys.stderr))

    def write(self, text: str) -> None:
        """A terminal gets no control characters. A pipe gets the text as it is."""
        try:
            self._stream.write(printable(text) if self.is_terminal else text)
            self._stream.flush()
        except OSError:
            # What is still buffered would fail again at exit.
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())
            raise

    def take_back(self, text: str) -> bool:
        """Remove what was last written. That is possible only at the end of a file of its own."""
        with suppress(OSError):
            file, data = os.fstat(self._stream.fileno()), text.encode()
            own = S_ISREG(file.st_mode) and not os.path.samestat(file, os.fstat(2))
            if own and self._stream.tell() == file.st_size >= len(data):
                self._stream.truncate(self._stream.seek(file.st_size - len(data)))
                return True
        return False

    def line(self, text: str) -> None:
        self.write(f"{printable(text)}\n")

    def json(self, value: object) -> None:
        self.write(f"{json.dumps(value, indent=2)}\n")

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            self.line("  ".join(map(str.ljust, row, widths)).rstrip())


def say(text: str = "", *, nl: bool = True, **style: Any) -> None:
    """A remark on stderr. The style shows only on a terminal, and not under NO_COLOR."""
    text = printable(text)
    styled = style and not os.environ.get("NO_COLOR")
    click.echo(click.style(text, **style) if styled else text, nl=nl, err=True)


def local_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def status(text: str) -> None:
    """On a terminal, a passing line on stderr. The next one replaces it, and "" erases it."""
    if sys.stderr.isatty():
        click.echo(f"\r{printable(text)}\x1b[K", nl=False, err=True)
