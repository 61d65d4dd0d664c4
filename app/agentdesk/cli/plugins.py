"""`agentdesk plugins`: what provides models, tools, file readers and agents."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agentdesk.cli import completion
from agentdesk.cli.context import open_desk
from agentdesk.cli.failures import FAILED
from agentdesk.cli.options import json_option
from agentdesk.cli.output import Results, say

if TYPE_CHECKING:
    from agentdesk.plugin_host.report import Report

_installed = click.argument("name", shell_complete=completion.plugin_names)


@click.group()
def plugins() -> None:
    """List, make, install and switch off plugins."""


@plugins.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List every plugin with what it gives, or why it failed to load."""
    from agentdesk.plugin_host.report import survey

    results = Results()
    reports = survey(open_desk().plugins)
    if as_json:
        return results.json([_row(report) for report in reports])
    for report in reports:
        _describe(report, results)


@plugins.command()
@click.argument("name")
def new(name: str) -> None:
    """Write a plugin package into the folder NAME.

    It has a tool, an ingester, settings and tests.
    """
    from agentdesk.plugin_host.scaffold import write_package

    write_package(folder := Path(name))
    Results().line(str(folder.resolve()))
    say(f"Install it with: agentdesk plugins install --editable {shlex.quote(str(folder))}")


@plugins.command()
@click.argument("spec", shell_complete=completion.files)
@click.option("-e", "--editable", is_flag=True, help="Use a folder in place, so that edits count.")
@click.pass_context
def install(ctx: click.Context, spec: str, editable: bool) -> None:
    """Install a plugin's package.

    SPEC is a folder, a wheel, a git+https:// URL or a package's name.
    Its code runs with all your rights, so install only what you trust.
    """
    from agentdesk.engine.desk import Desk
    from agentdesk.plugin_host.installer import Installer
    from agentdesk.plugin_host.report import survey

    results, installer = Results(), Installer.current()
    before = {(each.full_name, each.version) for each in Desk.user().installed.all()}
    installer.install(spec, editable=editable)
    reports = survey(Desk.user().plugins)
    fresh = [each for each in reports if (each.plugin.full_name, each.plugin.version) not in before]
    for report in fresh:
        _describe(report, results)
    if not fresh:
        say("Installed, but no plugin is new: it was there already, or this is not a plugin.")
    if installer.caveat:
        say(installer.caveat)
    if any(report.error for report in fresh):
        say("It is installed, but does not load. `agentdesk plugins uninstall NAME` removes it.")
        ctx.exit(FAILED)


@plugins.command()
@_installed
def uninstall(name: str) -> None:
    """Remove a plugin's package."""
    from agentdesk.engine.desk import Desk
    from agentdesk.plugin_host.installer import Installer

    desk = Desk.user()
    plugin = desk.installed.named(name)
    Installer.current().uninstall(plugin)
    desk.switches.turn(plugin.full_name, on=True)
    say(f"Uninstalled {plugin.origin}.")


@plugins.command()
@_installed
def enable(name: str) -> None:
    """Switch a plugin back on."""
    _switch(name, on=True)


@plugins.command()
@_installed
def disable(name: str) -> None:
    """Switch a plugin off, so that none of its code is loaded."""
    _switch(name, on=False)


def _switch(name: str, *, on: bool) -> None:
    from agentdesk.engine.desk import Desk

    desk = Desk.user()  # Whether or not --no-plugins hides it.
    plugin = desk.installed.named(name)
    desk.switches.turn(plugin.full_name, on=on)
    say(f"{plugin.name} is {'on' if on else 'off'}.")


def _row(report: "Report") -> dict[str, object]:
    plugin = report.plugin
    return {
        "name": plugin.name,
        "origin": plugin.origin,
        "version": plugin.version,
        "built_in": plugin.built_in,
        "enabled": report.enabled,
        "load_seconds": round(plugin.seconds, 4),
        "error": report.error,
        "clashes": report.clashes,
        **report.gives,
    }


def _describe(report: "Report", results: Results) -> None:
    state = f"{report.plugin.seconds * 1000:.0f} ms" if report.enabled else "switched off"
    results.line(f"{report.plugin.name}  ({report.source}, {state})")
    for kind, names in report.gives.items():
        if names:
            results.line(f"  {kind}: {', '.join(names)}")
    for clash in report.clashes:
        results.line(f"  clash: {clash}")
    if report.error:
        results.line(f"  failed: {report.error}")
