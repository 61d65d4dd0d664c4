"""Specs for a session and for a whole assignment, and how parameters flow down through them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from agentdesk.domain.files import SessionFile
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.specs import AgentSpec, ToolSpec
from agentdesk.domain.values import Text, Value

_REFERENCE = "$parameters."


class SessionSpec(Value):
    """A session as data: the one to open, or what a new one begins with."""

    id: str | None = None
    """Of a session to reopen as it is. Left out, a new one starts with `messages` and `files`."""
    type: Literal["NativeSession"] = "NativeSession"
    """A session in agentdesk's own store, which is the only kind."""
    messages: list[SessionMessage] = Field(default_factory=list)
    files: list[SessionFile] = Field(default_factory=list)
    workspace: Path | None = None
    """The folder that tools work in. Left out, the current one."""
    parameters: dict[str, Any] = Field(default_factory=dict)


class AssignmentSpec(Value):
    """An assignment as data: an agent, a session and the first message."""

    agent: AgentSpec
    session: SessionSpec = Field(default_factory=SessionSpec)
    additional_tools: list[str | ToolSpec] = Field(default_factory=list)
    query: Text | None = None
    """A user's message. Left out, a session with no messages gets the agent's `default_query`."""
    parameters: dict[str, Any] = Field(default_factory=dict)


def inherit(parent: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """The parent's parameters, with the child's own over them.

    A value `$parameters.KEY` is replaced by the parent's KEY, and stays as it is if there is none.
    """

    def resolved(value: Any) -> Any:
        refers = isinstance(value, str) and value.startswith(_REFERENCE)
        return parent.get(value.removeprefix(_REFERENCE), value) if refers else value

    return {**parent, **{key: resolved(value) for key, value in own.items()}}
