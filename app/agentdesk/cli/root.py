"""The `agentdesk` command. A subcommand's module is imported only when it is called."""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from agentdesk.cli.options import agent_options, check_one_session
from agentdesk.system.processes import NOT_IN_WORKING_FOLDER

COMMANDS = {
    "run": "Send one message and print the answer.",
    "resume": "Go on with a session from its breakpoint.",
    "inbox": "Show and decide the calls that wait.",
    "sessions": "List, search, export, import and delete sessions.",
    "agents": "List, show, make and delete agents.",
    "ingest": "Print the text that a model would be given for a file.",
    "models": "Download, list and unload local models.",
    "plan": "Check, run and resume plans.",
    "plugins": "List, make, install and switch off plugins.",
    "extras": "List, install and remove optional downloads.",
    "doctor": "Check the installation, the agents and their servers.",
    "backup": "Save everything but the models in one file.",
    "restore": "Bring back a backup.",
}
"""Each is the click command `agentdesk.cli.NAME.NAME`."""


class Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if not ctx.resilient_parsing:
                ctx.fail(_no_command(cmd_name))
            return None
        command: click.Command = getattr(import_module(f"agentdesk.cli.{cmd_name}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        from agentdesk.cli.failures import reported

        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        with reported():
            return super().invoke(ctx)


def _no_command(word: str) -> str:
    from difflib import get_close_matches

    if near := get_close_matches(word, COMMANDS, 1, 0.7):
        return f"That is no command. Did you mean `agentdesk {near[0]}`?"
    return 'That is no command. To send it as a message: agentdesk run "PROMPT"'


@click.group(
    "agentdesk",
    cls=Root,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@agent_options
@click.option("--no-plugins", is_flag=True, help="Use the built-in plugins only.")
@click.version_option(package_name="agentdesk-tui", prog_name="agentdesk")
@click.pass_context
def main(
    ctx: click.Context,
    /,
    agent_id: str | None,
    session_id: str | None,
    continue_last: bool,
    no_plugins: bool,
    **overrides: str | None,
) -> None:
    """A desk for AI agents on your own machine. With no command, it opens the app."""
    if sys.platform == "win32":  # For what libraries start by name, such as an editor or a browser.
        os.environ |= NOT_IN_WORKING_FOLDER
    given = {name: value for name, value in overrides.items() if value is not None}
    if command := ctx.invoked_subcommand:
        if agent_id or session_id or continue_last or given:
            raise click.UsageError(f"Options go after the command: agentdesk {command} [OPTIONS]")
        return
    check_one_session(session_id, continue_last)
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise click.ClickException(
            'The app needs a terminal. In a script or a pipe, use: agentdesk run "PROMPT"'
        )
    from agentdesk.ui.launch import run_app
    from agentdesk.ui.options import Launch

    launch = Launch(
        agent_id=agent_id,
        session_id=session_id,
        continue_last=continue_last,
        overrides=given,
        built_in_only=no_plugins,
    )
    ctx.exit(run_app(launch))
