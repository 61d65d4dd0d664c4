"""The symbol and the words for each state of a call, which all interfaces share."""

from typing import NamedTuple


class Label(NamedTuple):
    """How a state is shown."""

    symbol: str
    word: str


LABELS = {
    "awaiting_approval": Label("!", "needs approval"),
    "approved": Label("○", "approved"),
    "running": Label("●", "running"),
    "awaiting_result": Label("?", "needs an answer"),
    "interrupted": Label("↯", "interrupted"),
    "done": Label("✓", "done"),
    "failed": Label("✗", "failed"),
    "denied": Label("⊘", "denied"),
    "cancelled": Label("⊘", "cancelled"),
}
"""By the values of `CallState`, which the first frame must not import."""
JOB_SYMBOL = "◌"
"""For a call that runs in the background."""
