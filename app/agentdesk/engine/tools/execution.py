"""Runs one approved call to its end, in a turn or in a job's own process."""

import asyncio
import inspect
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from agentdesk.domain.calls import CallState, ToolCall, ToolCallResult
from agentdesk.domain.errors import AgentdeskError, StoreError, ToolError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.tools import AsyncTool, SyncTool, Tool
from agentdesk.engine.security.redaction import Redactor
from agentdesk.engine.session.tool_results import STOPPED, drop
from agentdesk.engine.tools.context import CallContext
from agentdesk.engine.tools.parameters import CallParameters
from agentdesk.system.threads import in_thread

if TYPE_CHECKING:
    from agentdesk.engine.desk import Desk

REPORT_SECONDS = 0.25
GRACE_SECONDS = 10
"""How long a cancelled tool may take to clean up."""
_LARGE = 500_000
_RUNNING = frozenset({CallState.RUNNING})
_UNANSWERED = (
    "It stopped at a question, with nobody there to answer. Answer that, and run it again."
)


def failure_text(error: BaseException, redactor: Redactor) -> str:
    """What the model is told of an exception in a tool."""
    if isinstance(error, AgentdeskError):
        return redactor.redact(str(error))
    import traceback

    trace = "".join(traceback.format_exception(error))
    logging.getLogger("agentdesk").info("A tool failed.\n%s", redactor.redact(trace))
    return redactor.redact(f"{type(error).__name__}: {error}")


async def execute(tool: Tool, context: CallContext, timeout: float | None) -> None:
    """`running` is committed before the tool starts, so that a call never runs twice by itself."""
    session, calls = context.session, context.session.store.calls
    started = calls.move(
        context.call.id,
        {CallState.APPROVED},
        CallState.RUNNING,
        if_revision=context.call.revision,
        durable=not tool.spec.read_only,
        started_at=time.time(),
        progress=None,
        output="",
    )
    if not (call := session.announce(started)):
        return
    context.call = call
    context.parameters = CallParameters(session, context.agent, tool.spec)
    with context.entered():
        task = asyncio.create_task(_invoke(tool, call, session.desk))
    try:
        await _watch(task, context, timeout)
    except asyncio.CancelledError:
        if task.done():  # Its work is done, and to call it cancelled would invite a repeat.
            await _conclude(task, context)
        drop(session, call, _RUNNING, STOPPED)
        raise
    finally:
        context.stopped = True
        if task.cancel():
            await asyncio.wait([task], timeout=GRACE_SECONDS)
        if call.id not in session.store.deferred:
            session.store.deferred.record(call.id, partial(_leave, context))


def _leave(context: CallContext) -> None:
    """The tool has stopped, so its call must not be left running."""
    session, calls, call = context.session, context.session.store.calls, context.call
    if (state := calls.state(call.id)) == CallState.CANCELLED:
        calls.store_result(call.id, context.printed())
    elif state == CallState.RUNNING:
        why = _UNANSWERED if context.unanswered else "Its result could not be stored."
        session.announce(calls.interrupt(call.id, why))


async def _watch(
    task: asyncio.Task[ToolCallResult], context: CallContext, timeout: float | None
) -> None:
    """Pass on the tool's reports until it ends, runs out of time, or is cancelled from anywhere."""
    session, calls, call = context.session, context.session.store.calls, context.call
    spent = 0.0
    while not (await asyncio.wait([task], timeout=REPORT_SECONDS))[0]:
        if calls.state(call.id) != CallState.RUNNING or context.unanswered:
            return
        if news := context.take_news():
            with suppress(StoreError):  # A lost report is no reason to stop work halfway.
                session.announce(calls.move(call.id, _RUNNING, CallState.RUNNING, **news))
        if timeout and all(question.state.ended for question in calls.questions(call)):
            spent += REPORT_SECONDS
            if spent >= timeout:
                task.cancel("timeout")
                await asyncio.wait([task], timeout=GRACE_SECONDS)
                error = f"It did not finish within {timeout:g} s, and was stopped."
                return await _finish(context, context.printed(), error=error)
    await _conclude(task, context)


async def _conclude(task: asyncio.Task[ToolCallResult], context: CallContext) -> None:
    if task.cancelled():
        return await _finish(context, context.printed(), error="The tool gave up.")
    result = task.result()
    text = result.text or (context.printed() if result.error else "")
    await _finish(context, text, error=result.error, files=result.files)


async def _finish(
    context: CallContext, text: str, error: str | None, files: Sequence[SessionFile] = ()
) -> None:
    state = CallState.FAILED if error else CallState.DONE
    store, call_id = context.session.store, context.call.id

    def record() -> ToolCall | None:
        outcome = context.redactor.outcome(text, error, files)
        move = partial(store.calls.move, call_id, _RUNNING, state, **outcome)
        return store.deferred.record(call_id, move)

    # The call may have made a secret file, or changed one.
    await in_thread(context.redactor.read_files, context.workspace)
    context.session.announce(await in_thread(record) if len(text) > _LARGE else record())


async def call_tool(tool: SyncTool | AsyncTool, call: ToolCall) -> ToolCallResult:
    """A plain `def` runs in a thread."""
    blocking = not inspect.iscoroutinefunction(tool.call)
    result = await in_thread(tool.call, call) if blocking else tool.call(call)
    return await result if inspect.isawaitable(result) else result


async def _invoke(tool: Tool, call: ToolCall, desk: "Desk") -> ToolCallResult:
    assert isinstance(tool, SyncTool | AsyncTool)
    try:
        result: object = await call_tool(tool, call.model_copy(deep=True))
        if not isinstance(result, ToolCallResult):
            raise ToolError(f"The tool returned {type(result).__name__}, not a ToolCallResult.")
        if result.files:
            result.files = await desk.attachments.from_tool(result.files)
    except (Exception, SystemExit) as error:  # noqa: BLE001
        return ToolCallResult(tool_call=call, error=failure_text(error, desk.redactor))
    return result
