"""The states of a tool call: the legal moves between them, and the one way to make a move."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.store.calls import MAY_HAVE_RUN, OPEN, CallTable
from agentdesk.system.threads import in_thread

POLL_SECONDS = 0.1
NOT_STARTED = frozenset({CallState.AWAITING_APPROVAL, CallState.APPROVED})
DECIDABLE = frozenset({CallState.AWAITING_APPROVAL, CallState.INTERRUPTED})
ANSWERABLE = frozenset({CallState.AWAITING_RESULT, CallState.INTERRUPTED})
_OUTCOMES = frozenset({CallState.DONE, CallState.FAILED})

_held: ContextVar[list[ToolCall]] = ContextVar("agentdesk.held_moves")
"""The moves made within `CallStates.in_thread`, until they can be announced."""


class Move(NamedTuple):
    """The states from which an event may take a call, and those to which it may."""

    sources: Collection[CallState]
    targets: Collection[CallState]


MOVES = {
    "recheck": Move(NOT_STARTED, NOT_STARTED | {CallState.DENIED, CallState.FAILED}),
    "revise": Move(DECIDABLE, DECIDABLE),
    "approve": Move(DECIDABLE, {CallState.APPROVED}),
    "deny": Move({CallState.AWAITING_APPROVAL}, {CallState.DENIED}),
    "fail_to_start": Move(NOT_STARTED, {CallState.FAILED}),
    "await_answer": Move({CallState.APPROVED}, {CallState.AWAITING_RESULT}),
    "start": Move({CallState.APPROVED}, {CallState.RUNNING}),
    "report": Move({CallState.RUNNING}, {CallState.RUNNING}),
    "finish": Move({CallState.RUNNING}, _OUTCOMES),
    "interrupt": Move({CallState.RUNNING}, {CallState.INTERRUPTED}),
    "answer": Move(ANSWERABLE | {CallState.APPROVED}, _OUTCOMES),
    "cancel": Move(OPEN, {CallState.CANCELLED}),
    "record_given_result": Move({CallState.CANCELLED}, {CallState.DONE}),
    "restore": Move(MAY_HAVE_RUN, {CallState.INTERRUPTED}),
}
"""By event. The store makes some by itself, with no engine at hand: `restore` for a backup,
`interrupt` for a process that has died, and `cancel` for what has lost its call or session."""


class CallStates:
    """Moves calls by compare-and-set, and tells `announce` of each move.

    A move returns the call as it then is, or None if it was not in a state or revision for that.
    """

    def __init__(self, calls: CallTable, announce: Callable[[ToolCall], None]) -> None:
        self._calls = calls
        self._announce = announce

    def open(self, session_id: str | None = None) -> list[ToolCall]:
        """The calls that have not ended, in one session or in all, oldest first."""
        return [call for call in self._calls.unsettled(session_id) if not call.state.ended]

    def created(self, calls: Iterable[ToolCall]) -> None:
        """Announce calls that have just been stored."""
        for call in calls:
            self._announce(call)

    def recheck(self, call: ToolCall, state: CallState, **changes: Any) -> ToolCall | None:
        """Record a new review. It may have the user asked again about an approved call."""
        return self._move("recheck", call.id, state, {call.state}, call.revision, **changes)

    def revise(self, call: ToolCall, **changes: Any) -> ToolCall | None:
        """Record the user's edit of a call that still waits."""
        return self._move("revise", call.id, call.state, OPEN, call.revision, **changes)

    def approve(self, call_id: str, shown: int | None, **changes: Any) -> ToolCall | None:
        """`shown` is the revision that the user saw, if it is known."""
        return self._move("approve", call_id, CallState.APPROVED, OPEN, shown, **changes)

    def deny(self, call_id: str, shown: int | None, why: str) -> ToolCall | None:
        return self._move("deny", call_id, CallState.DENIED, OPEN, shown, error=why)

    def fail_to_start(
        self, call_id: str, why: str, only: Collection[CallState] = OPEN
    ) -> ToolCall | None:
        return self._move("fail_to_start", call_id, CallState.FAILED, only, error=why)

    def await_answer(self, call_id: str) -> ToolCall | None:
        """Leave an approved call for someone to answer."""
        return self._move("await_answer", call_id, CallState.AWAITING_RESULT)

    def start(self, call: ToolCall, *, durable: bool) -> ToolCall | None:
        """Mark the call as running. If `durable`, the mark survives a power cut."""
        fresh = {"durable": durable, "started_at": time.time(), "progress": None, "output": ""}
        return self._move("start", call.id, CallState.RUNNING, OPEN, call.revision, **fresh)

    def report(self, call_id: str, **news: Any) -> ToolCall | None:
        """Record the progress and output of a running call."""
        return self._move("report", call_id, CallState.RUNNING, **news)

    def finish(self, call_id: str, **outcome: Any) -> ToolCall | None:
        """Record a tool's `result`, `error` and `files`."""
        return self._move("finish", call_id, _end_of(outcome), **outcome)

    def interrupt(self, call_id: str, why: str) -> ToolCall | None:
        """Leave a running call for the user to run again, answer or drop."""
        return self._announced(self._calls.interrupt(call_id, why))

    def answer(self, call_id: str, only: Collection[CallState], **outcome: Any) -> ToolCall | None:
        """Record a `result`, `error` and `files` that someone gives in a tool's place."""
        return self._move("answer", call_id, _end_of(outcome), only, **outcome)

    def cancel(
        self, call_id: str, why: str, only: Collection[CallState] = OPEN, shown: int | None = None
    ) -> ToolCall | None:
        return self._move("cancel", call_id, CallState.CANCELLED, only, shown, error=why)

    def record_given_result(self, call_id: str, **outcome: Any) -> None:
        """Complete a call that a program gave as history. No other move leaves an ended state."""
        self._calls.move(call_id, MOVES["record_given_result"].sources, CallState.DONE, **outcome)

    async def changed(
        self,
        calls: Sequence[ToolCall],
        keep_waiting: Callable[[list[ToolCall]], bool],
        *,
        questions: bool = False,
        announce: bool = False,
        seconds: float = POLL_SECONDS,
    ) -> bool:
        """Wait until one of a session's open calls has moved, in any process.

        Returns False sooner if `keep_waiting`, which gets them as they are, says no.
        With `questions`, a question of theirs that is not among them counts as a move.
        With `announce`, listeners hear of what happens to them meanwhile, progress included.
        """
        seen = {call.id: call for call in calls}
        while True:
            found = self.open(calls[0].session_id)
            now = {c.id: c for c in found if c.id in seen or (questions and c.parent_id in seen)}
            for call_id in seen | now if announce else ():
                if seen.get(call_id) != now.get(call_id):
                    self._announce(now.get(call_id) or self._calls.get(call_id))
            if _marks(now.values()) != _marks(seen.values()):
                return True
            if not keep_waiting(list(now.values())):
                return False
            seen = now
            await asyncio.sleep(seconds)

    async def in_thread(self, moves: Callable[[], None]) -> None:
        """Make slow moves off the event loop. Listeners still hear of them on it."""
        moved: list[ToolCall] = []
        token = _held.set(moved)
        try:
            await in_thread(moves)
        finally:
            _held.reset(token)
        for call in moved:
            self._announce(call)

    def _move(
        self,
        event: str,
        call_id: str,
        state: CallState,
        only: Collection[CallState] = OPEN,
        shown: int | None = None,
        /,
        **changes: Any,
    ) -> ToolCall | None:
        sources, targets = MOVES[event]
        assert state in targets, f"{event} cannot lead to {state}"
        expected = [source for source in sources if source in only]
        moved = self._calls.move(call_id, expected, state, if_revision=shown, **changes)
        return self._announced(moved)

    def _announced(self, call: ToolCall | None) -> ToolCall | None:
        if call and (held := _held.get(None)) is not None:
            held.append(call)
        elif call:
            self._announce(call)
        return call


def _end_of(outcome: dict[str, Any]) -> CallState:
    return CallState.FAILED if outcome["error"] else CallState.DONE


def _marks(calls: Iterable[ToolCall]) -> dict[str, tuple[CallState, int]]:
    return {call.id: (call.state, call.revision) for call in calls}
