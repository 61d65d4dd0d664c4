"""The user's decisions in the approval pane. Each is made for the call exactly as it was shown."""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.text import revealed
from agentdesk.engine.desk import Desk
from agentdesk.engine.inbox import Scope, proposed_rules
from agentdesk.service.calls import revise
from agentdesk.service.engine_thread import EngineThread
from agentdesk.service.runner import SessionRunner
from agentdesk.ui.approval.form import SchemaForm
from agentdesk.ui.approval.looks import blocks_of, rules_on_show
from agentdesk.ui.approval.pane import ApprovalPane
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.command_runner import CommandRunner
from agentdesk.ui.dialogs.dialog import Ask, Viewer
from agentdesk.ui.files.paths import typed_path

_ANSWER = {
    "properties": {
        "answer": {"type": "string"},
        "files": {"type": "string", "description": "paths to send along, one a line"},
        "error": {"type": "string", "description": "to report a failure"},
    }
}
_REASON = "The model reads the reason. You may leave it empty."


def _decision(decide: Callable[..., Awaitable[None]]) -> Callable[..., Awaitable[None]]:
    """Make a command of a function that takes the call, to run once the pane has settled."""

    async def command(commands: CommandRunner, pane: ApprovalPane, runner: SessionRunner) -> None:
        if (call := pane.call) and pane.settled:
            pane.deciding = True
            try:
                await commands.call(decide, call)
            finally:
                pane.deciding = False
                runner.poll_now()

    return command


@_decision
async def approve(desk: Desk, engine: EngineThread, call: ToolCall) -> None:
    await engine.run(desk.inbox.approve, call.id, revision=call.revision)


@_decision
async def for_session(app: BaseApp, desk: Desk, engine: EngineThread, call: ToolCall) -> None:
    if rules := rules_on_show(call):
        await engine.run(desk.inbox.approve_with_rules, call, rules, "session")
        app.notify(f"Allowed in this session: {', '.join(rules)}")
    else:
        await _ask_for_rules(app, desk, engine, call, "session", "Allow in this session")


@_decision
async def always(app: BaseApp, desk: Desk, engine: EngineThread, call: ToolCall) -> None:
    ask = partial(_ask_for_rules, app, desk, engine, call)
    if agent_id := desk.inbox.saved_agent(call):
        await ask("agent", f"Always allow for {agent_id}")
    else:
        await ask("session", "No saved agent: allow in this session")


@_decision
async def edit(app: BaseApp, engine: EngineThread, runner: SessionRunner, call: ToolCall) -> None:
    async def accept(arguments: dict[str, Any]) -> None:
        await engine.run(revise, runner, call, arguments)

    await app.ask(SchemaForm(f"Edit {call.tool_name}", call.input_schema, call.arguments, accept))


@_decision
async def deny(app: BaseApp, desk: Desk, engine: EngineThread, call: ToolCall) -> None:
    reason = await app.ask(Ask(f"Say no to {call.tool_name}", _REASON))
    if reason is not None:
        await engine.run(desk.inbox.deny, call.id, reason, revision=call.revision)


@_decision
async def answer(app: BaseApp, desk: Desk, engine: EngineThread, call: ToolCall) -> None:
    async def give(values: dict[str, Any]) -> None:
        if call.answer_schema:
            await engine.run(desk.inbox.answer, call.id, json.dumps(values, ensure_ascii=False))
            return
        names = filter(None, map(str.strip, str(values.get("files", "")).splitlines()))
        files = [SessionFile(path=typed_path(call.workspace, name)) for name in names]
        text, error = str(values.get("answer", "")), values.get("error") or None
        await engine.run(desk.inbox.answer, call.id, text, files=files, error=error)

    schema, question = call.answer_schema or _ANSWER, call.review.summary[:400]
    await app.ask(SchemaForm(f"Answer {call.tool_name}", schema, {}, give, question))


@_decision
async def cancel(desk: Desk, engine: EngineThread, call: ToolCall) -> None:
    await engine.run(desk.inbox.cancel, call.id)


@_decision
async def approve_all(app: BaseApp, desk: Desk, engine: EngineThread, pane: ApprovalPane) -> None:
    calls = _undecided(pane)
    blocks = [
        (f"{place}. {call.tool_name} in {revealed(call.workspace)}  {title}", text, language)
        for place, call in enumerate(calls, 1)
        for title, text, language in blocks_of(call)
    ]
    if await app.ask(Viewer(f"Allow all {len(calls)}?", blocks, "allow all")):
        await engine.run(lambda: [desk.inbox.approve(c.id, revision=c.revision) for c in calls])


@_decision
async def deny_all(app: BaseApp, desk: Desk, engine: EngineThread, pane: ApprovalPane) -> None:
    calls = _undecided(pane)
    reason = await app.ask(Ask(f"Deny all {len(calls)}", _REASON))
    if reason is not None:
        await engine.run(lambda: [desk.inbox.deny(call.id, reason) for call in calls])


def _undecided(pane: ApprovalPane) -> list[ToolCall]:
    return [call for call in pane.calls if call.state is CallState.AWAITING_APPROVAL]


async def _ask_for_rules(
    app: BaseApp, desk: Desk, engine: EngineThread, call: ToolCall, scope: Scope, title: str
) -> None:
    rules = proposed_rules(call)
    note = "One rule a line: TOOL or TOOL(PATTERN), as in shell(git log*). A * stands for any text."
    if not rules:
        note = f"No narrow rule covers this call: write your own, or go back. {note}"
    typed, problem = "\n".join(rules), ""
    while typed := await app.ask(Ask(title, problem or note, typed)) or "":
        lines = [line for line in typed.splitlines() if line.strip()]
        try:
            await engine.run(desk.inbox.approve_with_rules, call, lines, scope)
        except DefinitionError as error:
            problem = f"✗ {error}"
        else:
            return
