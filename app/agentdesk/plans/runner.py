"""Runs what is left of a plan: each session once those it needs have ended."""

import asyncio
from collections import Counter
from collections.abc import Coroutine, Iterable
from contextlib import aclosing, nullcontext
from dataclasses import replace
from itertools import groupby
from typing import Any

from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.text import one_line
from agentdesk.engine.agent import Agent
from agentdesk.plans.access import MOST_ITEMS
from agentdesk.plans.calls import make_pre_calls
from agentdesk.plans.consent import agree_to_agents
from agentdesk.plans.expressions import kind_of
from agentdesk.plans.format import Json, PlanSession
from agentdesk.plans.iteration import Iteration, NoReplyError, Task, for_item
from agentdesk.plans.order import dependencies, needs
from agentdesk.plans.progress import StepStatus, result_of
from agentdesk.plans.resources import Loaded, Resources
from agentdesk.plans.schemas import PlanSchema, is_a
from agentdesk.plans.scope import Scope
from agentdesk.plans.slots import CheckedConnection, Slots, SlottedConnection
from agentdesk.plans.work import Run, Work
from agentdesk.store.plans import RunState, Step

MOST_SILENCES = 20
"""After this many iterations in a row that got no reply, a session leaves the rest for later."""
_AHEAD = 4
"""How many iterations are made ready while all slots are taken."""
_ENDED = ("done", "skipped")


