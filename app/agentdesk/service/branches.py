"""Where a retry branches off, and what an edit puts in a message's place."""

from agentdesk.domain.errors import DefinitionError, NotFoundError
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.engine.session.session import Session

_RESULTS = (MessageRole.TOOL, MessageRole.FUNCTION)


def reply_depth(session: Session, depth: int) -> int:
    """Where the reply that goes with the message at `depth` stands, or would stand.

    A result goes with the reply that made the call, so that no round is left half answered.
    """
    for message in session.newest_first(depth + 1):
        if message.role == MessageRole.ASSISTANT:
            return message.depth
        if message.role == MessageRole.USER:
            return message.depth + 1
    raise NotFoundError("There is no reply to write again.", "Send a message first.")


def revised(message: SessionMessage, text: str) -> SessionMessage:
    """A reply loses its calls, which belong to the branch where they were made."""
    if message.role in _RESULTS or message.kind == "late_result":
        raise DefinitionError("A tool's result cannot be edited.", "Edit or retry the reply.")
    if not (text.strip() or message.files):
        raise DefinitionError("The message would be empty.", "Write something, or cancel.")
    if message.kind == "generated":
        return SessionMessage(text=text)  # It is the user's own now.
    kept = ("role", "kind", "parts", "files", "cut", "agent_id", "model")
    return SessionMessage(text=text, **{name: getattr(message, name) for name in kept})
