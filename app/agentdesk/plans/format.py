"""The plan format. A YAML file and a plan that is built in Python are the same values."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, PrivateAttr

from agentdesk.domain.values import Text, Value

Json = dict[str, Any]
MOST_SESSIONS = 1000


class PlanValue(Value):
    model_config = ConfigDict(
        loc_by_alias=True,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        field_title_generator=lambda name, field: field.alias or name,
    )


class PlanTool(PlanValue):
    """A tool, or a group of tools, that a session's prePrompts may call."""

    type: Literal["function", "mcp", "collection", "internet_search", "apicp"] = "function"
    name: Text = ""
    """A tool, an MCP server, or one of the collections `fs` and `http`."""
    description: Text = ""
    """For a function: what the model is told of it, in place of its own description."""
    input_schema: Json | None = None
    """For a function: the arguments that the model is asked for, in place of its own."""
    output_schema: Json | None = None
    """It has no effect."""
    allowlist: list[Text] | None = None
    """For a server or a collection: the only ones of its tools to offer."""


def _short_for(key: str, kind: type[PlanValue]) -> BeforeValidator:
    """A string stands for a mapping that has just this key."""
    return BeforeValidator(
        lambda given: {key: given} if isinstance(given, str) else given,
        json_schema_input_type=kind | str,
    )


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str) else given


_Tool = Annotated[PlanTool, _short_for("name", PlanTool)]
_Prompts = Annotated[list[Text], BeforeValidator(_as_list, json_schema_input_type=list[str] | str)]


class PlanCall(PlanValue):
    """A tool call that the plan makes itself, before any prompt."""

    name: Text
    args: Json = Field(default_factory=dict)
    """A string is a template. One that is wholly `$(expression)` keeps the value's type."""
    description: Text = ""
    into: Literal["ai", "vars", "context"] = Field(default="ai", alias="in")
    """Where the result goes: to the model, into `vars`, or into the plan's result."""
    var: Text = ""
    """The name of the result. By default it is the tool's."""


class PlanResource(PlanValue):
    """A file, a URL, or a glob whose files the session iterates over."""

    identifier: Text = Field(min_length=1)
    """A template. A relative path is looked for beside the plan, then in the workspace."""
    description: Text = ""
    params: Json = Field(default_factory=dict)
    """It has no effect."""
    into: Literal["ai", "prePrompt", "prompt", "vars"] = Field(default="ai", alias="in")
    """Where it goes. `ai` is the session's first message."""
    var: Text = ""
    """Its name in `vars`. By default the identifier, with `_` for each other sign."""
    partial: bool = False
    """A part will do: the best passages of a big file, or the text without its scanned pages."""

    def var_for(self, identifier: str) -> str:
        return self.var or re.sub(r"\W", "_", identifier)


class PlanDependency(PlanValue):
    """What must hold before a session runs."""

    session: Text = ""
    """A session that must have finished."""
    expression: Text = ""
    """If this is false, the session is skipped, and so are those that depend on it."""


_Resource = Annotated[PlanResource, _short_for("identifier", PlanResource)]
_Dependency = Annotated[PlanDependency, _short_for("session", PlanDependency)]


class PlanSession(PlanValue):
    """One task, in a conversation of its own."""

    prompt: Text = ""
    """A template. The reply fills the session's part of the schema, and may call no tools."""
    pre_prompt: _Prompts = Field(default_factory=list)
    """Templates that are asked first, with the tools. Their replies stay out of the result."""
    agent: Text = ""
    """A saved agent, in place of the run's. Other rules or another server need the user's say."""
    timeout: Text = ""
    """For each attempt, as a Go duration such as `90s` or `1h30m`. By default there is none."""
    attempts: int = Field(default=1, ge=1, le=100)
    """How often the session, or each iteration, is tried."""
    context: bool | Text = False
    """True gives the model the result so far. A string is a template to give it instead."""
    depends_on: list[_Dependency] = Field(default_factory=list)
    iterate_on: Text = ""
    """An expression that gives a list. The session runs once for each item, which is `it`."""
    vars: Json = Field(default_factory=dict)
    tools: list[_Tool] = Field(default_factory=list)
    pre_calls: list[PlanCall] = Field(default_factory=list)
    resources: list[_Resource] = Field(default_factory=list)
    next_phase_prompt: Text = Field(default="", json_schema_extra={"deprecated": True})
    """It has no effect."""


class PlanParameter(PlanValue):
    """A value that is given to the run. It is required unless it has a default."""

    name: Text
    json_schema: Json = Field(default_factory=dict, alias="schema")
    default: Any = None
    """It may also stand in the schema."""

    @property
    def described(self) -> Json:
        """The schema, with the default."""
        return self.json_schema | ({} if self.default is None else {"default": self.default})


class PlanComponents(PlanValue):
    """Parts to use in several places."""

    prompts: dict[Text, Text] = Field(default_factory=dict)
    """Templates, used as `{{ .components.prompts.NAME }}`."""
    schemas: dict[Text, Json] = Field(default_factory=dict)
    """Used as `$ref: '#/components/schemas/NAME'`."""


class PlanTransformer(PlanValue):
    """Reshapes a resource, or what goes into or comes out of a tool."""

    name: Text
    on_resource: Text = ""
    """A resource's identifier, as it is written."""
    on_function_input: Text = ""
    on_function_output: Text = ""
    parser: Literal["json", "csv"] | None = None
    jmes_path: Text = ""
    expr: Text = ""
    """An expression, in which the value is `args`."""


class Plan(PlanValue):
    """Many isolated sessions that fill one JSON Schema."""

    sessions: dict[Text, PlanSession] = Field(min_length=1, max_length=MOST_SESSIONS)
    json_schema: Json = Field(default_factory=dict, alias="schema")
    """The result's JSON Schema. `x-session` on a top-level property names who fills it."""
    system_prompt: Text = ""
    """A template that is added to the agent's own prompt."""
    parameters: list[PlanParameter] = Field(default_factory=list)
    vars: Json = Field(default_factory=dict)
    pre_calls: list[PlanCall] = Field(default_factory=list)
    """Made once, before all sessions."""
    required_tools: list[_Tool] = Field(default_factory=list)
    """Tools without which the plan does not start."""
    components: PlanComponents = Field(default_factory=PlanComponents)
    transformers: list[PlanTransformer] = Field(default_factory=list)
    _is_parsed: bool = PrivateAttr(default=False)

    @classmethod
    def parse(cls, data: Any, source: str) -> Self:
        """A plan from outside the program, which is trusted no more than a file."""
        plan = super().parse(data, source)
        plan._is_parsed = True
        return plan

    def own_agents(self) -> list[str]:
        """The agents that the program itself has named, by building this plan in its code."""
        named = [each.agent for each in self.sessions.values() if each.agent]
        return [] if self._is_parsed else named
