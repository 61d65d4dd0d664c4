"""A desk's plans, as the app, the command line and programs use them."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from agentdesk.domain.calls import ToolCall, WaitPolicy
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.limits import MOST_WORKERS
from agentdesk.domain.rules import Rule
from agentdesk.domain.specs import Overrides
from agentdesk.engine.agent_choice import Choice, NoAgentError, choose
from agentdesk.engine.desk import Desk, workspace_at
from agentdesk.plans.agents import rule_for
from agentdesk.plans.check import Check, PlanError
from agentdesk.plans.format import Json, Plan
from agentdesk.plans.order import run_order
from agentdesk.plans.parameters import parameters_schema
from agentdesk.plans.progress import PlanListener, PlanRun
from agentdesk.plans.runner import PlanRunner
from agentdesk.plans.source import Finding, PlanSource
from agentdesk.plans.work import Run
from agentdesk.store.plans import RunInfo, RunOrder

GivenPlan = Plan | str | os.PathLike[str]
"""A plan, or the path of its file."""


class Plans:
    """Checks, starts, resumes and deletes runs of plans.

    Any plain method may run in a thread. `check`, `create` and `delete` can take a while.
    """

    def __init__(self, desk: Desk | None = None) -> None:
        self._desk = Desk.or_default(desk)

    def check(self, plan: GivenPlan, params: Mapping[str, Any] | None = None) -> list[Finding]:
        """Errors and notes, by line. Without `params`, a missing one is only noted."""
        return Check(self._source(plan), self._desk, params).findings

    def parameters(self, plan: GivenPlan) -> Json:
        """The JSON Schema of `params`."""
        return parameters_schema(_plan_in(self._source(plan)))

    def create(
        self,
        plan: GivenPlan,
        params: Mapping[str, Any] | None = None,
        *,
        agent: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        allow: Iterable[str] = (),
        workers: int | None = None,
        workspace: str | Path | None = None,
        on_note: Callable[[Finding], None] = lambda note: None,
    ) -> str:
        """Check the plan, and store a run of it. Returns its id, or raises `PlanError`.

        `agent` is a saved agent's id. `overrides` may hold `type`, `base_url` and `model`.
        """
        source = self._source(plan)
        check = Check(source, self._desk, params or {})
        if any(each.is_error for each in check.findings):
            raise PlanError(check.findings)
        for note in check.findings:
            on_note(note)
        checked = _plan_in(source)
        choice = self._choose(checked, agent, Overrides.parse(overrides or {}, "The options"))
        path = source.path and source.path.parent.resolve() / source.path.name
        order = RunOrder(
            text=source.text,
            path=path,
            workspace=workspace_at(workspace),
            params=check.params,
            agent_id=choice.agent_id,
            overrides=choice.overrides,
            allow=[rule_for(each) for each in plan.own_agents()] if isinstance(plan, Plan) else [],
            workers=None,
        )
        name, order = path.name if path else "plan", _amended(order, allow, workers)
        return self._desk.store.plans.create(name, order, run_order(checked))

    async def run(
        self,
        run_id: str,
        *,
        allow: Iterable[str] = (),
        workers: int | None = None,
        wait_for: WaitPolicy = lambda call: False,
        listener: PlanListener = lambda event: None,
    ) -> PlanRun:
        """Do all that is left of a run. Cancelling it keeps what has been done.

        A step waits with its calls for as long as `wait_for` is true of one, which is asked again
        and again. Otherwise it is left `waiting`, and the others go on. `allow` and `workers` stay
        with the run. It raises if the first agent's server cannot be reached.
        """
        table = self._desk.store.plans
        with table.claim(run_id):
            order = _amended(table.order(run_id), allow, workers)
            table.amend(run_id, order)
            plan = _plan_in(PlanSource(order.text, order.path))
            runner = PlanRunner(Run(run_id, self._desk, order, plan, wait_for, listener))
            table.conclude(run_id, await runner.run())
        return self.state(run_id)

    def runs(self, limit: int = -1) -> list[RunInfo]:
        """Newest first."""
        return self._desk.store.plans.newest(limit)

    def state(self, run_id: str) -> PlanRun:
        """It may be going on meanwhile, in any process."""
        table = self._desk.store.plans
        return PlanRun.of(table.info(run_id), table.steps(run_id))

    def waiting_calls(self, run_id: str) -> list[ToolCall]:
        steps = self._desk.store.plans.steps(run_id)
        own = {each for step in steps for each in (step.session_id, step.calls_session_id)}
        return [call for call in self._desk.inbox.calls() if call.session_id in own]

    def delete(self, run_id: str) -> None:
        """Remove a run that is not going on, with its sessions, for good."""

        self._desk.store.plans.delete(run_id)
        self._desk.deletions.purge_expired()

    def _source(self, plan: GivenPlan) -> PlanSource:
        if not isinstance(plan, Plan) and self._desk.store.is_own_database(Path(plan)):
            raise DefinitionError(f"{plan} is agentdesk's own database.", "Name a plan's file.")
        return PlanSource.of(plan)

    def _choose(self, plan: Plan, agent: str | None, overrides: Overrides) -> Choice:
        try:
            choice = choose(self._desk, None, agent, overrides)
        except NoAgentError:
            if any((s.prompt or s.pre_prompt) and not s.agent for s in plan.sessions.values()):
                raise
            return Choice()
        self._desk.plugins.provider(choice.agent(self._desk).spec.type)
        return choice


def _plan_in(source: PlanSource) -> Plan:
    if source.plan is None:
        raise PlanError(source.findings)
    return source.plan


def _amended(order: RunOrder, allow: Iterable[str], workers: int | None) -> RunOrder:
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise DefinitionError(f"The number of workers must be from 1 to {MOST_WORKERS}.")
    if isinstance(allow, str):
        raise DefinitionError("Rules are given as a list.", f"Write [{allow!r}].")
    rules = list(dict.fromkeys([*order.allow, *(str(Rule.parse(rule)) for rule in allow)]))
    return order.model_copy(update={"allow": rules, "workers": workers or order.workers})
