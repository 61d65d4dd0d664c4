"""How a run ends."""

from enum import StrEnum
from typing import Any, Generic, TypeVar, cast

from pydantic import Field

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import OutputError
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.values import Text, Value

T = TypeVar("T")


class RunResultType(StrEnum):
    """Why a run returned: an answer, calls that wait, or an error."""

    MESSAGE_RESPONSE = "message_response"
    TOOL_CALL = "tool_call"
    ERROR = "error"


class RunResult(Value):
    """What a run ended with."""

    result_type: RunResultType
    messages: list[SessionMessage] = Field(default_factory=list)
    """The last reply: the answer, the one whose calls wait, or as much as came before an error."""
    tool_calls: list[ToolCall] = Field(default_factory=list)
    """The calls that wait."""
    error: Text | None = None
    output: Any = None
    """The validated value, where a typed answer was asked for."""


class AssignmentRunResult(Value):
    """A run's result, with the id of its session."""

    session_id: str
    last_run_result: RunResult


class TypedRunResult(AssignmentRunResult, Generic[T]):
    """The result of a run that was given an `output`."""

    @property
    def value(self) -> T:
        """The validated answer. Without one, an `OutputError` says why."""
        result = self.last_run_result
        if result.result_type is RunResultType.TOOL_CALL:
            names = ", ".join(call.tool_name for call in result.tool_calls)
            raise OutputError(
                f"There is no answer yet, because calls wait: {names}.",
                "Decide or answer them, and run again with the same output.",
            )
        if result.result_type is RunResultType.ERROR:
            raise OutputError(result.error or "The run failed.")
        return cast(T, result.output)
