"""Notices a model that is getting nowhere."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.messages import SessionMessage, is_prompt
from agentdesk.engine.context.history import History

LONGEST_CYCLE = 3
FUTILE_ROUNDS = 4


class LoopGuard:
    """Notices a model that repeats itself, or goes on too long unattended.

    Rounds are counted along the branch, since a loop through jobs spans many runs.
    """

    def __init__(self, max_rounds: int, history: History) -> None:
        self._max_rounds = max_rounds
        self._history = history
        self._futile = 0

    def record(self, calls: Sequence[ToolCall]) -> None:
        """Take a round whose calls have all ended."""
        self._futile = 0 if any(call.approval for call in calls) else self._futile + 1

    def reason_to_ask(self, calls: Sequence[ToolCall]) -> str | None:
        """Why a new round must be put to the user, whatever the rules allow."""
        rounds = list(islice(_unattended(self._history.newest_first()), self._max_rounds))
        if len(rounds) >= self._max_rounds:
            return f"The model has used tools for {len(rounds)} rounds in a row. Go on?"
        recent = [
            (_request(each), [(call.output, call.error) for call in each])
            for each in rounds[: 2 * LONGEST_CYCLE]
        ]
        for size in range(1, len(recent) // 2 + 1):
            if recent[:size] == recent[size : 2 * size] and recent[size - 1][0] == _request(calls):
                return "The model is repeating calls that keep giving the same result. Go on?"
        return None

    def reason_to_stop(self) -> str | None:
        """Calls that never run leave nothing to ask about, so the turn ends."""
        if self._futile < FUTILE_ROUNDS:
            return None
        return (
            f"For {self._futile} rounds in a row, none of the model's calls could be run. "
            "Rephrase the request, or resume to let it try again."
        )


def _unattended(newest_first: Iterator[SessionMessage]) -> Iterator[list[ToolCall]]:
    """The rounds since the user last wrote or decided something, newest first."""
    for message in newest_first:
        calls = message.requested_actions
        # A call that is done without having started was answered by someone.
        answered = any(call.state is CallState.DONE and not call.started_at for call in calls)
        if is_prompt(message) or answered:
            return
        if calls:
            yield calls
        if any(call.approval in ("user", "edit") for call in calls):
            return


def _request(calls: Sequence[ToolCall]) -> str:
    return json.dumps([(call.tool_name, call.arguments) for call in calls], sort_keys=True)
