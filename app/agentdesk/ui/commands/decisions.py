"""The user's decisions in the approval pane. Each is made for the call exactly as it was shown."""

import json
from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import Any

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.text import revealed
from agentdesk.engine.inbox import Scope, proposed_rules
from agentdesk.ui.approval.form import SchemaForm
from agentdesk.ui.approval.looks import blocks_of, rules_on_show
from agentdesk.ui.chat.chat import Chat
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


def _decision(
    decide: Callable[[Chat, ToolCall], Awaitable[None]],
) -> Callable[[Chat, str], Awaitable[None]]:
    @wraps(decide)
    async def handler(chat: Chat, _: str) -> None:
        pane = chat.pane
        if (call := pane.call) and pane.settled:
            pane.deciding = True
            try:
                await decide(chat, call)
            finally:
                pane.deciding = False
                chat.live.poll_now()

    return handler


@_decision
async def approve(chat: Chat, call: ToolCall) -> None:
    chat.desk.inbox.approve(call.id, revision=call.revision)


@_decision
async def for_session(chat: Chat, call: ToolCall) -> None:
    if rules := rules_on_show(call):
        chat.desk.inbox.approve_with_rules(call, rules, "session")
        chat.app.notify(f"Allowed in this session: {', '.join(rules)}")
    else:
        await _ask_for_rules(chat, call, "session", "Allow in this session")


@_decision
async def always(chat: Chat, call: ToolCall) -> None:
    if agent_id := chat.desk.inbox.saved_agent(call):
        await _ask_for_rules(chat, call, "agent", f"Always allow for {agent_id}")
    else:
        await _ask_for_rules(chat, call, "session", "No saved agent: allow in this session")


@_decision
async def edit(chat: Chat, call: ToolCall) -> None:
    revise = partial(chat.live.revise, call)
    form = SchemaForm(f"Edit {call.tool_name}", call.input_schema, call.arguments, revise)
    await chat.app.ask(form)


@_decision
async def deny(chat: Chat, call: ToolCall) -> None:
    reason = await chat.app.ask(Ask(f"Say no to {call.tool_name}", _REASON))
    if reason is not None:
        chat.desk.inbox.deny(call.id, reason, revision=call.revision)


@_decision
async def answer(chat: Chat, call: ToolCall) -> None:
    async def give(values: dict[str, Any]) -> None:
        if call.answer_schema:
            await chat.desk.inbox.answer(call.id, json.dumps(values, ensure_ascii=False))
            return
        names = filter(None, map(str.strip, str(values.get("files", "")).splitlines()))
        files = [SessionFile(path=typed_path(call.workspace, name)) for name in names]
        text, error = str(values.get("answer", "")), values.get("error") or None
        await chat.desk.inbox.answer(call.id, text, files=files, error=error)

    schema, question = call.answer_schema or _ANSWER, call.review.summary[:400]
    await chat.app.ask(SchemaForm(f"Answer {call.tool_name}", schema, {}, give, question))


@_decision
async def cancel(chat: Chat, call: ToolCall) -> None:
    chat.desk.inbox.cancel(call.id)


@_decision
async def approve_all(chat: Chat, _: ToolCall) -> None:
    calls = _undecided(chat)
    blocks = [
        (f"{place}. {call.tool_name} in {revealed(call.workspace)}  {title}", text, language)
        for place, call in enumerate(calls, 1)
        for title, text, language in blocks_of(call)
    ]
    if await chat.app.ask(Viewer(f"Allow all {len(calls)}?", blocks, "allow all")):
        for call in calls:
            chat.desk.inbox.approve(call.id, revision=call.revision)


@_decision
async def deny_all(chat: Chat, _: ToolCall) -> None:
    calls = _undecided(chat)
    reason = await chat.app.ask(Ask(f"Deny all {len(calls)}", _REASON))
    if reason is not None:
        for call in calls:
            chat.desk.inbox.deny(call.id, reason)


def _undecided(chat: Chat) -> list[ToolCall]:
    return [call for call in chat.pane.calls if call.state is CallState.AWAITING_APPROVAL]


async def _ask_for_rules(chat: Chat, call: ToolCall, scope: Scope, title: str) -> None:
    rules = proposed_rules(call)
    note = "One rule a line: TOOL or TOOL(PATTERN), as in shell(git log*). A * stands for any text."
    if not rules:
        note = f"No narrow rule covers this call: write your own, or go back. {note}"
    typed, problem = "\n".join(rules), ""
    while typed := await chat.app.ask(Ask(title, problem or note, typed)) or "":
        lines = [line for line in typed.splitlines() if line.strip()]
        try:
            chat.desk.inbox.approve_with_rules(call, lines, scope)
        except DefinitionError as error:
            problem = f"✗ {error}"
        else:
            return
