"""The calls that wait, in all sessions, and the user's decisions on them.

A decision is only recorded here. The session's next run acts on it.
"""

import json
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any, Literal

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.errors import DefinitionError, StaleDecisionError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.json_schema import check, parse_json
from agentdesk.domain.rules import Rule
from agentdesk.engine.call_states import ANSWERABLE, DECIDABLE, CallStates
from agentdesk.engine.security.redaction import Redactor
from agentdesk.store.agent_files import AgentFiles
from agentdesk.store.calls import OPEN
from agentdesk.store.store import Store

Scope = Literal["session", "agent"]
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
    """The calls that wait, and the decisions on them.

    `revision` is that of the call as it was shown. If it has changed, the decision fails.
    """

    def __init__(
        self,
        store: Store,
        states: CallStates,
        agents: AgentFiles,
        redactor: Redactor,
        read_files: Callable[[Sequence[SessionFile]], Awaitable[list[SessionFile]]],
    ) -> None:
        """`read_files` stores an answer's files, and gives them with their text."""
        self._store = store
        self._calls = store.calls
        self._states = states
        self._agents = agents
        self._redactor = redactor
        self._read_files = read_files

    def calls(self) -> list[ToolCall]:
        """Every call that has not ended, oldest first."""
        return self._states.open()

    def holds_up_a_tool(self, call: ToolCall) -> bool:
        """Whether it is the question of a sync tool that still runs. A job waits by itself."""
        asker = call.parent_id and self._calls.state(call.parent_id)
        return asker == CallState.RUNNING and call.tool_type == "sync"

    def runs_unattended(self, call: ToolCall) -> bool:
        """Whether the call is running, and has no question that waits for the user."""
        is_running = call.state is CallState.RUNNING
        return is_running and not any(map(needs_a_person, self._calls.questions(call)))

    def resumable(self, unsettled: Iterable[ToolCall] | None = None) -> list[str]:
        """The idle sessions that have a decision or a result to act on.

        `unsettled` spares reading those calls again.
        """
        store, by_session = self._store, dict[str, list[ToolCall]]()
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
        return self._decide(
            call_id, DECIDABLE, partial(self._states.approve, call_id, revision, **changes)
        )

    def approve_with_rules(self, call: ToolCall, rules: Sequence[str], scope: Scope) -> ToolCall:
        """Approve, and allow the like from now on: in this session, or in the agent's file."""
        parsed = [str(Rule.parse(rule)) for rule in rules]
        agent_id = self.saved_agent(call)
        if scope == "agent" and not agent_id:
            raise DefinitionError("No saved agent made this call.", "Allow it for the session.")
        with self._store.database.write():
            approved = self.approve(call.id, revision=call.revision)
            for rule in parsed:
                if scope == "agent":
                    self._agents.set_rule(str(agent_id), "allow", rule, present=True)
                else:
                    self._store.sessions.add_rule(call.session_id, rule)
        return approved

    def deny(self, call_id: str, reason: str = "", *, revision: int | None = None) -> ToolCall:
        """The model is given the reason. A question is declined, an interrupted call dropped."""
        state = self._calls.get(call_id).state
        said = f"The user said: {reason}" if reason else "The user declined."
        if state in ANSWERABLE:
            return self._decide(
                call_id, {state}, partial(self._states.cancel, call_id, said, {state}, revision)
            )
        deny = partial(self._states.deny, call_id, revision, said)
        return self._decide(call_id, {CallState.AWAITING_APPROVAL}, deny)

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
            files = await self._read_files(files)
        # A program may also answer for a tool of its own that has not been run.
        states = ANSWERABLE | ({CallState.APPROVED} if call.source == "program" else set())
        outcome: dict[str, Any] = {"result": text, "files": files, "error": error}
        if not call.parent_id:  # A tool that asked is to get just what was typed.
            outcome = self._redactor.outcome(text, error, files)
        return self._decide(
            call_id, states, partial(self._states.answer, call_id, states, **outcome)
        )

    def cancel(self, call_id: str) -> ToolCall:
        """Whichever process runs the call stops it within a moment."""
        return self._decide(
            call_id, OPEN, partial(self._states.cancel, call_id, "The user cancelled it.")
        )

    def saved_agent(self, call: ToolCall) -> str | None:
        """The saved agent that made the call, which is where a lasting rule would go."""
        store = self._store
        agent_id = store.messages.get(call.message_id).agent_id
        has_agent = store.sessions.get(call.session_id).agent_id
        return agent_id if has_agent and agent_id in self._agents.ids() else None

    def _can_go_on(self, session_id: str, calls: list[ToolCall]) -> bool:
        """Whether a call can start, or a result can be given to the model."""
        open_rounds: dict[int | None, list[CallState]] = {}
        for call in calls:
            if not call.state.ended:
                open_rounds.setdefault(call.message_id, []).append(call.state)
        if any(map(_can_start, open_rounds.values())):
            return True
        # Results wait for as long as the reply that ends the branch has an open call.
        tree = self._store.messages
        head = tree.id_at(session_id, tree.length(session_id) - 1)
        return head not in open_rounds and any(call.state.ended for call in calls)

    def _decide(
        self, call_id: str, expected: Collection[CallState], move: Callable[[], ToolCall | None]
    ) -> ToolCall:
        """Make a move from the `expected` states, or raise and say why it is too late."""
        if not (moved := move()):
            self._calls.unsettled()  # Its process may have died unnoticed.
            moved = move()
        if not moved:
            now = self._calls.get(call_id).state
            why = "has changed since it was shown" if now in expected else _DESCRIPTIONS[now]
            raise StaleDecisionError(f"Call {call_id} {why}.", "Nothing was changed.")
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
