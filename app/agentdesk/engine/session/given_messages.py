"""Messages that a program adds as history. Their calls never run, and each is given its result."""

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.errors import DefinitionError, NotFoundError
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.engine.session.stored import StoredSession
from agentdesk.engine.session.tool_results import close_round, unanswered_message

_GIVEN_IDS = "given_call_ids"
"""Where a message keeps the ids that its calls came with, since ours must be unique."""
_NO_RESULT = "No result was recorded."


def as_message(given: SessionMessage | str) -> SessionMessage:
    """A string is a user's message. The text of any parts joins the message's own."""
    message = SessionMessage.model_validate({"text": given} if isinstance(given, str) else given)
    if all(part.data for part in message.parts):
        return message
    text = "\n\n".join(filter(None, [message.text, *(part.text for part in message.parts)]))
    binary = [part for part in message.parts if part.data]
    return message.model_copy(update={"text": text, "parts": binary})


def add_given(session: StoredSession, message: SessionMessage) -> SessionMessage:
    """Append a message that the engine did not make. The caller holds the claim."""
    if message.requested_actions and message.role != MessageRole.ASSISTANT:
        raise DefinitionError(
            f"A {message.role} message cannot request actions.",
            "Put them on an assistant's message, and each result in a tool message after it.",
        )
    if message.kind in ("pending", "late_result"):  # Copied from a session that had the call.
        message = message.model_copy(update={"kind": "message"})
    if message.role in (MessageRole.TOOL, MessageRole.FUNCTION):
        return _add_result(session, message)
    close_round(session)
    return session.append(_with_ended_calls(message) if message.requested_actions else message)


def _with_ended_calls(message: SessionMessage) -> SessionMessage:
    calls = [
        ToolCall(
            tool_name=call.tool_name,
            arguments=call.arguments,
            source="program",
            state=CallState.CANCELLED,
            error=_NO_RESULT,
        )
        for call in message.requested_actions
    ]
    given = {ours.id: its.id for ours, its in zip(calls, message.requested_actions, strict=True)}
    changes = {"requested_actions": calls, "provider_state": {_GIVEN_IDS: given}}
    return message.model_copy(update=changes)


def _add_result(session: StoredSession, message: SessionMessage) -> SessionMessage:
    calls = session.store.calls
    call = _answered_call(session, message)
    outcome = {"result": message.text, "files": message.files, "error": None}
    session.call_states.record_given_result(call.id, **outcome)
    calls.settle(call.id)
    answer = {"role": MessageRole.TOOL, "tool_call_id": call.id, "tool_name": call.tool_name}
    return session.append(message.model_copy(update=answer))


def _answered_call(session: StoredSession, result: SessionMessage) -> ToolCall:
    """By its id, else by the tool's name. A named result that follows no call is given one."""
    if asking := unanswered_message(session):
        given = asking.provider_state.get(_GIVEN_IDS, {})
        for call in asking.requested_actions:
            if result.tool_call_id:
                matches = result.tool_call_id in (call.id, given.get(call.id))
            else:
                matches = result.tool_name in (None, call.tool_name)
            if matches and call.id in given:
                return call
            if matches:
                raise DefinitionError(
                    f"Call {call.id} is the model's own, so a message cannot answer it.",
                    "Give its result to submit_tool_calls.",
                )
    if result.tool_call_id:
        raise NotFoundError(
            f"This result is for call {result.tool_call_id!r}, and no such call waits for one.",
            "Add the assistant's message with that call in `requested_actions` just before it.",
        )
    if not result.tool_name:
        raise DefinitionError(f"A {result.role} message needs a `tool_call_id` or a `tool_name`.")
    calls = [ToolCall(tool_name=result.tool_name)]
    request = SessionMessage(role=MessageRole.ASSISTANT, requested_actions=calls)
    return add_given(session, request).requested_actions[0]
