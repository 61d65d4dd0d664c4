"""A conversation on its way into the store, whatever it was read from."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import IngestError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.ingest import IngestSource
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.text import one_line
from agentdesk.store.blobs import blob_ids, content_id
from agentdesk.store.store import Store
from agentdesk.system.workers import in_worker

TITLE_LIMIT = 200


@dataclass(slots=True)
class Conversation:
    """A session's messages, on their way into or out of the store.

    Its ids are labels that only link its own parts. The store gives everything new ones.
    """

    origin: str | None = None
    """Names it among all imports, so that a second import finds the first."""
    title: str = ""
    pinned: bool = False
    archived: bool = False
    created_at: float = 0
    updated_at: float = 0
    messages: list[SessionMessage] = field(default_factory=list)
    """A parent comes before its children."""
    head: int | None = None
    """The end of the current branch."""
    results: dict[str, str] = field(default_factory=dict)
    """Each call's whole result, where that is known apart from its tool message."""
    questions: list[ToolCall] = field(default_factory=list)
    blobs: dict[str, Callable[[], bytes]] = field(default_factory=dict)
    """What reads each attachment, by the hash that we took of its content."""
    excerpt: bool = False
    """It may begin in the middle of the conversation."""
    notes: set[str] = field(default_factory=set)
    """What could not be carried over."""

    def add(self, message: SessionMessage, parent_id: int | None) -> int:
        message.id, message.parent_id = len(self.messages), parent_id
        self.messages.append(message)
        return message.id

    def append(self, message: SessionMessage) -> None:
        self.head = self.add(message, self.head)

    def attach(self, name: str, read: Callable[[], bytes]) -> SessionFile:
        """Images are told by their content, since exports drop the extensions."""
        data = read()
        file = SessionFile(file_name=name, id=content_id(data), size=len(data))
        self.blobs[str(file.id)] = read
        if picture := _picture(data):
            file.media_type, shown = picture
            file.images = [content_id(shown)]
            self.blobs.setdefault(file.images[0], lambda: shown)
        else:
            file.notes = ["It came with an import, and its content was not read."]
        return file

    def missing(self, name: str) -> SessionFile:
        """Stands for an attachment that the export names and does not hold."""
        self.notes.add("Some attachments are not in the export, so only their names were kept.")
        note = "Its content was not in the export."
        return SessionFile(file_name=name, notes=[note], text=f"[{note}]")

    def calls(self) -> Iterator[ToolCall]:
        for message in self.messages:
            yield from message.requested_actions
        yield from self.questions


def stored_conversation(store: Store, messages: Sequence[SessionMessage]) -> Conversation:
    """Messages of the store with all that belongs to them. The last one is the head."""
    found = Conversation(messages=list(messages), head=messages[-1].id if messages else None)
    found.questions = [each for call in found.calls() for each in store.calls.questions(call)]
    results = ((call.id, store.calls.result(call.id)) for call in found.calls())
    found.results = dict(results)
    owners: list[SessionMessage | ToolCall] = [*messages, *found.calls()]
    paths = (store.blobs.path(i) for each in owners for file in each.files for i in blob_ids(file))
    found.blobs = {path.name: path.read_bytes for path in paths if path.is_file()}
    return found


def exported_title(store: Store, session_id: str, hide: Callable[[str], str]) -> str:
    """A title that is the start of a message may end inside a key, so it is cut anew."""
    title = store.sessions.get(session_id).title
    start = title.removesuffix("…")
    for message in store.messages.page(session_id, 0, 2):
        before, after = (one_line(text, TITLE_LIMIT) for text in (message.text, hide(message.text)))
        if before.startswith(start) and not after.startswith(start):
            return one_line(after, len(title))
    return hide(title)


def _picture(data: bytes) -> tuple[str, bytes] | None:
    """Its media type, and the image as PNG or JPEG, which every model that sees can take."""
    from PIL import Image

    try:
        with Image.open(BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"]) as picture:
            media_type = str(picture.get_format_mimetype())
            if picture.format not in ("GIF", "WEBP"):
                return media_type, data
        with TemporaryDirectory() as folder:
            (path := Path(folder, "picture")).write_bytes(data)
            return media_type, in_worker(_as_jpeg, IngestSource(path, path.name))
    except (OSError, ValueError, IngestError, Image.DecompressionBombError):
        return None


def _as_jpeg(source: IngestSource) -> bytes:
    from PIL import Image

    with Image.open(source.path, formats=["GIF", "WEBP"]) as picture:
        picture.convert("RGB").save(converted := BytesIO(), "JPEG", quality=90)
    return converted.getvalue()


def moment(value: Any) -> float:
    """A file's Unix time, or 0 if it is not one. None lies in the future."""
    return min(value, time.time()) if isinstance(value, int | float) and value > 0 else 0
