"""The parameters that a tool sees during a call, here or in a job's process."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from agentdesk.domain.assignments import inherit
from agentdesk.domain.errors import ToolError
from agentdesk.domain.specs import AgentSpec, ToolSpec
from agentdesk.engine.session.session import Session

_TEXT, _BYTES, _OTHER = "$secret.text", "$secret.bytes", "$secret"


@dataclass(frozen=True)
class _Lacking:
    name: str


class CallParameters(Mapping[str, Any]):
    """The tool's own, over the agent's and the session's. Reading a lost one fails the call."""

    def __init__(self, session: Session, agent: AgentSpec, tool: ToolSpec) -> None:
        given = session.store.parameters.of(session.id)
        lost = {name: _Lacking(name) for name in given.lacking}
        self._values = inherit(inherit(lost | given, agent.parameters), tool.parameters)

    def __getitem__(self, name: str) -> Any:
        if isinstance(value := self._values[name], _Lacking):
            raise ToolError(
                f"The parameter {value.name!r} is missing. It is a secret, or not JSON, so it was "
                "only kept in the memory of the program that gave it.",
                "That program must give it to the session again.",
            )
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(dict(self))


def packed(value: object) -> object:
    """`default` for the JSON that is piped to a job. Secrets keep their values."""
    match value:
        case SecretStr():
            return {_TEXT: value.get_secret_value()}
        case SecretBytes():
            return {_BYTES: value.get_secret_value().hex()}
        case Secret():
            return {_OTHER: value.get_secret_value()}
    return to_jsonable_python(value, fallback=str)


def unpacked(value: dict[str, Any]) -> object:
    """`object_hook` for that JSON."""
    if _TEXT in value:
        return SecretStr(value[_TEXT])
    if _BYTES in value:
        return SecretBytes(bytes.fromhex(value[_BYTES]))
    return Secret(value[_OTHER]) if _OTHER in value else value
