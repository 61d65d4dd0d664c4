"""`agentdesk extras`: optional downloads."""

import os
import sys

import click

from agentdesk.cli import completion
from agentdesk.cli.context import open_desk
from agentdesk.cli.options import json_option
from agentdesk.cli.output import Results, say, status
from agentdesk.domain.extras import TOOL_VARIABLE
from agentdesk.domain.text import one_line

_name = click.argument("name", shell_complete=completion.extra_names)


@click.group()
@click.pass_context
def extras(ctx: click.Context) -> None:
    """List, install and remove optional downloads."""
    if TOOL_VARIABLE in os.environ and ctx.invoked_subcommand != "list":
        raise click.ClickException("Only the user can install or remove an extra, not a tool.")


@extras.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the extras, each with its size and whether it is installed."""
    results, known = Results(), open_desk().extras
    if as_json:
        fields = ("name", "description", "download_mb", "disk_mb")
        return results.json(
            [
                {field: getattr(extra, field) for field in fields} | {"state": known.state(extra)}
                for extra in known.all()
            ]
        )
    for extra in known.all():
        results.line(f"{extra.name}  ({known.state(extra)}; {extra.size})")
        results.line(f"  {extra.description}")


@extras.command()
@_name
def install(name: str) -> None:
    """Download an extra into the data folder. On a terminal, it asks first."""
    import asyncio

    from agentdesk.cli.signals import stop_on_signals

    known = open_desk().extras
    extra = known.named(name)
    if known.state(extra) == "installed":
        return say(f"{name} is already installed.")
    say(f"{name}: {extra.description}.\nIt is {extra.size}.")
    if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        click.confirm("Install it?", default=True, abort=True, err=True)

    async def work() -> None:
        task = asyncio.create_task(known.install(extra, lambda line: status(one_line(line, 72))))
        stop_on_signals(lambda number: task.cancel())
        try:
            await task
        except asyncio.CancelledError:
            raise click.ClickException("Stopped. Nothing was installed.") from None
        finally:
            status("")

    asyncio.run(work())
    say(f"Installed {name}. It is in use from now on.")


@extras.command()
@_name
def remove(name: str) -> None:
    """Delete an extra."""
    import asyncio

    known = open_desk().extras
    asyncio.run(known.remove(known.named(name)))
    say(f"Removed {name}.")
