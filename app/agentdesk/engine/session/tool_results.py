"""How the outcomes of calls become messages: in their round, or late."""

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.domain.text import abridged
from agentdesk.engine.call_states import NOT_STARTED
from agentdesk.engine.session.stored import StoredSession

RESULT_LIMIT = 32_000
"""Characters of a result that a message holds. The call keeps the whole."""
STOPPED = "The user stopped it."
_PENDING = "This call has not finished. Its result will come in a later message; do not repeat it."
_OUTCOMES = {
    CallState.FAILED: "Error",
    CallState.DENIED: "This call was denied",
    CallState.CANCELLED: "This call was cancelled",
}


def unanswered_message(session: StoredSession) -> SessionMessage | None:
    """The reply that ends the branch with calls, holding those that have no tool message yet."""
    answered = set()
    for message in session.newest_first():
        if message.role != MessageRole.TOOL:
            calls = [call for call in message.requested_actions if call.id not in answered]
            message.requested_actions = calls
            return message if calls else None
        answered.add(message.tool_call_id)
    return None


def close_round(session: StoredSession) -> None:
    """Give every call at the end of the branch its tool message."""
    calls = session.store.calls
    with session.store.database.write():
        message = unanswered_message(session)
        for call in message.requested_actions if message else ():
            why = "The user went on without it."
            call = session.call_states.cancel(call.id, why, NOT_STARTED) or call
            if call.state.ended:
                session.append(_outcome(session, call))
                calls.settle(call.id)
            else:
                pending = {"kind": "pending", "text": _PENDING, "files": []}
                session.append(_outcome(session, call).model_copy(update=pending))


def append_late_results(session: StoredSession) -> None:
    """Append each result that has come since the model was told that it was pending."""
    store = session.store
    for call in map(store.calls.get, session.history.pending):
        if call.state.ended:
            message = _outcome(session, call)
            text = f"[Your earlier {call.tool_name} call, {call.id}, has ended.]\n{message.text}"
            late = {"role": MessageRole.USER, "kind": "late_result", "text": text}
            with store.database.write():
                session.append(message.model_copy(update=late))
                store.calls.settle(call.id)


def cancel_abandoned(session: StoredSession) -> None:
    """Cancel what has not started on branches that are no longer current."""
    for call in session.store.calls.unsettled(session.id):
        if not session.store.messages.is_current(session.id, call.message_id):
            cancel(session, call, NOT_STARTED, "The user left this branch.")


def cancel_after_stop(session: StoredSession) -> None:
    """After the user has stopped a turn, leave nothing that would make an open app go on."""
    calls = session.store.calls
    with session.store.database.write():
        for call in session.waiting_calls():
            cancel(session, call, frozenset({CallState.APPROVED}), STOPPED)
        message = unanswered_message(session)
        for call in message.requested_actions if message else ():
            if call.state.ended:
                calls.settle(call.id)


def cancel(session: StoredSession, call: ToolCall, states: frozenset[CallState], why: str) -> None:
    """Cancel a call in one of `states`, such that the session does not go on because of it."""
    calls = session.store.calls
    with session.store.database.write():
        if session.call_states.cancel(call.id, why, states):
            calls.settle(call.id)


def _outcome(session: StoredSession, call: ToolCall) -> SessionMessage:
    lines = ["Result (with the user's edits to the call):"] if call.edited else []
    if outcome := _OUTCOMES.get(call.state):
        lines.append(f"{outcome}: {call.error}" if call.error else f"{outcome}.")
    if call.state in (CallState.DENIED, CallState.CANCELLED):
        began = "It had started, and may have done part of its work."
        lines.append(began if call.started_at else "It did not run.")
    if result := session.store.calls.result_ends(call.id, RESULT_LIMIT):
        lines.append(result)
    return SessionMessage(
        role=MessageRole.TOOL,
        text=abridged("\n".join(lines), RESULT_LIMIT) or ("" if call.files else "(no output)"),
        files=call.files,
        tool_call_id=call.id,
        tool_name=call.tool_name,
    )
