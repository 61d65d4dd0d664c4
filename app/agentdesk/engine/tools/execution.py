"""Runs one approved call to its end, in a turn or in a job's own process."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from agentdesk.domain.calls import CallState, ToolCall, ToolCallResult
from agentdesk.domain.errors import AgentdeskError, StoreError, ToolError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.tools import AsyncTool, SyncTool, Tool
from agentdesk.engine.desk import Desk
from agentdesk.engine.security.redaction import Redactor
from agentdesk.engine.session.tool_results import STOPPED, cancel
from agentdesk.engine.tools.context import CallContext
from agentdesk.engine.tools.parameters import CallParameters
from agentdesk.plugin_host.executors import call_tool
from agentdesk.system.threads import in_thread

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
    session = context.session
    if not (call := session.call_states.start(context.call, durable=not tool.spec.read_only)):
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
        cancel(session, call, _RUNNING, STOPPED)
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
        session.call_states.interrupt(call.id, why)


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
                session.call_states.report(call.id, **news)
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
    session, call_id, redactor = context.session, context.call.id, context.redactor

    def record() -> None:
        finish = partial(
            session.call_states.finish, call_id, **redactor.outcome(text, error, files)
        )
        session.store.deferred.record(call_id, finish)

    # The call may have made a secret file, or changed one.
    await in_thread(redactor.read_files, context.workspace)
    if len(text) > _LARGE:
        await session.call_states.in_thread(record)
    else:
        record()


async def _invoke(tool: Tool, call: ToolCall, desk: Desk) -> ToolCallResult:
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
