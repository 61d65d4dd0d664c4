"""Finds the names in templates and expressions that nothing in the plan gives a value.

Go prints `<no value>` for such a name and carries on, so a slip would otherwise reach the model.
"""

import re
from collections.abc import Iterator
from glob import has_magic

from agentdesk.plans.expression_syntax import NAMES
from agentdesk.plans.format import Plan, PlanCall, PlanSession
from agentdesk.plans.schemas import PlanSchema
from agentdesk.plans.source import nearest
from agentdesk.plans.uses import Code, plan_code
from agentdesk.plans.yaml_text import Place

_INERT = re.compile(r""""(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`|/\*.*?\*/""")
_IN_TEMPLATE = re.compile(r"(?<![\w)])\.([^\W\d]\w*)(?:\.(\w+))?")
_IN_EXPRESSION = re.compile(r"(?<![\w.])(vars|context|it)\b(?!\s*:)(?:\.(\w+))?")
_MOVES_THE_DOT = re.compile(r"\b(range|with|define|block)\b")
_ROOTS = [name for name in NAMES if name != "args"]


def unset_names(plan: Plan, schema: PlanSchema) -> Iterator[tuple[Place, str]]:
    """The text of `vars` and `components` is skipped, since `render` can give it any values."""
    calls = [*plan.pre_calls, *(c for each in plan.sessions.values() for c in each.pre_calls)]
    unbound = plan.sessions.keys() - schema.owners.values()
    context = {*schema.owners, *unbound, *_set_by(calls, "context")}
    for code in plan_code(plan):
        if code.place[0] != "sessions" or code.place[2] == "vars":
            continue
        session = plan.sessions[str(code.place[1])]
        for root, key in _paths(code):
            why = ""
            if root not in _ROOTS:
                roots = ", ".join(f".{each}" for each in _ROOTS)
                why = f"There is no `.{root}`. A template sees {roots}."
            elif root == "it" and not _may_iterate(session):
                why = "`it` has no value, since the session has no `iterateOn` and no glob."
            elif root == "context" and key and key not in context:
                filled = [name for name, owner in schema.owners.items() if owner == key]
                hint = f" That session fills `context.{filled[0]}`." if filled else ""
                why = f"Nothing fills `context.{key}`.{hint or nearest(key, context)}"
            elif root == "vars" and key:
                why = _unset_var(key, plan, session, is_early=code.place[2] == "iterate_on")
            if why:
                yield code.place, why


def _paths(code: Code) -> list[tuple[str, str]]:
    """The first two names of each path that is sure to start from the top."""
    active = _INERT.sub("", code.active)
    if not code.is_template:
        return _IN_EXPRESSION.findall(active)
    paths = _IN_TEMPLATE.findall(active)
    if _MOVES_THE_DOT.search(active):
        return [(root, key) for root, key in paths if root in ("vars", "context")]
    return paths


def _may_iterate(session: PlanSession) -> bool:
    identifiers = (each.identifier for each in session.resources)
    return bool(session.iterate_on) or any(has_magic(each) or "{{" in each for each in identifiers)


def _unset_var(key: str, plan: Plan, session: PlanSession, *, is_early: bool) -> str:
    resources = [each for each in session.resources if each.into == "vars"]
    known = {*plan.vars, *session.vars, *_set_by(plan.pre_calls, "vars")}
    known |= {each.var_for(each.identifier) for each in resources}
    if key in known or any("{{" in each.identifier and not each.var for each in resources):
        return ""
    if key in (late := _set_by(session.pre_calls, "vars")):
        why = f"`iterateOn` comes before the preCall that sets `vars.{key}`."
        return f"{why} Move that to the plan's own `preCalls`." if is_early else ""
    elsewhere = [each.var for each in (*plan.pre_calls, *session.pre_calls)]
    if key in elsewhere or any(each.var == key for each in session.resources):
        return f"Nothing sets `vars.{key}`. Add `in: vars` beside `var: {key}`."
    return f"Nothing sets `vars.{key}`.{nearest(key, known | late)}"


def _set_by(calls: list[PlanCall], into: str) -> set[str]:
    return {each.var or each.name for each in calls if each.into == into}
