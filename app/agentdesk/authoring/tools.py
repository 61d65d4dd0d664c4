"""`@tool`: a tool from a function or a method."""

import inspect
from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from types import MethodType
from typing import (
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    Protocol,
    Self,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

from pydantic_core import to_json

from agentdesk.authoring.signatures import Signature
from agentdesk.domain.calls import CallReview, ToolCall, ToolCallResult
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.specs import ToolSpec
from agentdesk.domain.tools import AsyncTool, SyncTool, Tool
from agentdesk.system.threads import in_thread

P = ParamSpec("P")
Rest = ParamSpec("Rest")
R = TypeVar("R")


class ToolOptions(TypedDict, total=False):
    """The fields of `ToolSpec` that a function does not settle by itself."""

    name: str
    description: str
    tool_type: Literal["sync", "async"]
    approval: Literal["ask", "reads", "never"]
    read_only: bool
    timeout: float
    parameters: dict[str, Any]


class FunctionTool(Tool, Generic[P, R]):
    """What `@tool` gives: a tool that can still be called like the function."""

    def __init__(self, function: Callable[P, R], options: ToolOptions) -> None:
        update_wrapper(self, function, updated=())
        self._function = function
        self._options = options
        self._name = options.get("name") or getattr(function, "__name__", "")

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(
        self: "FunctionTool[Concatenate[Any, Rest], R]", instance: object, owner: type
    ) -> "FunctionTool[Rest, R]": ...
    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return self
        return type(self)(MethodType(self._function, instance), self._options)

    @cached_property
    def spec(self) -> ToolSpec:
        signature = self._signature
        own = {"description": signature.description, "input_schema": signature.schema}
        return ToolSpec.parse({"name": self._name, **own, **self._options}, f"@tool {self._name}")

    def review(self, tool_call: ToolCall) -> CallReview:
        self._signature.validate(tool_call.arguments)
        return super().review(tool_call)

    async def call(self, tool_call: ToolCall) -> ToolCallResult:
        by_place, by_name = self._signature.bind(tool_call.arguments)
        return await result_of(tool_call, partial(self._function, *by_place, **by_name))

    @cached_property
    def _signature(self) -> Signature:
        """Read on first use, by when the types that the hints name have been defined."""
        return Signature(self._function, self._name)


class _SyncFunction(FunctionTool[P, R], SyncTool):
    pass


class _AsyncFunction(FunctionTool[P, R], AsyncTool):
    pass


class _Decorator(Protocol):
    def __call__(self, function: Callable[P, R], /) -> FunctionTool[P, R]: ...


@overload
def tool(function: Callable[P, R], /, **options: Unpack[ToolOptions]) -> FunctionTool[P, R]: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> _Decorator: ...
def tool(function: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Make a tool from a function's name, docstring and type hints.

    With `tool_type="async"` its result comes later: in a program it is a breakpoint, and in a
    plugin it runs as a job.
    """
    if function is None:
        return partial(tool, **options)
    if not callable(function):
        raise DefinitionError(
            f"@tool takes a function, not {function!r}.", "Use name=... for that."
        )
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise DefinitionError(
            f"A tool has one result, so {function.__name__} cannot yield.",
            "Return it, and show what comes before with ToolContext.output.",
        )
    kind = _AsyncFunction if options.get("tool_type") == "async" else _SyncFunction
    return kind(function, options)


async def result_of(tool_call: ToolCall, work: Callable[[], object]) -> ToolCallResult:
    """Do the work, off the loop unless it is a coroutine, and put its value into a result."""
    value = work() if inspect.iscoroutinefunction(work) else await in_thread(work)
    if inspect.isawaitable(value):
        value = await value
    match value:
        case ToolCallResult():
            return value
        case SessionFile():
            return ToolCallResult(tool_call=tool_call, files=[value])
        case str() | None:
            return ToolCallResult(tool_call=tool_call, text=value or "")
    return ToolCallResult(tool_call=tool_call, text=to_json(value, fallback=str).decode())
