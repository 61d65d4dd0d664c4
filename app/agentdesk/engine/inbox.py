"""The calls that wait, in all sessions, and the user's decisions on them.

A decision is only recorded here. The session's next run acts on it.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.errors import DefinitionError, StaleDecisionError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.json_schema import check, parse_json
from agentdesk.domain.rules import Rule
from agentdesk.store.calls import OPEN

if TYPE_CHECKING:
    from agentdesk.engine.desk import Desk

Scope = Literal["session", "agent"]
DECIDABLE = frozenset({CallState.AWAITING_APPROVAL, CallState.INTERRUPTED})
ANSWERABLE = frozenset({CallState.AWAITING_RESULT, CallState.INTERRUPTED})
_DESCRIPTIONS = {
    CallState.AWAITING_APPROVAL: "waits for approval",
    CallState.APPROVED: "has already been approved",
    CallState.RUNNING: "is already running",
    CallState.AWAITING_RESULT: "waits for an answer",
    CallState.INTERRUPTED: "was interrupted",
    CallState.DONE: "has already finished",
    CallState.FAILED: "has already failed",
    CallState.DENIED: "has already been denied",
    CallState.CANCELLED: "has already been cancelled",
}


def needs_a_person(call: ToolCall) -> bool:
    return call.state in DECIDABLE or call.state in ANSWERABLE


class Inbox:
    """`revision` is that of the call as it was shown. If it has changed, the decision fails."""

    def __init__(self, desk: "Desk") -> None:
        self._desk = desk
        self._calls = desk.store.calls

    def calls(self) -> list[ToolCall]:
        """Every call that has not ended, oldest first."""
        return [call for call in self._calls.unsettled() if not call.state.ended]

    def holds_up_a_tool(self, call: ToolCall) -> bool:
        """Whether it is the question of a sync tool that still runs. A job waits by itself."""
        asker = call.parent_id and self._calls.state(call.parent_id)
        return asker == CallState.RUNNING and call.tool_type == "sync"

    def resumable(self, unsettled: Iterable[ToolCall] | None = None) -> list[str]:
        """The idle sessions that have a decision or a result to act on.

        `unsettled` spares reading those calls again.
        """
        store, by_session = self._desk.store, dict[str, list[ToolCall]]()
        for call in self._calls.unsettled() if unsettled is None else unsettled:
            if not call.state.ended or store.messages.is_current(call.session_id, call.message_id):
                by_session.setdefault(call.session_id, []).append(call)
        return [
            session_id
            for session_id, calls in by_session.items()
            if self._can_go_on(session_id, calls) and not store.sessions.is_claimed(session_id)
        ]

    def approve(
        self, call_id: str, arguments: dict[str, Any] | None = None, *, revision: int | None = None
    ) -> ToolCall:
        """Approving an interrupted call runs it again."""
        call = self._calls.get(call_id)
        changes: dict[str, Any] = {"approval": "user"}
        if arguments is not None and arguments != call.arguments:
            changes = {"approval": "edit", **edited(call, arguments)}
        return self._move(call_id, DECIDABLE, CallState.APPROVED, revision, **changes)

    def approve_with_rules(self, call: ToolCall, rules: Sequence[str], scope: Scope) -> ToolCall:
        """Approve, and allow the like from now on: in this session, or in the agent's file."""
        parsed = [str(Rule.parse(rule)) for rule in rules]
        agent_id = self.saved_agent(call)
        if scope == "agent" and not agent_id:
            raise DefinitionError("No saved agent made this call.", "Allow it for the session.")
        with self._desk.store.database.write():
            approved = self.approve(call.id, revision=call.revision)
            for rule in parsed:
                if scope == "agent":
                    self._desk.agents.set_rule(str(agent_id), "allow", rule, present=True)
                else:
                    self._desk.store.sessions.add_rule(call.session_id, rule)
        return approved

    def deny(self, call_id: str, reason: str = "", *, revision: int | None = None) -> ToolCall:
        """The model is given the reason. A question is declined, an interrupted call dropped."""
        state = self._calls.get(call_id).state
        said = f"The user said: {reason}" if reason else "The user declined."
        if state in ANSWERABLE:
            return self._move(call_id, {state}, CallState.CANCELLED, revision, error=said)
        waiting = {CallState.AWAITING_APPROVAL}
        return self._move(call_id, waiting, CallState.DENIED, revision, error=said)

    async def answer(
        self,
        call_id: str,
        text: str = "",
        *,
        files: Sequence[SessionFile] = (),
        error: str | None = None,
    ) -> ToolCall:
        call = self._calls.get(call_id)
        if call.answer_schema and not error:
            check(parse_json(text, "the answer"), call.answer_schema, "this answer")
        if files:
            attachments = self._desk.attachments
            files = [await attachments.as_result(f) for f in await attachments.add_all(files)]
        # A program may also answer for a tool of its own that has not been run.
        states = ANSWERABLE | ({CallState.APPROVED} if call.source == "program" else set())
        state = CallState.FAILED if error else CallState.DONE
        if call.parent_id:  # The tool that asked is to get what was typed.
            return self._move(call_id, states, state, None, result=text, files=files, error=error)
        return self._move(
            call_id, states, state, None, **self._desk.redactor.outcome(text, error, files)
        )

    def cancel(self, call_id: str) -> ToolCall:
        """Whichever process runs the call stops it within a moment."""
        return self._move(call_id, OPEN, CallState.CANCELLED, None, error="The user cancelled it.")

    def saved_agent(self, call: ToolCall) -> str | None:
        """The saved agent that made the call, which is where a lasting rule would go."""
        store = self._desk.store
        agent_id = store.messages.get(call.message_id).agent_id
        has_agent = store.sessions.get(call.session_id).agent_id
        return agent_id if has_agent and agent_id in self._desk.agents.ids() else None

    def _can_go_on(self, session_id: str, calls: list[ToolCall]) -> bool:
        """Whether a call can start, or a result can be given to the model."""
        open_rounds: dict[int | None, list[CallState]] = {}
        for call in calls:
            if not call.state.ended:
                open_rounds.setdefault(call.message_id, []).append(call.state)
        if any(map(_can_start, open_rounds.values())):
            return True
        # Results wait for as long as the reply that ends the branch has an open call.
        tree = self._desk.store.messages
        head = tree.id_at(session_id, tree.length(session_id) - 1)
        return head not in open_rounds and any(call.state.ended for call in calls)

    def _move(
        self,
        call_id: str,
        expected: Collection[CallState],
        state: CallState,
        shown: int | None,
        **changes: Any,
    ) -> ToolCall:
        moved = self._calls.move(call_id, expected, state, if_revision=shown, **changes)
        if moved is None:
            # Its process may have died unnoticed.
            self._calls.unsettled()
            moved = self._calls.move(call_id, expected, state, if_revision=shown, **changes)
        if moved is None:
            now = self._calls.get(call_id).state
            why = "has changed since it was shown" if now in expected else _DESCRIPTIONS[now]
            raise StaleDecisionError(f"Call {call_id} {why}.", "Nothing was changed.")
        self._desk.session(moved.session_id).announce(moved)
        return moved


def proposed_rules(call: ToolCall) -> list[str]:
    """Rules that would allow calls like this one. Empty where none can safely be proposed."""
    if any("\n" in pattern for pattern in call.review.patterns):  # It would read as several.
        return []
    if call.review.patterns:
        return [str(Rule(call.tool_name, pattern)) for pattern in call.review.patterns]
    return [call.tool_name] if call.review.whole_tool else []


def edited(call: ToolCall, arguments: dict[str, Any]) -> dict[str, Any]:
    """The changes that give a call the user's own arguments, once they have been checked."""
    check(arguments, call.input_schema, "these arguments")
    return {
        "arguments": arguments,
        "raw_arguments": call.raw_arguments or json.dumps(call.arguments, ensure_ascii=False),
        "edited": True,
        "revision": call.revision + 1,
    }


def _can_start(states: list[CallState]) -> bool:
    """Of one reply's open calls: one is approved, and is the first or has no decision to await."""
    approved = CallState.APPROVED
    return states[0] is approved or (approved in states and DECIDABLE.isdisjoint(states))
