"""Imports a file: tells its format, and files each conversation once."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from agentdesk.domain.errors import DefinitionError, IngestError, NotFoundError
from agentdesk.domain.progress import Progress, Report
from agentdesk.engine.desk import Desk, workspace_at
from agentdesk.service.transfer.bundle import Bundle, Member
from agentdesk.service.transfer.chatgpt import read_chatgpt
from agentdesk.service.transfer.conversation import Conversation
from agentdesk.service.transfer.json_stream import read_records, text_in
from agentdesk.service.transfer.llm_logs import read_llm
from agentdesk.service.transfer.native import FORMAT, read_native
from agentdesk.service.transfer.openai_chat import read_openai
from agentdesk.service.transfer.writer import SessionWriter
from agentdesk.store.lifecycle import Lifecycle
from agentdesk.store.store import Store

MEMORY_LIMIT = 1_000_000_000
"""Bytes of JSON that are held at once: one conversation, or all of llm's rows."""
MESSAGE_LIMIT = 500_000
_FORMATS = (
    "agentdesk reads its own export, a JSON array of OpenAI chat messages, ChatGPT's export "
    "and `llm logs -n 0 --json`."
)


@dataclass(frozen=True, slots=True)
class Imported:
    session_id: str
    notes: frozenset[str]
    """What could not be carried over."""


def import_sessions(
    desk: Desk, path: Path, report: Report = lambda progress: None
) -> Iterator[Imported]:
    """Yields each session once it is stored. After an error, those stay. Run it in a thread."""
    workspace, count = workspace_at(None), 0
    try:
        if desk.store.is_own_database(path):
            raise DefinitionError("it is agentdesk's own database, which is in use.", _FORMATS)
        with ExitStack() as stack:
            for conversation in _Reading(Bundle(path, stack), report).conversations():
                if len(conversation.messages) > MESSAGE_LIMIT:
                    raise DefinitionError(f"a conversation has over {MESSAGE_LIMIT:,} messages.")
                if conversation.messages or str(conversation.origin).startswith("agentdesk:"):
                    session_id = _file(desk.store, conversation, workspace)
                    count += 1
                    while conversation.messages:  # Freeing all at once would stop other threads.
                        conversation.messages.pop()
                    yield Imported(session_id, frozenset(conversation.notes))
        if not count:
            raise DefinitionError("it holds no messages.", _FORMATS)
    except DefinitionError as error:
        raise IngestError(f"Cannot import {path}: {error.message}", error.hint) from error
    except OSError as error:
        raise IngestError(f"Cannot import {path}: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        why = f"the zip file is damaged or cut short ({error})"
        raise IngestError(f"Cannot import {path}: {why}.", "Download it again.") from error


def _file(store: Store, conversation: Conversation, workspace: Path) -> str:
    origin = str(conversation.origin)
    if session_id := Lifecycle(store).imported_from(origin):
        SessionWriter(store, conversation).extend(session_id)
        return session_id
    # A session of the user's own is recognised, but a file that names it never writes to it.
    with suppress(NotFoundError):
        own = store.sessions.get(origin.removeprefix("agentdesk:")).session_id
        if not SessionWriter(store, conversation).lacking(own):
            return own
    return SessionWriter(store, conversation).create(workspace)


class _Reading:
    def __init__(self, bundle: Bundle, report: Report) -> None:
        self._bundle = bundle
        self._report = report
        self._total = sum(document.size for document in bundle.documents)
        self._done = 0
        self._held = 0

    def conversations(self) -> Iterator[Conversation]:
        for document in self._bundle.documents:
            with document.open() as file:
                yield from self._document(document, read_records(file, self._advance))

    def _document(self, document: Member, records: Iterator[Any]) -> Iterator[Conversation]:
        for record in records:
            keys = record.keys() if isinstance(record, dict) else set()
            if "mapping" in keys:
                yield read_chatgpt(record, self._bundle)
            elif text_in(record, "format") == FORMAT:
                yield read_native(record)
            elif "messages" in keys and isinstance(record["messages"], list):
                yield read_openai(record["messages"], text_in(record, "title"))
            elif "role" in keys:
                _check_held(document.size)
                yield read_openai(list(chain([record], records)))
            elif {"prompt", "response"} <= keys:
                _check_held(document.size)
                yield from read_llm(list(chain([record], records)))
            else:
                raise DefinitionError("it holds something that is not a conversation.", _FORMATS)
            self._held = 0

    def _advance(self, size: int) -> None:
        self._done += size
        self._held += size
        _check_held(self._held)
        self._report(Progress("Importing", self._done, max(self._total, self._done)))


def _check_held(size: int) -> None:
    if size > MEMORY_LIMIT:
        raise DefinitionError(
            f"one conversation or log in it is over {MEMORY_LIMIT // 10**9} GB.", "Split it."
        )
