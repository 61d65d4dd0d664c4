"""Starting, watching and resuming plans. A run goes on while its screen is closed."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Any

from agentdesk.domain.errors import AgentdeskError
from agentdesk.domain.events import WarningEvent
from agentdesk.engine.agent_choice import Choice
from agentdesk.engine.desk import Desk
from agentdesk.plans.output import Format, formatted
from agentdesk.plans.progress import PlanEvent, PlanRun, StepStatus
from agentdesk.plans.runs import Plans
from agentdesk.service.engine_thread import EngineThread
from agentdesk.service.runner import SessionRunner
from agentdesk.system.threads import in_thread
from agentdesk.ui.approval.form import SchemaForm
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.session_view import SessionView
from agentdesk.ui.chat.sidebar_presenter import SidebarPresenter
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.command_runner import CommandRunner
from agentdesk.ui.commands.transfer import save_as
from agentdesk.ui.dialogs.browser import browse
from agentdesk.ui.dialogs.dialog import Confirm
from agentdesk.ui.dialogs.picker import Item, Picker
from agentdesk.ui.files.paths import typed_path
from agentdesk.ui.plans.screen import RunScreen
from agentdesk.ui.widgets import plain

_FORMATS: dict[str, Format] = {".csv": "csv", ".yaml": "yaml", ".yml": "yaml"}
_NEW = "new"


async def show(app: BaseApp, desk: Desk, commands: CommandRunner, typed: str) -> None:
    """`typed` names a plan's file, to run it at once."""
    runs = [
        Item(
            run.run_id,
            run.name,
            f"{run.state} · {run.done}/{run.total} · {plain.age(run.created_at)}",
        )
        for run in await in_thread(Plans(desk).runs)
    ]
    picker = Picker("Plans", [Item(_NEW, "Run a plan…", "from a YAML file"), *runs], verb="open")
    run_id = _NEW if typed else await app.ask(picker)
    if run_id == _NEW:
        run_id = await commands.call(_create, typed)
    while run_id and await commands.call(_watch, run_id):
        pass


async def _create(
    app: BaseApp, state: ChatState, desk: Desk, commands: CommandRunner, typed: str
) -> str | None:
    plans, workspace, choice = Plans(desk), state.current_workspace, state.choice or Choice()
    if not (name := typed or await browse(app, "Which plan?", workspace)):
        return None
    path, made = typed_path(workspace, name), list[str]()
    overrides = choice.overrides.model_dump(include={"type", "base_url", "model", "local"})
    create = partial(plans.create, agent=choice.agent_id, overrides=overrides, workspace=workspace)

    async def accept(values: dict[str, Any]) -> None:
        made.append(await in_thread(create, path, values))

    schema = await in_thread(plans.parameters, path)
    if properties := schema["properties"]:
        defaults = {key: each["default"] for key, each in properties.items() if "default" in each}
        await app.ask(SchemaForm(f"Parameters of {path.name}", schema, defaults, accept))
    else:
        await accept({})
    if not made:
        return None
    await commands.call(_start, made[0])
    return made[0]


async def _start(
    app: BaseApp, state: ChatState, engine: EngineThread, runner: SessionRunner, run_id: str
) -> None:
    told: set[str] = set()

    def hear(event: PlanEvent) -> None:
        if isinstance(event, WarningEvent) and event.text not in told:
            told.add(event.text)
            app.notify(event.text, severity="warning")
        runner.poll_now()

    async def run() -> None:
        try:
            ended = await engine.run(
                Plans(runner.desk).run,
                run_id,
                wait_for=lambda _: True,
                listener=engine.on_screen(hear),
            )
            info = ended.info
            app.notify(f"{info.name}: {info.done} of {info.total} done. /plans has the result.")
        except AgentdeskError as error:
            app.notify(str(error), severity="error")

    if run_id not in state.plan_runs:
        task = state.plan_runs[run_id] = asyncio.create_task(run())
        task.add_done_callback(lambda _: state.plan_runs.pop(run_id))


async def _watch(
    app: BaseApp,
    desk: Desk,
    view: SessionView,
    sidebar: SidebarPresenter,
    commands: CommandRunner,
    run_id: str,
) -> bool:
    """Show the run and do what the user asks. True if its screen should come back."""
    plans, state = Plans(desk), view.state
    wish = await app.ask(
        RunScreen(
            plans, await in_thread(plans.state, run_id), state.plan_runs, sidebar.needing_user
        )
    )
    run = await in_thread(plans.state, run_id)
    match wish:
        case None:
            return False
        case StepStatus():
            return await _open(app, view, [wish])
        case "find":
            return await _open(app, view, run.steps)
        case "decide":
            calls = await in_thread(plans.waiting_calls, run_id)
            for call in calls[:1]:
                await commands.call(_start, run_id)
                commands.act("approvals", call.id)
            return not calls
        case "resume":
            await commands.call(_start, run_id)
        case "stop" if run_id in state.plan_runs:
            state.plan_runs[run_id].cancel()
        case "save":
            await _save(app, state, run)
        case "delete":
            note = "Its result and its sessions are removed for good."
            if await app.ask(Confirm(f"Delete this run of {run.info.name}?", note, "delete")):
                await in_thread(plans.delete, run_id)
                return False
    return True


async def _open(app: BaseApp, view: SessionView, steps: list[StepStatus]) -> bool:
    """Open a transcript of one of the steps. True if the user chose none."""
    items = [
        Item(session_id, step.title + suffix, step.state)
        for step in steps
        for session_id, suffix in ((step.session_id, ""), (step.calls_session_id, " · preCalls"))
        if session_id
    ]
    picker = Picker("Transcripts", items, verb="open")
    session_id = items[0].value if len(items) == 1 else await app.ask(picker)
    if session_id:
        view.open(session_id)
    return not session_id


async def _save(app: BaseApp, state: ChatState, run: PlanRun) -> None:
    def text(path: Path) -> list[str]:
        return [formatted(run.result, _FORMATS.get(path.suffix.lower(), "json"))]

    note = "As CSV or YAML if the name ends that way, else as JSON."
    await save_as(app, state, "", note, f"{Path(run.info.name).stem}-result.json", text)
