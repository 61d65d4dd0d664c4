"""What the main screen knows: which session is open, who answers in it, and what is under way."""

import asyncio
from pathlib import Path

from agentdesk.domain.events import MessageEvent, ReasoningDelta, RewriteEvent, TextDelta
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.specs import AgentSpec, Overrides
from agentdesk.engine.agent_choice import Choice
from agentdesk.engine.desk import workspace_at
from agentdesk.engine.session.session import Session


class ChatState:
    """The facts that presenters show and commands act on. It knows no widget."""

    def __init__(self, agent_id: str | None, overrides: Overrides) -> None:
        self.session: Session | None = None
        """None is a new session, which is stored with its first message."""
        self.choice: Choice | None = None
        self.spec: AgentSpec | None = None
        """The chosen agent with its overrides, unless its file is broken."""
        self.workspace = workspace_at(None)
        self.preferred = agent_id, overrides
        """The agent for new sessions, as `workspace` is their folder."""
        self.busy: set[str | None] = set()
        """The sessions that this app is running, as far as their events have been shown."""
        self.replies = StreamingReplies()
        self.deleted: dict[str, float] = {}
        """Sessions whose deletion can still be undone, with when each was deleted."""
        self.plan_runs: dict[str, asyncio.Task[None]] = {}
        self.sought = ""
        """What was last looked for within a session."""

    @property
    def session_id(self) -> str | None:
        return self.session.id if self.session else None

    @property
    def running(self) -> bool:
        return self.session_id in self.busy

    @property
    def current_workspace(self) -> Path:
        return self.session.info.workspace if self.session else self.workspace


class StreamingReplies:
    """Each session's arriving reply, from the events shown so far. The engine may be ahead."""

    def __init__(self) -> None:
        self._replies: dict[str | None, tuple[SessionMessage, list[str], list[str]]] = {}

    def take(self, session_id: str | None, event: object) -> None:
        if isinstance(event, MessageEvent) and event.streaming:
            message = event.message
            self._replies[session_id] = message, [message.text], [message.reasoning]
        elif reply := self._replies.get(session_id):
            message, text, reasoning = reply
            match event:
                case TextDelta():
                    text.append(event.text)
                case ReasoningDelta():
                    reasoning.append(event.text)
                case RewriteEvent():
                    text[:], reasoning[:] = [event.text], [event.reasoning]
                case MessageEvent() if event.message.id == message.id:
                    del self._replies[session_id]

    def so_far(self, session_id: str | None) -> SessionMessage | None:
        if not (reply := self._replies.get(session_id)):
            return None
        message, text, reasoning = reply
        return message.model_copy(update={"text": "".join(text), "reasoning": "".join(reasoning)})
