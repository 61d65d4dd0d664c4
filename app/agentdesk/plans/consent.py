"""Asks the user before a run uses the agents that its plan names, as a call in the inbox."""

from collections.abc import Iterable

from agentdesk.domain.calls import CallReview, Preview, ToolCall, ToolCallResult
from agentdesk.domain.rules import Rule
from agentdesk.domain.specs import AgentSpec, ToolSpec
from agentdesk.domain.tools import SyncTool
from agentdesk.engine.agent import Agent
from agentdesk.engine.tools.toolset import AvailableTool
from agentdesk.plans.agents import USE_AGENT, described, gains
from agentdesk.plans.calls import make_call
from agentdesk.plans.work import Run, Work
from agentdesk.store.plans import Step


async def agree_to_agents(run: Run, step: Step, agent_ids: Iterable[str]) -> bool:
    """True if all may be used. Otherwise `step` is left waiting or failed."""
    choice = run.choice("")
    own = choice.agent(run.desk).spec
    # A rule such as `*` is about the agent's tools, and must not be a way round its deny rules.
    allow = [rule for rule in own.allow if Rule.parse(rule).tool == USE_AGENT]
    work = Work(run, step, choice, Agent(own.model_copy(update={"allow": allow})))
    with work.running():
        for agent_id in agent_ids:
            if gains(named := run.desk.agents.get(agent_id), own):
                # With the server and rules in the label, an approval does not outlast their change.
                label = f"The plan asks for {described(named)}."
                available = AvailableTool(_UseAgent(named), "program")
                await make_call(work, label, available, {"agent": agent_id})
    return step.state == "running"


class _UseAgent(SyncTool):
    """A request to use one agent. Running it does nothing: the approval is what counts."""

    def __init__(self, agent: AgentSpec) -> None:
        self._agent = agent

    @property
    def spec(self) -> ToolSpec:
        schema = {"properties": {"agent": {"const": self._agent.id}}, "required": ["agent"]}
        return ToolSpec(name=USE_AGENT, input_schema=schema, approval="ask", read_only=True)

    def review(self, tool_call: ToolCall) -> CallReview:
        name, text = self._agent.id, f"The plan asks for {described(self._agent)}."
        return CallReview(
            summary=described(self._agent),
            previews=[Preview(text=text, language="prose", title="Use another agent")],
            subjects=[name],
            patterns=[name],
        )

    async def call(self, tool_call: ToolCall) -> ToolCallResult:
        return ToolCallResult(tool_call=tool_call, text="The plan may use it.")
