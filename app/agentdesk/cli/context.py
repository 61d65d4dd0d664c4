"""The one way for a command to get the user's desk."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from agentdesk.engine.desk import Desk

_DESK = "agentdesk.desk"


@contextmanager
def loading() -> Iterator[None]:
    """Around a command's heavy imports, whose objects are never garbage and need no searching."""
    before = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > before:
            gc.freeze()
        gc.enable()


def _built_in_only() -> bool:
    """Whether `--no-plugins` was given."""
    return bool(click.get_current_context().find_root().params.get("no_plugins"))


def open_desk() -> "Desk":
    """The same desk for the whole command.

    What tools start belongs to an event loop, so a command that runs tools closes the desk in it.
    """
    from agentdesk.engine.desk import Desk

    context = click.get_current_context()
    shared = context.meta
    if _DESK not in shared:
        shared[_DESK] = Desk.user(built_in_only=_built_in_only())
        context.call_on_close(shared[_DESK].finish_deletions)
    desk: Desk = shared[_DESK]
    return desk
