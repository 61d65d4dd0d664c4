"""`agentdesk inbox`: the calls that wait, and decisions on them."""

from itertools import groupby
from typing import TYPE_CHECKING

import click

from agentdesk.cli import completion
from agentdesk.cli.context import open_desk
from agentdesk.cli.options import file_option, json_option
from agentdesk.cli.output import Results, say
from agentdesk.domain.text import one_line

if TYPE_CHECKING:
    from agentdesk.domain.calls import ToolCall

_call = click.argument("call_id", metavar="ID", shell_complete=completion.call_ids)


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def inbox(ctx: click.Context, as_json: bool) -> None:
    """Show every call that waits, in all sessions.

    A decision is only recorded. `agentdesk resume` acts on it, and so does an open app.
    """
    if ctx.invoked_subcommand:
        return
    from agentdesk.cli.calls import entry

    results, desk = Results(), open_desk()
    calls = desk.inbox.calls()
    if as_json:
        return results.json([call.model_dump(mode="json") for call in calls])

    def name(session_id: str) -> str:
        return f"{session_id}  {one_line(desk.session(session_id).info.title, 60)}".rstrip()

    blocks = []
    for session_id, own in groupby(calls, lambda call: call.session_id):
        blocks += [f"Session {name(session_id)}", *map(entry, own)]
    for session_id in desk.inbox.resumable():
        blocks.append(f"Ready to resume: {name(session_id)}\n  {_resuming(session_id)}")
    if blocks:
        results.line("\n\n".join(blocks))
    else:
        say("Nothing waits.")


@inbox.command()
@_call
@click.option("--arguments", metavar="JSON", help="Run it with these arguments instead.")
def approve(call_id: str, arguments: str | None) -> None:
    """Let a call run. An interrupted one runs again."""
    from agentdesk.domain.json_schema import parse_arguments

    edited = None if arguments is None else parse_arguments(arguments)
    _recorded("Approved", open_desk().inbox.approve(call_id, edited))


@inbox.command()
@_call
@click.option("--reason", metavar="TEXT", default="", help="What the model is told.")
def deny(call_id: str, reason: str) -> None:
    """Refuse a call, or decline a question."""
    _recorded("Denied", open_desk().inbox.deny(call_id, reason))


@inbox.command()
@_call
@click.argument("text", required=False)
@click.option("--error", metavar="TEXT", help="Fail the call with this message.")
@file_option
def answer(call_id: str, text: str | None, error: str | None, sources: tuple[str, ...]) -> None:
    """Answer a question, or give the result of an interrupted call."""
    import asyncio

    from agentdesk.cli.inputs import read_files

    if text is None and not (error or sources):
        raise click.UsageError("Give the answer as TEXT or --file, or a failure with --error.")
    desk = open_desk()
    answering = desk.inbox.answer(call_id, text or "", files=read_files(desk, sources), error=error)
    _recorded("Answered", asyncio.run(answering))


@inbox.command()
@_call
def cancel(call_id: str) -> None:
    """Drop a call, and stop it if it runs."""
    _recorded("Cancelled", open_desk().inbox.cancel(call_id))


def _recorded(verb: str, call: "ToolCall") -> None:
    from agentdesk.service.sessions import Sessions

    said = f"{verb} {one_line(call.tool_name)} ({call.id})."
    if not Sessions(open_desk()).is_in_a_turn(call.session_id):
        said += f" Go on with: {_resuming(call.session_id)}"
    say(said)


def _resuming(session_id: str) -> str:
    from agentdesk.service.sessions import Sessions

    run_id = Sessions(open_desk()).plan_run(session_id)
    return f"agentdesk plan resume {run_id}" if run_id else f"agentdesk resume {session_id}"
