"""`agentdesk run`: one turn, a chat line by line, or a chat that a model carries on alone."""

from typing import TYPE_CHECKING

import click

from agentdesk.cli import completion
from agentdesk.cli.context import loading, open_desk
from agentdesk.cli.options import (
    ability_options,
    agent_options,
    allow_option,
    check_one_session,
    file_option,
    json_option,
    schema_option,
)
from agentdesk.domain.limits import MOST_TURNS

if TYPE_CHECKING:
    from agentdesk.cli.lines import Lines
    from agentdesk.cli.turn import RunArguments


@click.command()
@click.argument("prompt", required=False)
@agent_options
@file_option
@ability_options
@allow_option
@click.option(
    "--reasoning/--no-reasoning", default=None, help="Whether the model thinks before it answers."
)
@click.option("--interactive", is_flag=True, help="Go on line by line, until Ctrl+D.")
@click.option(
    "--autonomous",
    "turns",
    type=click.IntRange(1, MOST_TURNS),
    metavar="TURNS",
    help="Have the model write that many of the user's turns too.",
)
@click.option(
    "--user-agent",
    metavar="AGENT",
    help="The saved agent that writes those turns.",
    shell_complete=completion.agent_ids,
)
@click.option("--raw", is_flag=True, help="Print each turn as it went over the wire.")
@schema_option
@json_option
def run(
    prompt: str | None,
    agent_id: str | None,
    session_id: str | None,
    continue_last: bool,
    sources: tuple[str, ...],
    tools: tuple[str, ...],
    system: str | None,
    allow: tuple[str, ...],
    interactive: bool,
    turns: int | None,
    user_agent: str | None,
    raw: bool,
    schema: str | None,
    as_json: bool,
    **changes: object,
) -> None:
    """Send PROMPT, with any piped input, and print the answer.

    The options stay with the session, so -c needs none of them again.
    Exits 0 with an answer, 1 on failure, and 3 when a tool call waits in the inbox.
    """
    check_one_session(session_id, continue_last)
    _check_apart(interactive=interactive, autonomous=turns, schema=schema)
    _check_apart(interactive=interactive, json=as_json)
    _check_apart(raw=raw, json=as_json)
    _check_apart(raw=raw, schema=schema)
    if user_agent is not None and not turns:
        raise click.UsageError("--user-agent goes with --autonomous TURNS.")
    with loading():
        from agentdesk.cli.turn import take_turn

    def prepare(lines: "Lines | None" = None) -> "RunArguments":
        from agentdesk.cli.inputs import piped_text, read_files, schema_in, text_or_file
        from agentdesk.cli.turn import RunArguments, name_workspace
        from agentdesk.domain.messages import SessionMessage
        from agentdesk.domain.rules import Rule
        from agentdesk.domain.specs import Overrides
        from agentdesk.engine.agent_choice import Choice, choose
        from agentdesk.service.agents import check_usable

        desk, session = open_desk(), None
        if session_id or continue_last:
            session = desk.session(session_id) if session_id else desk.last_session()
            name_workspace(session)
        output = schema_in(schema)
        rules = [str(Rule.parse(rule)) for rule in allow]
        given = changes | {"tools": tools, "prompt": text_or_file(system)}
        choice = choose(desk, session, agent_id, Overrides.parse(given, "The options"))
        agent = choice.agent(desk)
        check_usable(agent, desk)
        autonomous = None
        if turns:
            from agentdesk.service.autonomous import AutonomousRun

            autonomous = AutonomousRun(
                turns, Choice(user_agent).agent(desk) if user_agent else None
            )
            check_usable(autonomous.user_agent or agent, desk)
        parts = [
            part for part in (prompt, None if lines else piped_text()) if part and part.strip()
        ]
        text = "\n\n".join(parts)
        if lines:
            from agentdesk.service.sessions import Sessions

            lines.recall(Sessions(desk).recent_prompts())
            # A line would cancel the calls that wait, so they come first.
            text = text or ("" if session and session.waiting_calls() else lines.read())
        elif not session:
            text = text or agent.spec.default_query or ""
        if not (text or sources or lines or turns):
            more = f" To go on without one: agentdesk resume {session.id}" if session else ""
            raise click.UsageError(f"Give a prompt, or pipe one in.{more}")
        files = read_files(desk, sources)
        message = SessionMessage(text=text, files=files) if text or files else None
        session = session or desk.new_session()
        return RunArguments(session, agent, message, choice, rules, output, autonomous, raw)

    if interactive:
        from agentdesk.cli.interactive import converse

        return converse(prepare)
    take_turn(prepare, as_json=as_json, wait_for_jobs=bool(turns))


def _check_apart(**options: object) -> None:
    if len(given := [name for name, value in options.items() if value]) > 1:
        raise click.UsageError(f"Give --{given[0]} or --{given[1]}, not both.")
