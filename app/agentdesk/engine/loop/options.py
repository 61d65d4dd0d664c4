"""A turn's options, and the form of a typed answer: a Python type or a JSON Schema."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.json_schema import check, checked_schema, parse_json
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.text import one_line
from agentdesk.domain.values import explain

_FENCED = re.compile(r"^[ \t]*```[\w-]*[ \t]*\r?\n(.*?)```[ \t\r]*$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class TurnOptions:
    """What a caller asks of one turn beyond the agent's settings."""

    output_schema: dict[str, Any] | None = None
    validate: Callable[[Any], Any] | None = None
    """Gets the value that the schema allows, and returns the output or raises `ValueError`."""
    repairs: int = 2
    """How often in one run the model is asked to correct its answer."""
    action_choice: str = "auto"
    """`required`, or an action's name, holds for the first reply to a message only."""
    headers: Mapping[str, str] = field(default_factory=dict)
    instructions: str = ""

    @property
    def is_typed(self) -> bool:
        return self.output_schema is not None or self.validate is not None

    def described(self) -> list[str]:
        """What it adds to the agent's instructions."""
        if self.output_schema is None:
            return [self.instructions]
        schema = json.dumps(self.output_schema, ensure_ascii=False)
        form = f"Give your final answer as JSON only. It must follow this JSON Schema:\n{schema}"
        return [self.instructions, form]

    def read(self, answer: str) -> Any:
        """The answer's value. A `ValueError` says what is wrong with it."""
        value = _unfenced_json(answer)
        if self.output_schema is not None:
            check(value, self.output_schema, "the answer")
        return self.validate(value) if self.validate else value


PLAIN = TurnOptions()


def repair_request(problem: str) -> SessionMessage:
    text = f"That answer cannot be used. {problem}\nReply with the corrected JSON only."
    return SessionMessage(kind="repair", text=text)


def _unfenced_json(answer: str) -> Any:
    try:
        return parse_json(answer, "the answer")
    except DefinitionError:
        if fenced := _FENCED.search(answer):
            return parse_json(fenced[1], "the answer")
        raise


Form = tuple[dict[str, Any], Callable[[Any], Any] | None]
"""The schema, and what turns the JSON that meets it into the value."""


def output_form(output: Any) -> Form:
    if isinstance(output, Mapping):
        return checked_schema(dict(output), "The output's schema"), None
    try:
        return _form_of_type(output)
    except (PydanticUserError, TypeError, SyntaxError):
        raise DefinitionError(
            f"{one_line(repr(output))} cannot describe an answer.",
            "Give a pydantic model or another type that JSON can hold, or a JSON Schema as a dict.",
        ) from None


@lru_cache(maxsize=64)
def _form_of_type(kind: Any) -> Form:
    adapter = TypeAdapter(kind)

    def validate(value: Any) -> Any:
        try:
            return adapter.validate_json(json.dumps(value))
        except ValidationError as error:
            raise DefinitionError(explain(error)) from None

    return adapter.json_schema(), validate
