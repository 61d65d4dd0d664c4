"""A run of a plan on the command line: its questions, its result and its exit status."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from typing import Any

import click

from agentdesk.cli.asking import Asker
from agentdesk.cli.calls import entry
from agentdesk.cli.failures import AT_BREAKPOINT, FAILED
from agentdesk.cli.output import say
from agentdesk.cli.plan_display import Display
from agentdesk.cli.signals import stop_on_signals
from agentdesk.cli.terminal import Terminal
from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import ModelError, ProviderError
from agentdesk.engine.desk import Desk
from agentdesk.engine.inbox import needs_a_person
from agentdesk.plans.runs import Plans

_MOST_SHOWN = 10


def follow(
    desk: Desk,
    run_id: str,
    write: Callable[[dict[str, Any]], None],
    allow: Sequence[str] = (),
    workers: int | None = None,
) -> None:
    plans = Plans(desk)
    display = Display(plans.state(run_id).steps)
    terminal = Terminal.find()
    asker = Asker(desk, terminal, display.aside) if terminal else None

    def wait_for(call: ToolCall) -> bool:
        if asker and needs_a_person(call):
            return asker.ask_meanwhile(call)
        return bool(asker) and desk.inbox.runs_unattended(call)

    async def work() -> None:
        async with aclosing(desk):
            running = plans.run(
                run_id, allow=allow, workers=workers, wait_for=wait_for, listener=display.show
            )
            task = asyncio.create_task(running)
            stop_on_signals(lambda number: task.cancel())
            with suppress(asyncio.CancelledError):
                await task

    say(f"run: {run_id}")
    try:
        with display.shown(), suppress(KeyboardInterrupt):
            asyncio.run(work())
    except (ProviderError, ModelError) as error:
        say(f"Error: {error}")
    run = plans.state(run_id)
    info, calls = run.info, plans.waiting_calls(run_id)
    if info.state != "done":
        for call in calls[:_MOST_SHOWN]:
            say(entry(call))
        if len(calls) > _MOST_SHOWN:
            say(f"{len(calls)} calls wait. `agentdesk inbox` shows all, and --allow covers many.")
        how = {"waiting": "Calls wait", "failed": "Not all of it succeeded"}.get(info.state)
        say(f"{how or 'Stopped'}: {info.done} of {info.total} done so far.")
        say(f"Go on with: agentdesk plan resume {run_id}")
    write(run.result)
    status = {"done": 0, "waiting": AT_BREAKPOINT}.get(info.state, FAILED)
    click.get_current_context().exit(status)
