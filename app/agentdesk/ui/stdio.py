"""Keeps the screen clear of what plugins, their libraries and their child processes print.

Textual catches only what goes through `sys.stdout` and `sys.stderr`.
"""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_STREAMS = {1: "__stdout__", 2: "__stderr__"}


class _Screen(io.FileIO):
    """It drops what a dead terminal refuses. After a failed write, Textual would block for ever."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


@contextmanager
def shielded() -> Iterator[None]:
    """Descriptors 1 and 2 lead nowhere, and Textual is given copies of them to draw on."""
    with ExitStack() as stack:
        if os.name == "posix":
            nowhere = stack.enter_context(open(os.devnull, "wb"))  # noqa: PTH123
            for descriptor, name in _STREAMS.items():
                if usual := getattr(sys, name):
                    raw = io.BufferedWriter(_Screen(os.dup(descriptor), "w"))
                    copy = io.TextIOWrapper(raw, usual.encoding, usual.errors, line_buffering=True)
                    setattr(sys, name, stack.enter_context(copy))
                    stack.callback(setattr, sys, name, usual)
                    stack.enter_context(_leading(descriptor, nowhere.fileno()))
                    stack.callback(usual.flush)
        yield


@contextmanager
def unshielded() -> Iterator[None]:
    """For a program that is meant to have the terminal, such as an editor."""
    with ExitStack() as stack:
        for descriptor, name in _STREAMS.items():
            if stream := getattr(sys, name):
                stack.enter_context(_leading(descriptor, stream.fileno()))
        yield


@contextmanager
def _leading(descriptor: int, target: int) -> Iterator[None]:
    before = os.dup(descriptor)
    os.dup2(target, descriptor)
    try:
        yield
    finally:
        os.dup2(before, descriptor)
        os.close(before)
