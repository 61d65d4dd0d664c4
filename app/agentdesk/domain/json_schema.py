"""Reading and checking the JSON that goes into a call."""

from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.text import one_line, well_formed

if TYPE_CHECKING:
    from jsonschema import ValidationError


def parse_json(text: str, what: str) -> Any:
    try:
        return from_json(well_formed(text), allow_inf_nan=False)
    except ValueError as error:
        raise DefinitionError(f"Could not read {what} as JSON: {error}.") from error


def parse_arguments(text: str) -> dict[str, Any]:
    arguments = parse_json(text.strip() or "{}", "the arguments")
    if arguments is not None and not isinstance(arguments, dict):
        raise DefinitionError("The arguments must be a JSON object.")
    return arguments or {}


def check(value: object, schema: dict[str, Any], what: str) -> None:
    """Raise a `DefinitionError` that lists where `value` departs from the schema."""
    problems = [
        f"{error.json_path.removeprefix('$.')}: " * bool(error.path) + _brief(error.message)
        for error in schema_errors(value, schema, what)
    ]
    if problems:
        raise DefinitionError(f"The schema does not allow {what}: {'; '.join(problems[:5])}.")


def schema_errors(value: object, schema: dict[str, Any], what: str) -> "list[ValidationError]":
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for
    from referencing import Registry

    try:
        # With a registry of our own, a `$ref` is never fetched from the network.
        validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        return list(validator.iter_errors(value))  # type: ignore[arg-type]
    except Exception as error:  # A plugin's schema can be wrong in any way.
        raise DefinitionError(f"The schema for {what} is broken: {_brief(str(error))}.") from error


def _brief(message: str) -> str:
    """The message begins with the whole value, and ends with what is wrong with it."""
    return message if len(message) < 200 else f"{one_line(message, 80)} {message[-100:]}"
