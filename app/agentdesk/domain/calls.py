"""Tool calls: what a model asked for, the states that a call passes through, and its result."""

import os
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from agentdesk.domain.files import SessionFile
from agentdesk.domain.values import Text, Value

_ID_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


def new_id(length: int = 9) -> str:
    """A random id that is easy to type. Nine alphanumerics suit every server as a call id."""
    return "".join(_ID_LETTERS[byte % len(_ID_LETTERS)] for byte in os.urandom(length))


class CallState(StrEnum):
    """Where a tool call stands, from waiting for approval to its end."""

    AWAITING_APPROVAL = "awaiting_approval"
    APPROVED = "approved"
    RUNNING = "running"
    AWAITING_RESULT = "awaiting_result"
    INTERRUPTED = "interrupted"
    DONE = "done"
    FAILED = "failed"
    DENIED = "denied"
    CANCELLED = "cancelled"

    @property
    def ended(self) -> bool:
        return self in ("done", "failed", "denied", "cancelled")


class ToolType(StrEnum):
    """Whether a call's result comes now or later. This has nothing to do with `async def`."""

    SYNC = "sync"
    ASYNC = "async"


class Preview(Value):
    """One thing that the user sees before deciding."""

    text: Text
    language: str = "text"
    """A Pygments name, such as `bash`, `python`, `diff` or `json`; or `prose`, to wrap at words."""
    title: Text = ""


class CallReview(Value):
    """A tool's own account of what a call would do, for the rules and the approval pane."""

    summary: Text = ""
    """The call in a few words: a command, a path, a query."""
    previews: list[Preview] = Field(default_factory=list)
    """Together these show all that will run."""
    subjects: list[Text] = Field(default_factory=list)
    """What a rule's pattern is matched against. Each must be allowed; one denied denies all."""
    aliases: list[Text] = Field(default_factory=list)
    """Other spellings of the subjects, which only deny rules see."""
    joined: Text = ""
    """All subjects in one text, which one rule may cover if it spells out each `&&`, `|` or `;`."""
    guarded: dict[Text, Text] = Field(default_factory=dict)
    """Words that an allow rule must spell out, as no `*` stands for them; each with the reason."""
    opaque: bool = False
    """The call may do more than its subjects say, so no pattern can allow it."""
    reads: list[Path] = Field(default_factory=list)
    writes: list[Path] = Field(default_factory=list)
    """The files that the call touches, as absolute paths with symbolic links resolved."""
    patterns: list[Text] = Field(default_factory=list)
    """Patterns to propose for a lasting rule. Empty where none would be safe."""
    whole_tool: bool = False
    """With no `patterns`: a rule for all of this tool's calls may be proposed."""
    fingerprint: str = ""
    """Of whatever else the previews depend on. If it changes, the user is asked again."""


class ToolCall(Value):
    """A model's request to run a tool, and what has become of it."""

    id: str = Field(default_factory=new_id)
    tool_name: Text
    arguments: dict[str, Any] = Field(default_factory=dict)
    raw_arguments: Text | None = None
    """What the model wrote, kept when it was not a JSON object or the user has changed it."""
    session_id: str = ""
    message_id: int | None = None
    parent_id: str | None = None
    """For a question that a running tool asks: that tool's call."""
    state: CallState = CallState.AWAITING_APPROVAL
    revision: int = 0
    """Counts changes to what is being asked, so that a decision can name the one it saw."""
    tool_type: ToolType = ToolType.SYNC
    source: Literal["plugin", "program"] = "plugin"
    input_schema: dict[str, Any] = Field(default_factory=dict)
    answer_schema: dict[str, Any] | None = None
    """For a question whose answer is a JSON value: the schema that it must meet."""
    workspace: Text = ""
    review: CallReview = Field(default_factory=CallReview)
    why_asked: Text = ""
    must_ask: bool = False
    """No rule may decide this one."""
    approval: Literal["rule", "user", "edit"] | None = None
    """`edit`: the user approved arguments of their own, which `review` does not describe yet."""
    edited: bool = False
    progress: float | None = None
    """From 0 to 1."""
    progress_text: Text = ""
    output: Text = ""
    """The end of what a running call has printed; once it has ended, of its result."""
    error: Text | None = None
    """Why it failed, or the reason given for denying or cancelling it."""
    files: list[SessionFile] = Field(default_factory=list)
    created_at: float = 0
    started_at: float | None = None
    ended_at: float | None = None


WaitPolicy = Callable[[ToolCall], bool]
"""A function that says, of a call that waits, whether the run should wait with it."""


class ToolCallResult(Value):
    """The outcome of a call. With an `error` the call has failed, and `text` may still say more."""

    tool_call: ToolCall
    text: Text = ""
    files: list[SessionFile] = Field(default_factory=list)
    error: Text | None = None
