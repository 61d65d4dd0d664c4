"""Limits that several layers share. The command line reads them before it loads the engine."""

from agentdesk.domain.errors import ProviderError

MOST_TURNS = 10_000
"""The user's turns that a model writes in one autonomous run."""
MOST_WORKERS = 256
"""The requests that a plan makes at once."""
_LONGEST_RESULT = 16_000
_LONGEST_REPLY = 4_000_000


def check_reply_length(characters: int) -> None:
    """Raise `ProviderError` if a reply has grown longer than any model means one to be."""
    if characters > _LONGEST_REPLY:
        raise ProviderError(
            f"The reply was stopped, because it went on for over {_LONGEST_REPLY:,} characters.",
            "The model may be in a loop. Try again, or set max_tokens.",
        )


def result_limit(window: int | None) -> int:
    """The characters of one tool result: as many as a small window has tokens, so a quarter."""
    return min(_LONGEST_RESULT, window or _LONGEST_RESULT)
