"""What a command is given to read: piped text, @FILE, a schema, and files to attach."""

import asyncio
import os
import sys
from collections.abc import Sequence
from typing import Any, BinaryIO

from agentdesk.cli.output import say, status
from agentdesk.domain.decoding import decode_with_notes
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.text import one_line
from agentdesk.engine.desk import Desk, workspace_at

LIMIT_MB = 32


def piped_text() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    return _read(sys.stdin.buffer, "The piped input")


def next_line(pipe: BinaryIO | None) -> str:
    """Raises `EOFError` at the end."""
    if not (data := pipe and pipe.readline(LIMIT_MB * 2**20 + 1)):
        raise EOFError
    return _text(data, "A piped line").rstrip("\r\n")


def text_or_file(value: str | None) -> str | None:
    """The value itself, or for `@FILE` that file's text."""
    if not (value and value.startswith("@")):
        return value
    try:
        with open(os.path.expanduser(value[1:]), "rb") as file:  # noqa: PTH111, PTH123
            return _read(file, value[1:])
    except OSError as error:
        raise DefinitionError(f"Cannot read {value[1:]}: {error.strerror}.") from error


def schema_in(path: str | None) -> dict[str, Any] | None:
    if path is None:
        return None
    from agentdesk.domain.json_schema import checked_schema, parse_json

    return checked_schema(parse_json(text_or_file(f"@{path}") or "", path), path)


def read_files(desk: Desk, sources: Sequence[str]) -> list[SessionFile]:
    """Add the files that the sources name, with progress and warnings on stderr."""
    if not sources:
        return []

    def progress(file: SessionFile, fraction: float) -> None:
        status(f"Reading {one_line(file.file_name or str(file.url), 50)} {fraction:.0%}")

    async def add() -> list[SessionFile]:
        found = [await desk.attachments.expand(each, workspace_at(None)) for each in sources]
        for note in (note for each in found for note in each.notes):
            say(note, fg="yellow")
        try:
            return await desk.attachments.add_all([f for e in found for f in e.files], progress)
        finally:
            status("")

    files = asyncio.run(add())
    for file in files:
        for note in file.notes:
            say(f"{file.file_name}: {note}", fg="yellow")
    return files


def _read(stream: BinaryIO, name: str) -> str:
    return _text(stream.read(LIMIT_MB * 2**20 + 1), name)


def _text(data: bytes, name: str) -> str:
    if len(data) > LIMIT_MB * 2**20:
        raise DefinitionError(f"{name} is larger than {LIMIT_MB} MB.", "Send a part of it.")
    if not data:
        return ""
    if not (found := decode_with_notes(data)):
        raise DefinitionError(f"{name} is not text.", "Convert it to text first.")
    for note in found.notes:
        say(f"{name}: {note}", fg="yellow")
    return found.text
