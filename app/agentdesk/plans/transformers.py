"""Transformers: a parser, then JMESPath, then an expression."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from agentdesk.domain.delimited import DelimitedText
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.json_schema import parse_json
from agentdesk.domain.text import one_line
from agentdesk.plans.budget import Budget
from agentdesk.plans.format import PlanTransformer
from agentdesk.plans.scope import Scope


def transform(value: Any, transformers: Iterable[PlanTransformer], scope: Scope) -> Any:
    """Each in turn. This may take a while on a large value."""
    for each in transformers:
        try:
            if each.parser and isinstance(value, str):
                value = parse_json(value, "it") if each.parser == "json" else _rows(value)
            if each.jmes_path:
                value = _search(each.jmes_path, value)
            if each.expr:
                value = scope.with_names(args=value).evaluate(each.expr)
        except DefinitionError as error:
            raise DefinitionError(f"The transformer `{each.name}` failed. {error}") from None
    return value


def as_data(result: str) -> Any:
    """A tool's result: the object or list, if its text is JSON for one."""
    if result.lstrip().startswith(("{", "[")):
        with suppress(DefinitionError):
            return parse_json(result, "it")
    return result


def compile_path(source: str) -> Any:
    import jmespath

    try:
        return jmespath.compile(source).parsed
    except (ValueError, RecursionError) as error:
        raise DefinitionError(f"Bad jmesPath: {one_line(str(error), 200)}") from None


def _rows(text: str) -> list[list[str]]:
    try:
        return list(DelimitedText(text).rows())
    except ValueError as error:
        raise DefinitionError(f"Could not read it as CSV: {error}.") from None


def _search(source: str, value: Any) -> Any:
    from jmespath.visitor import TreeInterpreter

    budget = Budget(10_000_000)

    class Metered(TreeInterpreter):
        def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
            budget.spend()
            found = super().visit(node, *args, **kwargs)
            grows = node["type"].startswith(("multi_select", "function"))
            return budget.weigh(found) if grows else found

    path = compile_path(source)
    try:
        return Metered().visit(path, value)
    except (ValueError, TypeError, RecursionError) as error:
        raise DefinitionError(one_line(str(error), 300)) from None
