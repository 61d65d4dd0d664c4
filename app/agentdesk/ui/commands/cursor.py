"""The messages that a command in the transcript acts on."""

from agentdesk.domain.messages import SessionMessage
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.transcript.view import Transcript


def current(transcript: Transcript) -> SessionMessage:
    """The message under the cursor, which the action's `when` has made sure of."""
    message = transcript.current
    assert message
    return message


def back_from_cursor(
    state: ChatState, transcript: Transcript, reach: int = 200
) -> list[SessionMessage]:
    """That message and up to `reach` before it, newest first."""
    assert state.session
    depth = current(transcript).depth
    return state.session.messages(depth - reach, depth + 1)[::-1]
