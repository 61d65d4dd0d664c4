"""Limits that several layers share. The command line reads them before it loads the engine."""

MOST_TURNS = 10_000
"""The user's turns that a model writes in one autonomous run."""
MOST_WORKERS = 256
"""The requests that a plan makes at once."""
_LONGEST_RESULT = 16_000


def result_limit(window: int | None) -> int:
    """The characters of one tool result: as many as a small window has tokens, so a quarter."""
    return min(_LONGEST_RESULT, window or _LONGEST_RESULT)
