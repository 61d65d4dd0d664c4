"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from agentdesk.cli import completion

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _not_empty(ctx: click.Context, option: click.Parameter, value: str | None) -> str | None:
    """An unset shell variable must not quietly choose another agent, session or server."""
    if value == "":
        raise click.BadParameter("it is empty.")
    return value


def _named(
    *names: str, metavar: str, help: str, offer: completion.Completer | None = None
) -> Callable[[Any], Any]:
    return click.option(
        *names, metavar=metavar, help=help, callback=_not_empty, shell_complete=offer
    )


model_options = together(
    _named("--type", metavar="PROVIDER", help="llamacpp (the default), openai-compatible, …"),
    _named("--url", "base_url", metavar="URL", help="The server's address."),
    _named(
        "-m",
        "--model",
        metavar="MODEL",
        help="A GGUF file, a pulled model, or the server's name for a model.",
        offer=completion.models_or_files,
    ),
)
agent_option = _named(
    "-a",
    "--agent",
    "agent_id",
    metavar="AGENT",
    help="The saved agent that answers.",
    offer=completion.agent_ids,
)
agent_options = together(
    agent_option,
    _named(
        "-s",
        "--session",
        "session_id",
        metavar="SESSION",
        help="Go on in this session.",
        offer=completion.session_ids,
    ),
    click.option(
        "-c",
        "--continue",
        "continue_last",
        is_flag=True,
        help="Go on in this folder's latest session, or else in the latest of all.",
    ),
    model_options,
)
ability_options = together(
    click.option("--tool", "tools", multiple=True, metavar="NAME", help="Add a tool. Repeatable."),
    click.option("--system", metavar="TEXT|@FILE", help="The system prompt."),
)
allow_option = click.option(
    "--allow", multiple=True, metavar="RULE", help="Run TOOL or TOOL(PATTERN) unasked. Repeatable."
)
file_option = click.option(
    "-f",
    "--file",
    "sources",
    multiple=True,
    metavar="FILE_OR_URL",
    help="Attach a file, folder, glob or URL. Repeatable.",
    shell_complete=completion.files,
)

schema_option = _named(
    "--schema",
    metavar="FILE",
    help="Print JSON that meets this JSON Schema.",
    offer=completion.files,
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def check_one_session(session_id: str | None, continue_last: bool) -> None:
    if session_id and continue_last:
        raise click.UsageError("Give -s or -c, not both.")
