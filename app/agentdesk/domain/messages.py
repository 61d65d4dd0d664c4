"""Messages, the nodes of a session's tree."""

from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.files import SessionFile
from agentdesk.domain.text import well_formed
from agentdesk.domain.values import Text, Value


class MessageRole(StrEnum):
    """Who a message is from."""

    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"
    FUNCTION = "function"


class MessagePart(Value):
    """Content beside a message's text. A provider is only ever given images.

    The `data` of a textual type is decoded by `charset`, and becomes `text`.
    """

    content_type: str = "text/plain"
    charset: str = "utf-8"
    text: Text = ""
    data: bytes = b""

    @model_validator(mode="after")
    def _decode(self) -> Self:
        kind = self.content_type.partition(";")[0].strip().lower()
        if self.data and (kind.startswith("text/") or kind.endswith(("json", "/xml", "yaml"))):
            self.text, self.data = self.text + _decoded(self.data, self.charset), b""
        return self


class Usage(Value):
    """The server's own counts for one reply. `input_tokens` includes `cached_tokens`."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    tokens_per_second: float | None = None
    context_size: int | None = None
    estimated_tokens: int | None = None
    """Our own estimate of the input, which `input_tokens` calibrates for the next request."""


class Cut(Value):
    """What requests hold of the messages before a `summary`. `start` and `pruned` are depths."""

    start: int = 0
    """The messages before it are replaced by the last summary that is `summarised`."""
    pruned: int = 0
    """The results before it are left out."""
    shortened: int | None = None
    """The characters that are kept of each other result."""
    summarised: bool = True
    """False: this cut only concerns results, and its message's text is not for the model."""


class Note(Value):
    """Something that agentdesk tells the model with a message: the date, say."""

    topic: Text
    """A later note on the same topic replaces this one. Empty: it concerns only its message."""
    text: Text = ""
    is_file: bool = False
    """The topic is the path of a file of instructions. With no text, it is in the prompt."""


MessageKind = Literal[
    "message", "pending", "late_result", "summary", "repair", "nudge", "generated"
]
"""`pending`: a tool message that says its result will come later. `late_result`: that result.
`summary`: stands in requests for the messages before it. `repair`: tells the model what was
wrong with its typed answer. `nudge`: tells it to make the call that it only spoke of.
`generated`: a user's turn that a model wrote."""


class SessionMessage(Value):
    """One message of a session, with its files and any calls that it makes."""

    role: MessageRole = MessageRole.USER
    charset: str = "utf-8"
    text: Text = ""
    """Bytes are decoded by `charset`."""
    content_type: str = "text/plain"
    kind: MessageKind = "message"
    parts: list[MessagePart] = Field(default_factory=list)
    files: list[SessionFile] = Field(default_factory=list)
    notes: list[Note] = Field(default_factory=list)
    reasoning: Text = ""
    reasoning_seconds: float | None = None
    requested_actions: list[ToolCall] = Field(default_factory=list)
    tool_call_id: str | None = None
    tool_name: Text | None = None
    incomplete: bool = False
    """The reply was stopped, dropped or cut, or is still arriving."""
    error: Text | None = None
    """Why the reply is incomplete or empty, with the next step."""
    provider_state: dict[str, Any] = Field(default_factory=dict)
    """What a provider needs to replay this message, under a key of the provider's own."""
    cut: Cut | None = None

    id: int | None = None
    parent_id: int | None = None
    depth: int = 0
    """The position on its branch, from 0."""
    agent_id: Text | None = None
    model: Text | None = None
    usage: Usage | None = None
    created_at: float = 0

    @field_validator("role", mode="before")
    @classmethod
    def _check_role(cls, role: Any) -> MessageRole:
        try:
            return MessageRole(role)
        except ValueError:
            raise ValueError(f"{role!r} is not one of {', '.join(MessageRole)}") from None

    @field_validator("text", mode="before")
    @classmethod
    def _decode(cls, text: Any, info: ValidationInfo) -> Any:
        is_bytes = isinstance(text, bytes | bytearray)
        return _decoded(text, info.data.get("charset", "utf-8")) if is_bytes else text


def _decoded(data: bytes, charset: str) -> str:
    try:
        return well_formed(data.decode(charset))
    except LookupError:
        raise ValueError(f"there is no charset {charset!r}") from None
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start} is not {charset}; give the right charset") from None


def is_prompt(message: SessionMessage) -> bool:
    """Whether the user wrote the message."""
    return message.role == MessageRole.USER and message.kind == "message"


def is_result(message: SessionMessage) -> bool:
    """Whether the message holds a tool's result, on time or late."""
    return message.role == MessageRole.TOOL or message.kind == "late_result"
