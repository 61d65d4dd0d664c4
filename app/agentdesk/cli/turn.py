"""A turn as `run` and `resume` take it: from the checked request to the exit status."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from agentdesk.cli.asking import Asker
from agentdesk.cli.calls import what_waits
from agentdesk.cli.failures import AT_BREAKPOINT, FAILED, PASSED_ON, explain
from agentdesk.cli.output import Results, say
from agentdesk.cli.printer import Printer
from agentdesk.cli.raw import RawPrinter
from agentdesk.cli.signals import stop_on_signals
from agentdesk.cli.terminal import Terminal
from agentdesk.domain.calls import ToolCall
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.domain.results import AssignmentRunResult, RunResult, RunResultType
from agentdesk.engine.agent import Agent
from agentdesk.engine.agent_choice import Choice
from agentdesk.engine.assignment import Assignment
from agentdesk.engine.desk import elsewhere
from agentdesk.engine.inbox import needs_a_person
from agentdesk.engine.session.session import Session

if TYPE_CHECKING:
    from agentdesk.service.autonomous import AutonomousRun

_STATUS = {RunResultType.ERROR: FAILED, RunResultType.TOOL_CALL: AT_BREAKPOINT}


@dataclass(frozen=True)
class RunArguments:
    """What a run is to do. Nothing of it is stored until the session has been claimed."""

    session: Session
    agent: Agent
    message: SessionMessage | None = None
    choice: Choice | None = None
    rules: Sequence[str] = ()
    schema: dict[str, Any] | None = None
    """With one, only the validated answer is printed."""
    autonomous: "AutonomousRun | None" = None
    raw: bool = False


def take_turn(
    prepare: Callable[[], RunArguments],
    *,
    as_json: bool,
    wait_for_jobs: bool = False,
    session_id: str = "",
) -> None:
    """Every failure, those of `prepare` too, ends as a result, so that `--json` always has one."""
    results = Results()
    try:
        request = prepare()
        session_id = request.session.id
        streamed = not as_json and request.schema is None
        turn = CommandRun(request, results if streamed else None, wait_for_jobs)
        result = asyncio.run(_take_alone(turn, request.session))
        if not (streamed or as_json) and result.result_type is RunResultType.MESSAGE_RESPONSE:
            results.json(result.output)
    except PASSED_ON:
        raise
    except KeyboardInterrupt:
        result = RunResult(result_type=RunResultType.ERROR, error="Stopped.")
    except Exception as error:  # noqa: BLE001
        result = RunResult(result_type=RunResultType.ERROR, error=explain(error))
    report(result)
    if as_json:
        whole = AssignmentRunResult(session_id=session_id, last_run_result=result)
        results.json(whole.model_dump(mode="json"))
    click.get_current_context().exit(status_of(result))


def name_workspace(session: Session) -> None:
    if notice := elsewhere(session):
        say(notice, fg="yellow")


def status_of(result: RunResult) -> int:
    return _STATUS.get(result.result_type, 0)


def report(result: RunResult) -> None:
    if result.error:
        say(f"Error: {result.error}")
    elif result.messages and result.messages[0].error:
        say(f"Warning: {result.messages[0].error}", fg="yellow")
    if result.tool_calls:
        say(what_waits(result.tool_calls))


async def _take_alone(turn: "CommandRun", session: Session) -> RunResult:
    try:
        return await turn.take()
    finally:
        await session.desk.aclose()


class CommandRun:
    """One run from the command line: it prints, asks, and stops on a signal."""

    def __init__(self, request: RunArguments, results: Results | None, wait_for_jobs: bool) -> None:
        self._request = request
        self._session = request.session
        self._wait_for_jobs = wait_for_jobs
        self._printer = (RawPrinter if request.raw else Printer)(results)
        self.stopped_by: int | None = None
        """The signal that stopped it."""
        terminal = Terminal.find()
        desk = self._session.desk
        self._asker = Asker(desk, terminal, self._printer.aside) if terminal else None

    async def take(self) -> RunResult:
        work = asyncio.create_task(self._converse())

        def stop(number: int) -> None:
            self.stopped_by = number
            work.cancel()

        stop_on_signals(stop)
        try:
            with self._printer.following(self._session, on_failure=work.cancel):
                result = await work
                if result.result_type is RunResultType.MESSAGE_RESPONSE:
                    self._printer.answer(result.messages[0])
                return result
        except asyncio.CancelledError:
            return self.stopped()

    async def _converse(self) -> RunResult:
        request, session = self._request, self._session
        assignment = Assignment(request.agent, session)
        with session.claim():
            if request.choice:
                request.choice.keep(session)
            for rule in request.rules:
                session.allow(rule)
            if request.message:
                await assignment.add_message(request.message)
            if not (autonomous := request.autonomous):
                return await self._answer(assignment)
            result = await autonomous.opening(session) or await self._answer(assignment)
            while await autonomous.follow(assignment, result):
                result = await self._answer(assignment)
            return result

    async def _answer(self, assignment: Assignment) -> RunResult:
        while True:
            outcome = await assignment.run_until_breakpoint(
                output=self._request.schema, wait_for=self._wait_for
            )
            result = outcome.last_run_result
            at_breakpoint = result.result_type is RunResultType.TOOL_CALL
            if not (at_breakpoint and self._asker and await self._asker.ask_next(self._session)):
                return result

    def _wait_for(self, call: ToolCall) -> bool:
        """The run waits for jobs, and for the answer to a question of a tool that it is running."""
        inbox = self._session.desk.inbox
        if inbox.holds_up_a_tool(call):
            return bool(self._asker and self._asker.ask_meanwhile(call))
        if not (self._wait_for_jobs and inbox.runs_unattended(call)):
            return False
        return not (self._asker and any(map(needs_a_person, self._session.waiting_calls())))

    def stopped(self) -> RunResult:
        session = self._session
        last = session.last()
        return RunResult(
            result_type=RunResultType.ERROR,
            messages=[last] if last and last.role == MessageRole.ASSISTANT else [],
            tool_calls=session.waiting_calls(),
            error=f'Stopped, and saved so far. To go on: agentdesk run -s {session.id} "PROMPT"',
        )
