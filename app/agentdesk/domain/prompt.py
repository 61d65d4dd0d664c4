"""The one value that a provider receives."""

from typing import Any

from pydantic import Field, model_validator

from agentdesk.domain.messages import MessagePart, SessionMessage
from agentdesk.domain.specs import ToolSpec
from agentdesk.domain.values import Text, Value


class Prompt(Value):
    """One request. A program may write any, for `Assignment.from_prompt`.

    The one that a provider or a preview is given has been made fit to send. Its messages start
    with a user's, and user and assistant alternate. Each requested action is followed by its tool
    message, and tool messages by an assistant's. None has the role `system` or `function`.
    Attachments are already in `text`, and images in `parts` of user messages only.
    """

    instructions: Text = ""
    context: list[SessionMessage] = Field(default_factory=list)
    """The messages before the last."""
    message: SessionMessage
    actions: list[ToolSpec] = Field(default_factory=list)
    late_actions: dict[str, int] = Field(default_factory=dict)
    """The actions that joined in mid-session, each with the place in `messages` of the user's
    message that brought it. Describing them there keeps what came before in the prompt cache."""
    action_choice: str = "auto"
    """`auto`, `none`, `required`, or the name of an action."""
    allowed_actions: list[ToolSpec] | None = None
    """The only ones that this reply may call, perhaps with fewer choices for an argument. It is
    still `actions` that are described, so that the prompt cache hits."""
    call_expected: bool = False
    """There is work to do, so the reply may hold only a paragraph and a draft before its call.
    If the call is also required, so is the draft."""
    output_schema: dict[str, Any] | None = None
    """To be enforced where the server can. The instructions already describe it."""
    max_tokens: int | None = None
    """A cap on the reply that goes before the agent's sampling."""
    headers: dict[str, str] = Field(default_factory=dict)
    """Further HTTP headers."""
    continuing: bool = False
    """`message` only asks for the rest of the reply before it. A server that can go on from an
    assistant's words is better sent `context` alone."""
    as_user: bool = False
    """The model is to write the user's next turn, for which `message` is the empty place. Only a
    provider whose `ModelInfo` has `writes_user_turns` is asked to."""

    @property
    def messages(self) -> list[SessionMessage]:
        return [*self.context, self.message]

    @property
    def parts(self) -> list[MessagePart]:
        """Those of `message`. Any that are given to the constructor are added there."""
        return self.message.parts

    @model_validator(mode="before")
    @classmethod
    def _compose(cls, data: Any) -> Any:
        """A plain string is a user's message."""
        if not isinstance(data, dict) or "message" not in data:
            return data
        data = dict(data)
        if isinstance(data["message"], str):
            data["message"] = {"text": data["message"]}
        if parts := data.pop("parts", None):
            message = SessionMessage.model_validate(data["message"])
            data["message"] = dict(message) | {"parts": [*message.parts, *parts]}
        return data
