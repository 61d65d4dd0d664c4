"""What a provider streams to the engine, and what the engine tells its subscribers.

These are made for every token, so they are plain dataclasses.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.messages import SessionMessage, Usage
from agentdesk.domain.results import RunResult


@dataclass(frozen=True, slots=True)
class TextDelta:
    """The next piece of a reply's text."""

    text: str


@dataclass(frozen=True, slots=True)
class ReasoningDelta:
    """The next piece of a reply's reasoning."""

    text: str


@dataclass(frozen=True, slots=True)
class RewriteEvent:
    """Replaces all of the reply so far, as when its text turns out to have been reasoning."""

    text: str
    reasoning: str


@dataclass(frozen=True, slots=True)
class StatusEvent:
    """What is being waited for, until the next event: "Loading the model", "Reading the prompt"."""

    text: str
    fraction: float | None = None


@dataclass(frozen=True, slots=True)
class WarningEvent:
    """Something that the user should know, though the turn goes on."""

    text: str


@dataclass(frozen=True, slots=True)
class ExtraEvent(WarningEvent):
    """An extra would help. `text` is the `reason`, followed by the command that installs it."""

    extra: str
    reason: str


@dataclass(frozen=True, slots=True)
class CallRequest:
    """One whole tool call as the model wrote it. The engine gives it an id and checks it."""

    name: str
    arguments: str
    """JSON text, which may be empty or broken."""
    recovered: bool = False
    """It was found in the reply's text, so it is put to the user whatever the rules allow."""
    error: str | None = None
    """Why it cannot be understood. The model is told, and nothing runs."""

    def cut_off(self) -> Self:
        """The same call, void because the reply ended in the middle of it."""
        why = "The call was cut off by the output limit, so it was not run. Make it shorter."
        return replace(self, error=why)


@dataclass(frozen=True, slots=True)
class EndEvent:
    """The server said that the reply has ended. A stream without one was dropped."""

    reason: Literal["stop", "length", "filtered"] = "stop"
    calls: tuple[CallRequest, ...] = ()
    usage: Usage | None = None
    provider_state: dict[str, Any] = field(default_factory=dict)
    """Stored with the message, and given back with it in later prompts."""


ReplyEvent = TextDelta | ReasoningDelta | RewriteEvent | StatusEvent | WarningEvent
ProviderEvent = ReplyEvent | EndEvent


@dataclass(frozen=True, slots=True)
class MessageEvent:
    """A message was stored, or a reply that was streaming reached its final form."""

    message: SessionMessage
    streaming: bool = False
    """The deltas that follow belong to this message."""
    saved: bool = True
    """False for a reply that the store refused. It is stored as soon as that is possible."""


@dataclass(frozen=True, slots=True)
class CallEvent:
    """A call changed its state or reported progress."""

    call: ToolCall


@dataclass(frozen=True, slots=True)
class TurnStartEvent:
    """A run has claimed the session, and goes on until an answer, an error or a breakpoint."""


@dataclass(frozen=True, slots=True)
class TurnEndEvent:
    """That run has ended."""

    result: RunResult | None
    """None if it was cancelled, or raised an exception."""


RunEvent = ReplyEvent | MessageEvent | CallEvent | TurnStartEvent | TurnEndEvent
