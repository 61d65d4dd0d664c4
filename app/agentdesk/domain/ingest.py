"""The ingester protocol: how a file becomes something that a model can read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from agentdesk.domain.errors import IngestError

if TYPE_CHECKING:  # It would load pydantic, which a worker does without.
    from agentdesk.domain.messages import MessagePart


@dataclass(frozen=True, slots=True)
class IngestSource:
    """A file for an ingester to read."""

    path: Path
    """Where the bytes are. Its name means nothing: use `file_name`."""
    file_name: str
    progress: Callable[[float], None] = lambda fraction: None
    """Takes a number from 0 to 1. It raises if the user has cancelled; let that pass."""


@dataclass(frozen=True, slots=True)
class Section:
    """One part of a document, such as a page or a sheet."""

    text: str
    label: str = ""
    """Where it is in the file, such as `page 3`, `slide 2` or `sheet Costs`."""
    images: tuple["MessagePart", ...] = ()
    """PNG or JPEG images for a model that sees."""


@dataclass(frozen=True, slots=True)
class Document:
    """What an ingester made of a file: its sections, and notes on what it left out."""

    sections: list[Section]
    notes: list[str] = field(default_factory=list)
    """What could not be read. Both the user and the model are told."""
    incomplete: bool = False
    """Pages or the main content are missing, and not just illustrations. `notes` say which."""

    @property
    def text(self) -> str:
        """The sections, each under its label."""
        return "\n\n".join(
            f"[{section.label}]\n{section.text}" if section.label else section.text
            for section in self.sections
            if section.text
        )


@dataclass(frozen=True, slots=True)
class Ingester:
    """An ingester's cheap descriptor. `read` is the place to import its libraries."""

    name: str
    suffixes: tuple[str, ...]
    """In lower case, with the dot. `*` takes the files that no other ingester names."""
    read: Callable[[IngestSource], Document]
    """Runs in a thread, and raises `IngestError` for a file that it cannot read."""


def too_large(source: IngestSource, excess: str) -> IngestError:
    """The refusal of a file that is past a limit."""
    return IngestError(f"{source.file_name} is too large: {excess}.", "Attach a smaller part.")
