"""How a provider says what it sent and received, for `--raw` and the app's raw view."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

SETTINGS = "request"
"""In the place of a role: what a request holds besides its turns."""


class WireTurn(NamedTuple):
    """One part of a request or a reply, as it went to or from the server."""

    role: str
    text: str


class Recorder(Protocol):
    """Takes down what a provider sends and receives."""

    def request(self, turns: Sequence[tuple[str, Any]], settings: str) -> None: ...

    def reply(self, piece: str, role: str) -> None: ...


current_recorder: ContextVar[Recorder | None] = ContextVar("current_recorder", default=None)


def record_request(turns: Sequence[tuple[str, Any]], settings: str = "") -> None:
    """Call it in `Provider.stream`, just before each request.

    A turn is a role, with the text that is sent for it or a JSON value, which must not change
    afterwards. `settings` is the rest, such as the URL and the sampling. The agent's key is hidden.
    """
    if recorder := current_recorder.get():
        recorder.request(turns, settings)


def record_reply(piece: str, role: str = "assistant") -> None:
    """Call it with each piece of the reply as it came. Pieces of one role in a row are joined."""
    if piece and (recorder := current_recorder.get()):
        recorder.reply(piece, role)


def banner(role: str) -> str:
    return f"{'#' * 32} role: {role:<10} {'#' * 32}"
