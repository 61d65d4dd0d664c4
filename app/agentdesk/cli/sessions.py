"""`agentdesk sessions`: list, search, keep, export and import sessions."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from agentdesk.cli import completion
from agentdesk.cli.context import open_desk
from agentdesk.cli.options import json_option
from agentdesk.cli.output import Results, local_time, say, status
from agentdesk.domain.text import printable

if TYPE_CHECKING:
    from agentdesk.domain.progress import Progress
    from agentdesk.domain.sessions import SessionInfo
    from agentdesk.service.sessions import Sessions

_session = click.argument("session_id", metavar="ID", shell_complete=completion.session_ids)


@click.group()
def sessions() -> None:
    """List, search, export, import and delete sessions."""


@sessions.command("list")
@json_option
@click.option("--archived", is_flag=True, help="List the archived sessions instead.")
def list_(as_json: bool, archived: bool) -> None:
    """List sessions, newest first."""
    results = Results()
    found = [info for info in _service().newest() if info.archived == archived]
    if as_json:
        return results.json([_row(info) for info in found])
    if not found:
        say("No archived sessions." if archived else "No sessions yet. `agentdesk` starts one.")
    for info in found:
        when = local_time(info.updated_at)
        results.line(f"{info.session_id}  {when} {'*' if info.pinned else ' '} {info.title}")


@sessions.command(context_settings={"ignore_unknown_options": True})
@click.argument("text", nargs=-1, required=True)
@json_option
@click.option("--limit", type=click.IntRange(1, 10**6), default=50, help="At most this many hits.")
def search(text: tuple[str, ...], as_json: bool, limit: int) -> None:
    """Find TEXT in all titles and messages, best first."""
    hits = _service().search(" ".join(text), limit)
    if as_json:
        return Results().json([asdict(hit) for hit in hits])
    if not hits:
        say("Nothing was found.")
    for hit in hits:
        line = hit.snippet
        for start, stop in reversed(hit.ranges):
            line = line[:start] + click.style(line[start:stop], bold=True) + line[stop:]
        title = "" if hit.message_id is None else f"{printable(hit.title)}: "
        click.echo(f"{hit.session_id}  {title}{line}")


@sessions.command()
@_session
@click.option("--format", "form", type=click.Choice(["json", "markdown"]), default="json")
def export(session_id: str, form: str) -> None:
    """Print a session as JSON or Markdown.

    JSON, the default, holds all of it. Markdown holds the current branch.
    """
    from agentdesk.service.transfer.exporting import export_session

    results = Results()
    for piece in export_session(open_desk(), session_id, as_json=form == "json", ensure_ascii=True):
        results.write(piece)


@sessions.command("import")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
def import_(file: Path) -> None:
    """Import FILE and print each session's id.

    FILE is an export of agentdesk or ChatGPT (zip, folder or JSON), a JSON array of OpenAI chat
    messages, or the output of `llm logs -n 0 --json`.
    """
    from agentdesk.service.transfer.importing import import_sessions

    results, notes, shown = Results(), set[str](), time.monotonic()

    def report(progress: "Progress") -> None:
        nonlocal shown
        if time.monotonic() > shown + 0.2:
            shown = time.monotonic()
            status(f"{progress.stage} {progress.amount}")

    try:
        for imported in import_sessions(open_desk(), file, report):
            status("")
            results.line(imported.session_id)
            notes |= imported.notes
    finally:
        status("")
        for note in sorted(notes):
            say(note)


@sessions.command()
@_session
def delete(session_id: str) -> None:
    """Delete a session for good.

    Its attachments go too, unless another session uses them.
    """
    service = _service()
    service.delete(session_id)
    service.purge(session_id)
    service.purge_expired()


@sessions.command()
@_session
@click.argument("title")
def rename(session_id: str, title: str) -> None:
    """Give a session another title."""
    _service().rename(session_id, title)


@sessions.command()
@_session
def pin(session_id: str) -> None:
    """Keep a session at the top of the app's list."""
    _service().pin(session_id)


@sessions.command()
@_session
def unpin(session_id: str) -> None:
    """Let a pinned session take its place by age again."""
    _service().pin(session_id, False)


@sessions.command()
@_session
def archive(session_id: str) -> None:
    """Take a session off the list. Search still finds it."""
    _service().archive(session_id)


@sessions.command()
@_session
def unarchive(session_id: str) -> None:
    """Put an archived session back on the list."""
    _service().archive(session_id, False)


@sessions.command()
@_session
@click.option("--at", type=int, metavar="MESSAGE_ID", help="The last message to take along.")
def fork(session_id: str, at: int | None) -> None:
    """Copy the current branch to a new session, and print its id."""
    Results().line(_service().fork(session_id, at))


def _service() -> "Sessions":
    from agentdesk.service.sessions import Sessions

    return Sessions(open_desk())


def _row(info: "SessionInfo") -> dict[str, object]:
    return {
        "session_id": info.session_id,
        "title": info.title,
        "agent_id": info.agent_id,
        "pinned": info.pinned,
        "archived": info.archived,
        "workspace": str(info.workspace),
        "created_at": info.created_at,
        "updated_at": info.updated_at,
    }