class PlanRunner:
    """Carries out one run of a plan."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._plan = plan = run.plan
        self._schema = PlanSchema(plan)
        self._needs = needs(plan, self._schema)
        self._own, *steps = run.desk.store.plans.steps(run.id)
        self._steps = {name: list(own) for name, own in groupby(steps, lambda step: step.name)}
        """Each session's step, followed by those of its iterations."""
        self._ended = {name: asyncio.Event() for name in self._steps}
        self._scope = Scope(run.order.params, plan.components, plan.vars)
        self._system_prompt = ""
        self._slots = Slots(1)

    async def run(self) -> RunState:
        if all(steps[0].state in _ENDED for steps in ([self._own], *self._steps.values())):
            return "done"
        await self._begin()
        if self._own.state != "done":
            return "waiting" if self._own.state == "waiting" else "failed"
        if self._slots.count == 1:
            for name in self._steps:
                await self._session(name)
        else:
            await _together(map(self._session, self._steps))
        states = {step.state for steps in self._steps.values() for step in steps}
        return "waiting" if "waiting" in states else "done" if states <= {*_ENDED} else "failed"

    async def _begin(self) -> None:
        run, plan = self._run, self._plan
        left = (name for name, steps in self._steps.items() if steps[0].state not in _ENDED)
        named = dict.fromkeys(filter(None, (plan.sessions[name].agent for name in left)))
        if named and not await agree_to_agents(run, self._own, named):
            return
        self._slots = Slots(await self._count_workers())
        work = self._work(self._own, "", self._agent(""))
        with work.running():
            self._system_prompt = self._scope.render(plan.system_prompt)
            results = await make_pre_calls(work, plan.pre_calls, [], self._scope)
            self._scope, self._own.output = results.scope, results.output
            run.mark(self._own, "done")

    async def _count_workers(self) -> int:
        """This also loads the model, and finds a server that is down, before any clock runs."""
        run = self._run
        for name, steps in self._steps.items():
            session = self._plan.sessions[name]
            if steps[0].state not in _ENDED and (session.prompt or session.pre_prompt):
                spec = self._agent(session.agent).spec
                async with aclosing(
                    run.desk.providers.connection(spec, run.listener)
                ) as connection:
                    slots = (await connection.open()).slots
                return run.order.workers or slots or 1
        return run.order.workers or 1

    def _agent(self, agent_id: str) -> Agent:
        agent = self._run.choice(agent_id).agent(self._run.desk)
        prompt = "\n\n".join(filter(None, [agent.spec.prompt, self._system_prompt]))
        return Agent(agent.spec.model_copy(update={"prompt": prompt}), saved=agent.saved)

    def _work(self, step: Step, agent_id: str, agent: Agent) -> Work:
        return Work(self._run, step, self._run.choice(agent_id), agent)

    def _context(self, names: Iterable[str]) -> Json:
        return result_of([self._own, *(step for name in names for step in self._steps[name])])

    async def _session(self, name: str) -> None:
        step, before = self._steps[name][0], self._needs[name].sessions
        if step.state not in _ENDED:
            for each in before:
                await self._ended[each].wait()
            states = {each: self._steps[each][0].state for each in before}
            failed = [each for each, state in states.items() if state == "failed"]
            if any(states[each] == "skipped" for each in dependencies(self._plan, name)):
                self._run.mark(step, "skipped")
            elif failed:
                self._run.mark(step, "blocked", f"It needs {one_line(failed[0])}, which failed.")
            elif all(state in _ENDED for state in states.values()):
                await self._start(step, self._plan.sessions[name])
            else:
                self._run.mark(step, "queued")
        self._ended[name].set()

    async def _start(self, step: Step, session: PlanSession) -> None:
        work = self._work(step, session.agent, self._agent(session.agent))
        context = self._context(self._needs[step.name].sessions)
        scope = self._scope.with_written(session.vars).with_context(context)
        with work.running():
            if not all(_holds(each.expression, scope) for each in session.depends_on):
                return self._run.mark(step, "skipped")
            resources = Resources(work, session)
            loaded = await resources.load_shared(work, scope)
            if step.iterates is None:
                self._lay_out(step, _items(session, loaded.scope, resources))
            await self._iterate(
                work, Task(session, self._schema.part(step.name), resources), loaded
            )
            self._conclude(step)

    def _lay_out(self, step: Step, items: list[Any] | None) -> None:
        """The items are stored, so that a resumed run has the same ones."""
        run, plans = self._run, self._run.desk.store.plans
        step.iterates = items is not None
        numbered = enumerate([None] if items is None else items)
        iterations = [Step(step.place, index, step.name, item) for index, item in numbered]
        with run.desk.store.database.write():
            plans.add_steps(run.id, iterations)
            plans.save(run.id, step)
        self._steps[step.name] += iterations
        for each in iterations:
            run.listener(StepStatus.of(each))

    async def _iterate(self, whole: Work, task: Task, shared: Loaded) -> None:
        name, silences = whole.step.name, 0
        in_turns = self._needs[name].itself
        left = [step for step in self._steps[name][1:] if step.state != "done"]
        queue = iter(left if in_turns else sorted(left, key=lambda step: step.state == "failed"))

        run, slots, session = self._run, self._slots, task.session
        # An iteration with tools or a clock keeps its slot throughout.
        has_more = session.pre_calls or session.pre_prompt or session.timeout
        ahead = slots.count > 1 and not has_more

        async def worker() -> None:
            spec = whole.agent.spec
            connection = (
                SlottedConnection(run, spec, slots) if ahead else CheckedConnection(run, spec)
            )
            async with aclosing(connection):
                await take_items(connection)

        async def take_items(connection: CheckedConnection) -> None:
            nonlocal silences
            for step in queue:
                loaded = for_item(shared, step.item) if whole.step.iterates else shared
                if in_turns:
                    context = self._context([*self._needs[name].sessions, name])
                    loaded = replace(loaded, scope=loaded.scope.with_context(context))
                async with nullcontext() if ahead else slots.taken():
                    work = self._work(step, task.session.agent, whole.agent)
                    await Iteration(work, task, loaded, connection).run()
                await asyncio.sleep(0)  # It may have failed with nothing to wait for.
                silences = silences + 1 if isinstance(work.failure, NoReplyError) else 0
                if silences >= MOST_SILENCES or (in_turns and step.state != "done"):
                    return

        count = 1 if in_turns else slots.count + (_AHEAD if ahead else 0)
        await _together(worker() for _ in range(min(count, len(left))))

    def _conclude(self, step: Step) -> None:
        iterations = self._steps[step.name][1:]
        counts = Counter(each.state for each in iterations)
        if not iterations and (part := self._schema.part(step.name)):
            lists = [name for name in part["required"] if is_a(part["properties"][name], "array")]
            step.output = {name: [] for name in lists}
        if counts["done"] == len(iterations):
            self._run.mark(step, "done")
        elif counts["waiting"]:
            self._run.mark(step, "waiting")
        elif step.iterates:
            untried = len(iterations) - counts["done"] - counts["failed"]
            rest = f", and {untried} were left untried" if untried else ""
            self._run.mark(step, "failed", f"{counts['failed']} of {len(iterations)} failed{rest}.")
        else:
            self._run.mark(step, "failed")


def _holds(expression: str, scope: Scope) -> bool:
    if not isinstance(value := scope.evaluate(expression) if expression else True, bool):
        raise DefinitionError(f"`{expression}` gives {kind_of(value)}, not true or false.")
    return value


def _items(session: PlanSession, scope: Scope, resources: Resources) -> list[Any] | None:
    if not session.iterate_on:
        return resources.files
    if not isinstance(items := scope.evaluate(session.iterate_on), list):
        raise DefinitionError(
            f"`iterateOn: {session.iterate_on}` gives {kind_of(items)}, not a list."
        )
    if len(items) > MOST_ITEMS:
        raise DefinitionError(f"`iterateOn` gives more than {MOST_ITEMS:,} items.", "Use `chunk`.")
    return items


async def _together(coroutines: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first to raise stops the others, and its own exception is passed on."""
    try:
        async with asyncio.TaskGroup() as group:
            for each in coroutines:
                group.create_task(each)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
