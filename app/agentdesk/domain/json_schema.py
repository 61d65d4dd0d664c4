"""Reading and checking the JSON that goes into a call."""

import json
from functools import lru_cache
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
        (f"{error.json_path.removeprefix('$.')}: " if error.path else "") + _brief(error.message)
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


def checked_schema(schema: Any, source: str) -> dict[str, Any]:
    """Return the schema if it is valid. No answer could repair a wrong one."""
    from jsonschema import SchemaError

    if not isinstance(schema, dict):
        raise DefinitionError(f"{source} is not a JSON Schema, which is a JSON object.")
    try:
        _check_schema(json.dumps(schema))
    except SchemaError as error:
        why = f"{error.json_path}: {one_line(error.message, 200)}"
        raise DefinitionError(f"{source} is not a valid JSON Schema: {why}.") from None
    except (TypeError, AttributeError) as error:
        raise DefinitionError(f"{source} is not a valid JSON Schema: {error}.") from None
    return schema


@lru_cache(maxsize=64)
def _check_schema(text: str) -> None:
    from jsonschema import Draft202012Validator
    from jsonschema.validators import validator_for

    schema = json.loads(text)
    validator_for(schema, Draft202012Validator).check_schema(schema)
