"""A function's parameters, as a JSON Schema for the model and a validator for what it sends."""

import inspect
import json
from collections.abc import Callable
from typing import Annotated, Any, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from agentdesk.domain.errors import DefinitionError, ToolError
from agentdesk.domain.tools import ToolContext
from agentdesk.domain.values import explain
from agentdesk.engine.session.session import Session
from agentdesk.engine.tools.context import CallContext


class _Untitled(GenerateJsonSchema):
    """A title only repeats a name, at a cost in tokens."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Signature:
    """A parameter of type `ToolContext` or `Session` is filled in, and the model never sees it.

    If the only other one is a pydantic model, that model's fields are the arguments.
    """

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        from docstring_parser import parse

        docstring = parse(inspect.getdoc(function) or "")
        self.description = (docstring.description or "").strip()
        self._parameters = inspect.signature(function).parameters
        try:
            hints = self._hints(function, name)
            self._filled = {
                key: kind
                for key, hint in hints.items()
                for kind in (ToolContext, Session)
                if hint is kind or kind in get_args(hint)
            }
            self._asked = {key: hint for key, hint in hints.items() if key not in self._filled}
            whole = self._only_model()
            self._flat = whole is not None
            notes = {each.arg_name: each.description for each in docstring.params}
            self._model = whole or self._build_model(name, notes)
            self.schema = self._model.model_json_schema(schema_generator=_Untitled)
        except (NameError, PydanticUserError) as error:
            why = str(error).splitlines()[0].split(". ")[0]
            raise DefinitionError(
                f"The parameters of the tool {name} cannot be described: {why}.",
                "Use JSON's types, dataclasses or pydantic models, defined at module level.",
            ) from None
        self.schema.pop("title", None)

    def validate(self, arguments: dict[str, Any]) -> BaseModel:
        try:
            return self._model.model_validate_json(json.dumps(arguments))
        except ValidationError as error:
            raise ToolError(f"The arguments are wrong: {explain(error)}") from None

    def bind(self, arguments: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """What to call the function with: by position, and by name."""
        valid = self.validate(arguments)
        given = [valid] if self._flat else [value for _, value in valid]
        values = dict(zip(self._asked, given, strict=True))
        for key, kind in self._filled.items():
            context = ToolContext.current()
            wants_session = kind is Session and isinstance(context, CallContext)
            values[key] = context.session if wants_session else context  # type: ignore[attr-defined]
        by_place = [key for key, p in self._parameters.items() if p.kind is p.POSITIONAL_ONLY]
        return [values.pop(key) for key in by_place], values

    def _hints(self, function: Callable[..., Any], name: str) -> dict[str, Any]:
        # The return type is left out, since it may be known to type checkers alone.
        def annotated() -> None: ...

        for key, parameter in self._parameters.items():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise DefinitionError(
                    f"The tool {name} takes {parameter}.", "Give each argument its own parameter."
                )
            given = parameter.annotation
            annotated.__annotations__[key] = Any if given is parameter.empty else given
        del annotated.__annotations__["return"]
        names = getattr(inspect.unwrap(getattr(function, "func", function)), "__globals__", {})
        return get_type_hints(annotated, names, include_extras=True)

    def _only_model(self) -> type[BaseModel] | None:
        match list(self._asked.values()):
            case [type() as only] if issubclass(only, BaseModel):
                return only
        return None

    def _build_model(self, name: str, notes: dict[str, str | None]) -> type[BaseModel]:
        """Parameters go in as aliases, because a field may not be called `json` or `_x`."""
        fields: dict[str, Any] = {}
        for place, (key, hint) in enumerate(self._asked.items()):
            default = self._parameters[key].default
            if isinstance(default, FieldInfo):
                hint, default = Annotated[hint, default], inspect.Parameter.empty
            if note := notes.get(key):
                hint = Annotated[hint, Field(description=note)]
            named = Annotated[hint, Field(alias=key)]  # type: ignore[valid-type]
            required = default is inspect.Parameter.empty
            fields[f"field_{place}"] = named if required else (named, default)
        return create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
