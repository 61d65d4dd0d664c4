"""An agent: a spec, with any tools that a program gives it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

from pydantic import SecretStr

from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.specs import AgentSpec, ToolSpec
from agentdesk.domain.tools import AsyncTool, SyncTool, Tool
from agentdesk.engine.desk import Desk
from agentdesk.plugin_host.executors import tool_for


class Agent:
    """An agent's spec, together with the tools that a program gives it."""

    def __init__(self, spec: AgentSpec, *, saved: bool = False) -> None:
        self.spec = spec if isinstance(spec, AgentSpec) else AgentSpec.parse(spec, "The agent")
        self.saved = saved
        """It has a file, whose rules are read again before each decision."""

    @classmethod
    async def from_spec(cls, spec: AgentSpec) -> Self:
        return cls(spec)

    @classmethod
    async def from_id(cls, agent_id: str, api_key: str | None = None) -> Self:
        """One of the user's saved agents. `api_key` goes before the key that its file names."""
        spec = Desk.default().agents.get(agent_id)
        spec.api_key = SecretStr(api_key) if api_key else None
        agent = cls(spec)
        agent.saved = True
        return agent

    @cached_property
    def tools(self) -> dict[str, Tool]:
        """The program's own. Those of plugins and files are named in `spec.tools`."""
        return {}

    def add_tools(self, tools: Iterable[Tool | ToolSpec]) -> Self:
        """Add all of them, or none. A spec is run by its executor, or else is a breakpoint."""
        self.tools = self._joined(self.tools, tools)
        return self

    def instructions(self) -> str:
        """What follows the spec's prompt. It is asked for at the start of each run."""
        return ""

    def _joined(self, held: dict[str, Tool], more: Iterable[Tool | ToolSpec]) -> dict[str, Tool]:
        if isinstance(more, Tool | ToolSpec) or not isinstance(more, Iterable):
            raise DefinitionError("Tools are given as a list.", "Write [tool].")
        joined = dict(held)
        for each in more:
            tool = tool_for(each) if isinstance(each, ToolSpec) else each
            if not isinstance(tool, SyncTool | AsyncTool):
                raise DefinitionError(
                    f"{tool!r} is not a tool.",
                    "Give a @tool function, an instance of SyncTool or AsyncTool, or a ToolSpec. "
                    "A tool's name goes in the agent's spec.",
                )
            if tool.spec.name in joined:
                raise DefinitionError(f"{self.spec.id} already has a tool {tool.spec.name!r}.")
            joined[tool.spec.name] = tool
        return joined
