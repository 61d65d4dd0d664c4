"""An agent written as a class."""

import inspect
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from agentdesk.authoring.tools import FunctionTool, result_of
from agentdesk.domain.calls import ToolCall, ToolCallResult, ToolType
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.specs import ToolSpec
from agentdesk.domain.tools import SyncTool, Tool
from agentdesk.engine.agent import Agent
from agentdesk.plugin_host.executors import SpecifiedTool

if TYPE_CHECKING:
    from agentdesk.authoring.views import Views

INSTRUCTIONS_VIEW = "instructions"


class ClassAgent(Agent):
    """Subclass it. Its `@tool` methods are its actions, and its docstring is its instructions."""

    views: ClassVar[Path | Mapping[str, str]] = {}
    """A folder of Jinja2 files `NAME.j2`, or the templates themselves by name."""

    def action_schemas(self) -> Iterable[ToolSpec | Mapping[str, Any]]:
        """Further actions. `perform_action` runs the sync ones; async ones are breakpoints."""
        return ()

    def perform_action(self, action: ToolCall) -> object:
        """Give the result of an action from `action_schemas`. It may be an `async def`."""
        raise NotImplementedError

    def instructions(self) -> str:
        """The view `instructions` if there is one, else the nearest subclass's docstring."""
        if self.views and INSTRUCTIONS_VIEW in self._views.names():
            return self.render(INSTRUCTIONS_VIEW)
        family = type(self).__mro__
        written = (each.__doc__ for each in family[: family.index(ClassAgent)])
        return inspect.cleandoc(next(filter(None, written), ""))

    def render(self, view: str, /, **values: Any) -> str:
        """A view sees `values` and the spec's `parameters`, and nothing else."""
        return self._views.render(view, {"parameters": self.spec.parameters} | values)

    @cached_property
    def tools(self) -> dict[str, Tool]:
        members = {
            name: each for base in type(self).__mro__[::-1] for name, each in vars(base).items()
        }
        methods = [
            getattr(self, n) for n, each in members.items() if isinstance(each, FunctionTool)
        ]
        return self._joined({}, [*methods, *map(self._action, self.action_schemas())])

    @cached_property
    def _views(self) -> "Views":
        from agentdesk.authoring.views import Views

        return Views(self.views if isinstance(self.views, Mapping) else Path(self.views))

    def _action(self, schema: ToolSpec | Mapping[str, Any]) -> Tool | ToolSpec:
        owner = type(self).__name__
        spec = ToolSpec.parse(schema, f"{owner}.action_schemas")
        if spec.tool_type is ToolType.ASYNC:
            return spec
        if type(self).perform_action is ClassAgent.perform_action:
            raise DefinitionError(f"{owner} has the action {spec.name!r} but no perform_action.")
        return _Action(spec, self)


class _Action(SpecifiedTool, SyncTool):
    def __init__(self, spec: ToolSpec, agent: ClassAgent) -> None:
        super().__init__(spec)
        self._agent = agent

    async def call(self, tool_call: ToolCall) -> ToolCallResult:
        return await result_of(tool_call, partial(self._agent.perform_action, tool_call))
