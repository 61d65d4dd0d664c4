"""What stands behind a tool that is only a spec: a registered executor, or whoever answers."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable
from typing import TypeVar

from agentdesk.domain.calls import ToolCall, ToolCallResult, ToolType
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.specs import ToolSpec
from agentdesk.domain.tools import AsyncTool, SyncTool, Tool
from agentdesk.system.threads import in_thread


class SyncToolExecutor(ABC):
    """Runs the calls of every sync `ToolSpec` of its name. Register it: `@sync_tool_executor`."""

    @classmethod
    @abstractmethod
    def tool_name(cls) -> str: ...

    @classmethod
    @abstractmethod
    def execute_call(cls, tool_call: ToolCall) -> ToolCallResult | Awaitable[ToolCallResult]:
        """A plain `def` runs in a thread."""


Executor = TypeVar("Executor", bound=type[SyncToolExecutor])
_executors: dict[str, type[SyncToolExecutor]] = {}


def sync_tool_executor(executor: Executor) -> Executor:
    """Register an executor for this process. A class that is defined again replaces itself."""
    if not (isinstance(executor, type) and issubclass(executor, SyncToolExecutor)):
        raise DefinitionError(f"{executor!r} is not a subclass of SyncToolExecutor.")
    if inspect.isabstract(executor):
        missing = " and ".join(sorted(executor.__abstractmethods__))
        raise DefinitionError(f"{executor.__name__} must define {missing}.")
    name = executor.tool_name()
    if (earlier := _executors.get(name)) and repr(earlier) != repr(executor):
        raise DefinitionError(f"The tool {name!r} already has the executor {earlier.__name__}.")
    _executors[name] = executor
    return executor


def tool_for(spec: ToolSpec) -> Tool:
    executor = _executors.get(spec.name) if spec.tool_type is ToolType.SYNC else None
    return ExecutedTool(spec, executor) if executor else DeclaredTool(spec)


class SpecifiedTool(Tool):
    """A tool whose spec is given to it."""

    def __init__(self, spec: ToolSpec) -> None:
        self._spec = spec

    @property
    def spec(self) -> ToolSpec:
        return self._spec


class DeclaredTool(SpecifiedTool, AsyncTool):
    """A spec with nothing behind it: whoever holds the session answers its calls."""


class ExecutedTool(SpecifiedTool, SyncTool):
    """A spec whose calls a registered executor runs."""

    def __init__(self, spec: ToolSpec, executor: type[SyncToolExecutor]) -> None:
        super().__init__(spec)
        self.executor = executor

    def call(self, tool_call: ToolCall) -> ToolCallResult | Awaitable[ToolCallResult]:
        return self.executor.execute_call(tool_call)


async def call_tool(tool: SyncTool | AsyncTool, call: ToolCall) -> ToolCallResult:
    """Run a tool. A plain `def` runs in a thread."""
    blocking = not inspect.iscoroutinefunction(tool.call)
    result = await in_thread(tool.call, call) if blocking else tool.call(call)
    return await result if inspect.isawaitable(result) else result
