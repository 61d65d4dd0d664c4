"""Specs: descriptions of tools and agents, as they are written in code or in TOML."""

from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator

from agentdesk.domain.calls import ToolType
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.rules import Rule
from agentdesk.domain.values import Text, Value

_SAMPLING = ("temperature", "max_tokens", "top_p", "top_k", "min_p", "seed", "stop")


class ToolVariable(Value):
    """One argument of a tool."""

    type: Literal["string", "number", "integer", "boolean", "enum"]
    description: str = ""
    required: bool = True
    enum: list[str] | None = None
    advanced: bool = False
    """A small model, which fills in all that it sees, is not shown it. A result can name it."""

    @model_validator(mode="before")
    @classmethod
    def _from_type_name(cls, data: Any) -> Any:
        return {"type": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        if self.type == "enum" and not self.enum:
            raise ValueError("a variable of type enum must list its choices in `enum`")
        return self

    def json_schema(self) -> dict[str, Any]:
        kind = "string" if self.type == "enum" else self.type
        schema = {"type": kind, "description": self.description, "enum": self.enum}
        return {key: value for key, value in schema.items() if value}


class ToolSpec(Value):
    """A tool as data: its name, description and arguments."""

    name: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    description: str = ""
    id: str | None = None
    tool_type: ToolType = ToolType.SYNC
    variables: dict[str, ToolVariable] = Field(default_factory=dict)
    input_schema: dict[str, Any] | None = None
    """A JSON Schema for the arguments, where `variables` cannot describe them."""
    parameters: dict[str, Any] = Field(default_factory=dict)
    """Configuration for the tool, which the model never sees."""
    approval: Literal["ask", "reads", "never"] | None = None
    """When no rule applies: `reads` runs unasked if its review only reads ordinary files in the
    workspace. Left out, a plugin's tool asks and a program's own does not."""
    read_only: bool = False
    """It changes nothing, so it may run beside other calls."""
    workspace_use: Literal["read", "list", "search", "edit", "run", "compute"] | None = None
    """What it does in the workspace. With any but the last, the model is told where it is."""
    timeout: float | None = Field(default=None, gt=0)
    """Seconds. Left out, a sync call has the agent's `tool_timeout` and a job has no limit."""

    def json_schema(self) -> dict[str, Any]:
        if self.input_schema is not None:
            return self.input_schema
        return {
            "type": "object",
            "properties": {name: each.json_schema() for name, each in self.variables.items()},
            "required": [name for name, each in self.variables.items() if each.required],
            "additionalProperties": False,
        }


class ServerSpec(Value):
    """How agentdesk serves a model itself. What is left out is fitted to the machine."""

    slots: int | None = Field(default=None, gt=0)
    gpu_layers: int | None = None
    args: list[str] = Field(default_factory=list)
    """Further `llama-server` arguments."""


class AgentSpec(Value):
    """An agent as data: its model, prompt, tools and rules."""

    id: str = "agent"
    name: Text | None = None
    description: Text = ""
    type: str = "llamacpp"
    base_url: str | None = None
    model: str | None = None
    prompt: Text = ""
    prompt_files: list[str] = Field(default_factory=list)
    """Files in the workspace that are added to the prompt where they exist."""
    default_query: Text | None = None
    api_key: SecretStr | None = Field(default=None, exclude=True)
    api_key_env: str | None = None
    api_key_command: str | None = None
    sampling: dict[str, Any] = Field(default_factory=dict)
    reasoning: bool = True
    """False asks the model not to think before it answers."""
    context_size: int | None = Field(default=None, gt=0)
    """The window to serve the model with, or to assume of a server that does not tell."""
    server: ServerSpec = Field(default_factory=ServerSpec)
    tools: list[str | ToolSpec] = Field(default_factory=list)
    allow: list[str] = Field(default_factory=list)
    deny: list[str] = Field(default_factory=list)
    sandbox: bool = False
    python: str | None = Field(default=None, min_length=1)
    """What the `python` tool runs: an interpreter, an environment's folder, or "agentdesk" for
    agentdesk's own. Left out, it is the workspace's environment where there is one."""
    max_rounds: int = Field(default=25, gt=0)
    """Tool rounds in a row after which the user is asked whether to go on."""
    tool_timeout: float = Field(default=120, gt=0)
    parameters: dict[str, Any] = Field(default_factory=dict)
    session_type: Literal["NativeSession"] = "NativeSession"

    @property
    def destination(self) -> object:
        """Where its key goes. The key must not outlast a change of this."""
        return origin(self.base_url) if self.base_url else self.type

    @classmethod
    def _refusal(cls, error: ValidationError, source: str) -> DefinitionError:
        from difflib import get_close_matches

        keys = [str(each["loc"][0]) for each in error.errors() if each["type"] == "extra_forbidden"]
        meant = [name for key in keys for name in get_close_matches(key, _SAMPLING, 1, 0.8)]
        hint = f"Put `{meant[0]}` under [sampling]." if meant else ""
        return DefinitionError(super()._refusal(error, source).message, hint)

    @field_validator("allow", "deny")
    @classmethod
    def _check_rules(cls, rules: list[str]) -> list[str]:
        return [str(Rule.parse(rule)) for rule in rules]

    @field_validator("base_url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        scheme, host, _ = origin(url)
        if scheme not in ("http", "https") or not host:
            raise ValueError("must start with http:// or https://, as in http://127.0.0.1:8080")
        if "@" in urlsplit(url).netloc:
            raise ValueError("must not hold a user name or password; use api_key_env")
        return url.strip().rstrip("/")


def origin(url: str) -> tuple[str, str | None, int]:
    """Scheme, host and port: what a key is tied to."""
    parts = urlsplit(url.strip())
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


class Overrides(Value):
    """Changes to an agent that hold for one session, and are stored with it."""

    type: str | None = None
    base_url: str | None = None
    model: str | None = None
    local: bool | None = None
    """True: `model` is on this machine, and agentdesk serves it in place of the agent's server."""
    prompt: Text | None = None
    reasoning: bool | None = None
    tools: list[str] = Field(default_factory=list)

    def then(self, later: Self) -> Self:
        """These, with `later` laid over them."""
        tools = list(dict.fromkeys([*self.tools, *later.tools]))
        changes = later.model_dump(exclude_none=True) | {"tools": tools}
        if later.type or later.base_url or later.model:
            changes["local"] = later.local
        return self.model_copy(update=changes)

    def apply(self, spec: AgentSpec) -> AgentSpec:
        changes = self.model_dump(exclude_none=True, exclude={"local"})
        changes["tools"] = [*spec.tools, *(name for name in self.tools if name not in spec.tools)]
        changed = AgentSpec.parse(dict(spec) | changes, "The options")
        if changed.destination != spec.destination:
            changed.api_key = changed.api_key_env = changed.api_key_command = None
        return changed
