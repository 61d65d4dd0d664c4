"""A plan's parameters: their schema, and the values that a run begins with."""

from collections.abc import Mapping
from typing import Any

from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.json_schema import check, parse_json
from agentdesk.plans.format import Json, Plan
from agentdesk.plans.schemas import PlanSchema, is_a
from agentdesk.plans.uses import plan_code, undeclared_parameters

_SPELLED = (
    ("array", """'["a", "b"]'"""),
    ("object", """'{"a": 1}'"""),
    ("boolean", "true"),
    ("integer", "1500"),
    ("number", "1500.25"),
)


def parameters_schema(plan: Plan) -> Json:
    """One object's JSON Schema, for a form. What the plan uses without declaring it is text."""
    schema = PlanSchema(plan)
    declared = {
        each.name: schema.plain(each.described, ("parameters", place, "schema"))
        for place, each in enumerate(plan.parameters)
    }
    undeclared = undeclared_parameters(plan, plan_code(plan))
    return {
        "type": "object",
        "properties": declared | {name: {"type": "string"} for name in undeclared},
        "required": [name for name, each in declared.items() if "default" not in each]
        + [name for name, use in undeclared.items() if use.printed],
    }


def parameter_value(name: str, schema: Json, given: Mapping[str, Any]) -> Any:
    """Text is read as JSON where the schema asks for another type."""
    if name not in given:
        if "default" not in schema:
            raise DefinitionError(f"The parameter `{name}` is missing.", f"Give -p {name}=VALUE.")
        if schema["default"] is None:
            return None
    value = given.get(name, schema.get("default"))
    what = f"the parameter `{name}`"
    if isinstance(value, str):
        try:
            check(value, schema, what)
        except DefinitionError as error:
            try:
                value = parse_json(value, name)
            except DefinitionError:
                hints = (f"Write it as in -p {name}={x}" for k, x in _SPELLED if is_a(schema, k))
                raise DefinitionError(error.message, next(hints, "")) from None
    check(value, schema, what)
    return value
