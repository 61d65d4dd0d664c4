"""From the tools that a plan names to the ones that agentdesk has."""

from collections.abc import Sequence
from typing import Any

from agentdesk.domain.calls import CallReview, ToolCall, ToolCallResult
from agentdesk.domain.errors import DefinitionError, NotFoundError
from agentdesk.domain.json_schema import check
from agentdesk.domain.specs import AgentSpec, ToolSpec
from agentdesk.domain.tools import SyncTool, Toolbox
from agentdesk.engine.agent import Agent
from agentdesk.engine.desk import Desk
from agentdesk.engine.session.session import Session
from agentdesk.engine.tools.toolset import BOX_SEPARATOR, AvailableTool, gather_tools, tool_sources
from agentdesk.plans.format import Json, Plan, PlanTool, PlanTransformer
from agentdesk.plans.scope import Scope
from agentdesk.plans.source import nearest
from agentdesk.plans.templates import as_text
from agentdesk.plans.transformers import as_data, transform
from agentdesk.plugin_host.executors import call_tool
from agentdesk.system.threads import in_thread

_COLLECTIONS = {
    "fs": ["read_file", "list_files", "search_files", "write_file", "edit_file"],
    "http": ["fetch_url"],
}


def tool_names(tool: PlanTool, desk: Desk) -> list[str]:
    """As an agent would list them. It raises if one is missing."""
    if tool.type == "internet_search":
        names = ["brave_search"]
    elif tool.type == "collection" and tool.name in _COLLECTIONS:
        known = _COLLECTIONS[tool.name]
        listed = known if tool.allowlist is None else tool.allowlist
        names = [name.removeprefix(f"{tool.name}_") for name in listed]
        if others := [name for name in names if name not in known]:
            raise NotFoundError(
                f"`{tool.name}` has no `{others[0]}`.", f"It has {', '.join(known)}."
            )
    elif tool.type == "function" or tool.allowlist is None:
        names = [tool.name]
    else:
        names = [f"{tool.name}{BOX_SEPARATOR}{name}" for name in tool.allowlist]
    for name in names:
        try:
            tool_sources(Agent(AgentSpec(tools=[name])), desk)
        except NotFoundError as error:
            near = nearest(name, desk.plugins.tools()).strip()
            raise NotFoundError(error.message, near or error.hint) from None
    return names


def homes_of_call(name: str, plan: Plan, tools: Sequence[PlanTool], desk: Desk) -> list[str]:
    """Where a preCall's tool is to be found: by its name, or else in the plan's MCP servers."""
    try:
        return tool_names(PlanTool(name=name), desk)
    except NotFoundError:
        named = (each.name for each in [*tools, *plan.required_tools])
        if boxes := [each for each in named if isinstance(desk.plugins.tools().get(each), Toolbox)]:
            return boxes
        raise


def answers_to(tool_name: str, name: str) -> bool:
    """A plan may leave out the name of a tool's server."""
    return name in (tool_name, tool_name.partition(BOX_SEPARATOR)[2] or tool_name)


def with_tools(agent: Agent, names: Sequence[str]) -> Agent:
    return Agent(agent.spec.model_copy(update={"tools": list(names)}), saved=agent.saved)


class Shaping:
    """The transformers of one tool."""

    def __init__(
        self, tool_name: str, transformers: Sequence[PlanTransformer], scope: Scope
    ) -> None:
        self.inward = [t for t in transformers if answers_to(tool_name, t.on_function_input)]
        self.outward = [t for t in transformers if answers_to(tool_name, t.on_function_output)]
        self._scope = scope

    def arguments(self, given: Json) -> Json:
        shaped = transform(given, self.inward, self._scope)
        if not isinstance(shaped, dict):
            raise DefinitionError(f"The transformer `{self.inward[-1].name}` must give a map.")
        return shaped

    def result(self, text: str) -> Any:
        return transform(as_data(text), self.outward, self._scope)


async def equipped(
    agent: Agent, session: Session, tools: Sequence[PlanTool], plan: Plan, scope: Scope
) -> Agent:
    """The agent with the session's tools in place of its own."""
    agent = with_tools(agent, [name for each in tools for name in tool_names(each, session.desk)])
    recast = {each.name: each for each in tools if each.type == "function"}
    if not (plan.transformers or any(t.description or t.input_schema for t in recast.values())):
        return agent
    plain, shaped = [], []
    for name, available in (await gather_tools(agent, session)).items():
        shaping, face = Shaping(name, plan.transformers, scope), recast.get(name, PlanTool())
        changed = shaping.inward or shaping.outward or face.description or face.input_schema
        if changed and isinstance(available.tool, SyncTool):
            shaped.append(_Shaped(available, shaping, face))
        else:
            plain.append(name)
    return with_tools(agent, plain).add_tools(shaped)


class _Shaped(SyncTool):
    """The rules and the user judge the arguments that the tool really gets."""

    def __init__(self, available: AvailableTool, shaping: Shaping, face: PlanTool) -> None:
        assert isinstance(available.tool, SyncTool)
        self._tool = available.tool
        self._shaping = shaping
        changes = face.model_dump(include={"description", "input_schema"}, exclude_defaults=True)
        self._spec = available.tool.spec.model_copy(
            update=changes | {"approval": available.approval}
        )

    @property
    def spec(self) -> ToolSpec:
        return self._spec

    def review(self, tool_call: ToolCall) -> CallReview:
        return self._tool.review(self._inward(tool_call))

    async def call(self, tool_call: ToolCall) -> ToolCallResult:
        result = await call_tool(self._tool, await in_thread(self._inward, tool_call))
        if self._shaping.outward and not result.error:
            result.text = as_text(await in_thread(self._shaping.result, result.text))
        return result

    def _inward(self, call: ToolCall) -> ToolCall:
        arguments = self._shaping.arguments(call.arguments)
        check(arguments, self._tool.spec.json_schema(), "these arguments")
        return call.model_copy(update={"arguments": arguments})
