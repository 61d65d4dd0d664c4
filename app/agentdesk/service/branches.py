"""A session's branches: retrying a reply, editing a message, and switching between them."""

from agentdesk.domain.errors import DefinitionError, NotFoundError
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.engine.session.session import Session
from agentdesk.service.runner import SessionRunner

_RESULTS = (MessageRole.TOOL, MessageRole.FUNCTION)


async def retry(
    runner: SessionRunner, session: Session, depth: int, agent_id: str | None = None
) -> None:
    """Have the reply at `depth` written again, on a new branch."""
    await runner.agent_for(session, agent_id)
    runner.require_idle(session)
    session.rewind(reply_depth(session, depth))
    runner.resume(session, agent_id)


async def edit(runner: SessionRunner, session: Session, message: SessionMessage, text: str) -> None:
    """Put `text` in the message's place, on a new branch. Only a user's is answered again."""
    replacement = revised(message, text)
    is_prompt = message.role == MessageRole.USER
    if is_prompt:
        await runner.agent_for(session, replacement.agent_id)
        # The passages of a big file are chosen anew, for the new question.
        replacement = await runner.desk.attachments.prepare(replacement)
    runner.require_idle(session)
    if runner.desk.store.messages.id_at(session.id, message.depth) != message.id:
        raise NotFoundError("That message is not on the current branch.", "Switch to it first.")
    with runner.relaying(session), session.claim(), runner.desk.store.database.write(durable=True):
        session.rewind(message.depth)
        session.append(replacement)
    if is_prompt:
        runner.resume(session, replacement.agent_id)


def is_current(session: Session, message_id: int) -> bool:
    """Whether the message is on the current branch."""
    return session.store.messages.is_current(session.id, message_id)


def switch_to(runner: SessionRunner, session: Session, message_id: int) -> None:
    """Make the newest branch through that message the current one."""
    runner.require_idle(session)
    session.switch_to(message_id)
    runner.poll_now()


def step_aside(runner: SessionRunner, session: Session, message: SessionMessage, step: int) -> None:
    """Switch to the message's next alternative, or with -1 the one before, going round."""
    others = session.store.messages.children(session.id, message.parent_id)
    switch_to(runner, session, others[(others.index(message.id or 0) + step) % len(others)])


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
