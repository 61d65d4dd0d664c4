"""`run --interactive`: one turn for each line."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import click

from agentdesk.cli.failures import AT_BREAKPOINT, FAILED
from agentdesk.cli.lines import Lines
from agentdesk.cli.output import Results, say
from agentdesk.cli.signals import leaving_on_a_signal, remove_handlers
from agentdesk.cli.turn import CommandRun, RunArguments, report, status_of
from agentdesk.domain.errors import AgentdeskError
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.results import RunResult, RunResultType


def converse(prepare: Callable[[Lines], RunArguments]) -> None:
    """`prepare` gives the first turn, and may read a line for it."""
    results, lines, status = Results(), Lines(), 0
    # One loop serves every turn, so that kernels and servers last from line to line.
    with asyncio.Runner() as runner, suppress(EOFError):
        request = prepare(lines)
        session = request.session
        try:
            while True:
                status, goes_on = _take(
                    runner, CommandRun(request, results, not lines.are_typed), lines
                )
                if not goes_on:
                    break
                waits = lines.are_typed and bool(session.waiting_calls())
                status = AT_BREAKPOINT if waits else 0
                if waits:
                    say("Or press Enter alone to go on here.", dim=True)
                with leaving_on_a_signal():
                    text = lines.read(or_blank=waits)
                message = SessionMessage(text=text) if text else None
                request = replace(request, message=message)
        finally:
            runner.run(session.desk.aclose())
    click.get_current_context().exit(status)


def _take(runner: asyncio.Runner, turn: CommandRun, lines: Lines) -> tuple[int, bool]:
    """The status, and whether to read on. Piped lines were written for a chat that goes well."""
    try:
        result = runner.run(turn.take())
    except KeyboardInterrupt:
        result, turn.stopped_by = turn.stopped(), signal.SIGINT
    except AgentdeskError as error:
        result = RunResult(result_type=RunResultType.ERROR, error=str(error))
    finally:
        # The loop stands still while a line is read, so its handlers would swallow a signal.
        remove_handlers(runner.get_loop())
    if lines.are_typed and turn.stopped_by == signal.SIGINT:
        say("Stopped.", dim=True)
        return FAILED, True
    report(result)
    status = status_of(result)
    return status, not turn.stopped_by and (lines.are_typed or not status)
