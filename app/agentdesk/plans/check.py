"""Finds what is wrong with a plan before anything runs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from glob import has_magic
from graphlib import CycleError
from itertools import islice
from typing import Any

from goduration import Duration

from agentdesk.domain.errors import AgentdeskError, DefinitionError
from agentdesk.domain.json_schema import checked_schema
from agentdesk.domain.text import well_formed
from agentdesk.domain.tools import AsyncTool
from agentdesk.engine.desk import Desk
from agentdesk.net.urls import is_url
from agentdesk.plans.agents import described
from agentdesk.plans.expression_syntax import parse
from agentdesk.plans.format import Json, Plan, PlanCall, PlanSession, PlanTool
from agentdesk.plans.names import unset_names
from agentdesk.plans.order import run_order
from agentdesk.plans.parameters import parameter_value
from agentdesk.plans.schemas import PlanSchema, SchemaError, is_a
from agentdesk.plans.source import Finding, PlanSource, nearest
from agentdesk.plans.templates import TemplateError, check_template
from agentdesk.plans.tools import homes_of_call, tool_names
from agentdesk.plans.transformers import compile_path
from agentdesk.plans.uses import plan_code, undeclared_parameters
from agentdesk.plans.yaml_text import Place

_MOST_NAMES = 100


class PlanError(DefinitionError):
    """A plan cannot run. `findings` has each cause, with its line."""

    def __init__(self, findings: list[Finding]) -> None:
        self.findings = [each for each in findings if each.is_error]
        super().__init__("\n".join(["The plan cannot run.", *map(str, self.findings)]))


def seconds(duration: str) -> float | None:
    if not duration:
        return None
    try:
        nanoseconds = Duration.parse(duration).nanoseconds
    except (ValueError, OverflowError):
        nanoseconds = 0
    if nanoseconds <= 0:
        raise DefinitionError(f"`{duration}` is not a duration.", "Write 90s, 10m or 1h30m.")
    return nanoseconds / 1e9


class Check:
    """Looks for the mistakes in a plan.

    Without `params`, a parameter that a run would need gets only a note.
    """

    def __init__(self, source: PlanSource, desk: Desk, params: Mapping[str, Any] | None) -> None:
        self.findings = list(source.findings)
        self.params: Json = {
            name: well_formed(value) if isinstance(value, str) else value
            for name, value in (params or {}).items()
        }
        """With their defaults and types."""
        self._source = source
        self._desk = desk
        self._complete = params is not None
        if plan := source.plan:
            self._plan: Plan = plan
            self._check_plan()
        self.findings = sorted(dict.fromkeys(self.findings), key=lambda each: each.line)

    def _report(self, place: Place, text: str, *, is_error: bool = True) -> None:
        self.findings.append(self._source.finding(place, text, is_error=is_error))

    @contextmanager
    def _at(self, *place: str | int) -> Iterator[None]:
        try:
            yield
        except SchemaError as error:
            self._report(error.place, str(error))
        except TemplateError as error:
            self.findings.append(self._source.finding(place, str(error), down=error.line))
        except AgentdeskError as error:
            self._report(place, str(error))

    def _check_plan(self) -> None:
        plan = self._plan
        for code in plan_code(plan):
            with self._at(*code.place):
                (check_template if code.is_template else parse)(code.source)
        with self._at("schema"):
            schema = PlanSchema(plan)
            self._check_parameters(schema)
            self._check_schema(schema)
            for where, why in islice(unset_names(plan, schema), _MOST_NAMES):
                self._report(where, why, is_error=False)
        self._check_tools(("requiredTools",), plan.required_tools)
        self._check_calls((), plan.pre_calls, [])
        for place, call in enumerate(plan.pre_calls):
            if call.into == "ai":
                why = "No model sees this result. Add `in: vars` to use it."
                self._report(("preCalls", place), why, is_error=False)
        for name, session in plan.sessions.items():
            self._check_session(("sessions", name), session)
        self._check_transformers()
        try:
            run_order(plan)
        except CycleError as error:
            cycle = error.args[1][::-1]
            why = f"These sessions wait for each other in a cycle: {' → '.join(cycle)}."
            self._report(("sessions", cycle[0], "depends_on"), why)

    def _check_parameters(self, schema: PlanSchema) -> None:
        plan, given = self._plan, dict(self.params)
        for place, each in enumerate(plan.parameters):
            with self._at("parameters", place):
                plain = schema.plain(each.described, ("parameters", place, "schema"))
                checked_schema(plain, f"The schema of `{each.name}`")
                if self._complete or "default" in plain:
                    self.params[each.name] = parameter_value(each.name, plain, given)
                else:
                    why = f"The parameter `{each.name}` is missing: a run needs -p {each.name}=…"
                    self._report(("parameters", place), why, is_error=False)
        undeclared = undeclared_parameters(plan, plan_code(plan))
        for name, use in undeclared.items():
            if self._complete and use.printed and name not in given:
                self._report(use.place, f"The parameter `{name}` is missing. Give -p {name}=VALUE.")
            else:
                self._report(use.place, f"The parameter `{name}` is not declared.", is_error=False)
        known = [*undeclared, *(each.name for each in plan.parameters)]
        for name in given:
            if name not in known:
                why = f"The plan names no parameter `{name}`.{nearest(name, known)}"
                self._report(("parameters",), why, is_error=False)

    def _check_schema(self, schema: PlanSchema) -> None:
        sessions = self._plan.sessions
        for name, part in schema.properties.items():
            with self._at("schema", "properties", name):
                checked_schema({} if isinstance(part, bool) else part, f"`{name}`")
        checked_schema(schema.whole | ({"properties": {}} if schema.properties else {}), "`schema`")
        if schema.whole.get("type", "object") != "object":
            self._report(("schema", "type"), "The result is an object, so `type` must be `object`.")
        for place, why in schema.notes.items():
            self._report(place, why, is_error=False)
        for name, part in schema.properties.items():
            place, owner = ("schema", "properties", name), schema.owners.get(name)
            if owner is None:
                self._report(place, f"`{name}` has no `x-session` to fill it.", is_error=False)
            elif owner not in sessions:
                why = f"`x-session` names no session: `{owner}`.{nearest(owner, sessions)}"
                self._report((*place, "x-session"), why)
            elif _iterates(sessions[owner]) and not _grows(part):
                why = f"Only the last iteration's `{name}` is kept. Make it an array to keep all."
                self._report(place, why, is_error=False)

    def _check_session(self, here: Place, session: PlanSession) -> None:
        sessions = self._plan.sessions
        if not session.prompt.strip():
            self._report(here, f"`{here[1]}` has no `prompt`, so it fills nothing.", is_error=False)
        if session.next_phase_prompt:
            why = "`nextPhasePrompt` is retired, and is ignored."
            self._report((*here, "next_phase_prompt"), why, is_error=False)
        if session.tools and not (session.pre_prompt or session.pre_calls):
            why = "Only a `prePrompt` may call tools, and there is none."
            self._report((*here, "tools"), why, is_error=False)
        with self._at(*here, "timeout"):
            seconds(session.timeout)
        with self._at(*here, "agent"):
            if session.agent:
                agent = described(self._desk.agents.get(session.agent))
                self._report((*here, "agent"), f"`{here[1]}` asks for {agent}.", is_error=False)
        for place, each in enumerate(session.depends_on):
            if each.session and each.session not in sessions:
                why = f"There is no session `{each.session}`.{nearest(each.session, sessions)}"
                self._report((*here, "dependsOn", place, "session"), why)
        self._check_tools((*here, "tools"), session.tools)
        self._check_calls(here, session.pre_calls, session.tools)

    def _check_tools(self, here: Place, tools: list[PlanTool]) -> None:
        for place, tool in enumerate(tools):
            with self._at(*here, place):
                tool_names(tool, self._desk)
                if tool.input_schema is not None:
                    checked_schema(tool.input_schema, "`inputSchema`")

    def _check_calls(self, here: Place, calls: list[PlanCall], tools: list[PlanTool]) -> None:
        for place, call in enumerate(calls):
            with self._at(*here, "preCalls", place, "name"):
                homes_of_call(call.name, self._plan, tools, self._desk)

    def _check_transformers(self) -> None:
        identifiers = {r.identifier for s in self._plan.sessions.values() for r in s.resources}
        for place, each in enumerate(self._plan.transformers):
            here = ("transformers", place)
            with self._at(*here, "jmes_path"):
                if each.jmes_path:
                    compile_path(each.jmes_path)
            if not (each.on_resource or each.on_function_input or each.on_function_output):
                why = "It needs `onResource`, `onFunctionInput` or `onFunctionOutput` to apply."
                self._report(here, why, is_error=False)
            if each.on_resource and each.on_resource not in identifiers:
                why = (
                    f"No resource is `{each.on_resource}`.{nearest(each.on_resource, identifiers)}"
                )
                self._report((*here, "on_resource"), why, is_error=False)
            for name in filter(None, (each.on_function_input, each.on_function_output)):
                if isinstance(self._desk.plugins.tools().get(name), AsyncTool):
                    why = f"`{name}` answers later, so only its preCalls are transformed."
                    self._report(here, why, is_error=False)


def _iterates(session: PlanSession) -> bool:
    paths = (each.identifier for each in session.resources if not is_url(each.identifier))
    return bool(session.iterate_on) or any(map(has_magic, paths))


def _grows(schema: Json) -> bool:
    return "type" not in schema or is_a(schema, "array") or is_a(schema, "object")
