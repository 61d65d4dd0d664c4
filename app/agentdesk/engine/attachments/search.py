"""Searching and paging through a session's files, for the model's tools."""

from agentdesk.domain.errors import ToolError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.text import one_line
from agentdesk.engine.attachments.budget import quoted
from agentdesk.engine.attachments.indexing import Indexer
from agentdesk.engine.attachments.ranking import best_passages
from agentdesk.store.document_index import DocumentIndex
from agentdesk.store.store import Store
from agentdesk.system.threads import in_thread

_HITS = 4
_PAGE = 8
"""Passages in one result. A small window gets fewer, since a longer result would be cut."""


class AttachmentBrowser:
    """Searches and pages through the files of one session."""

    def __init__(self, store: Store, indexer: Indexer, session_id: str) -> None:
        self._store = store
        self._indexer = indexer
        self._session_id = session_id

    async def search(self, query: str, file_name: str) -> str:
        files = self._named(file_name)
        indexes = [await self._indexer.index_of(file) for file in files]
        found = await in_thread(best_passages, query, indexes, min(_HITS, self._room()))
        hits = [quoted(f"{files[n].file_name}, part {each.number}", [each]) for n, each in found]
        return "\n\n".join(hits) or f"Nothing matches in {_names(files)}. Try other words."

    async def read(self, file_name: str, start: str) -> str:
        """`start` is a part's number, or a label such as `page 12`."""
        files = self._named(file_name)
        if not file_name and len(files) > 1:
            raise ToolError("Say which file to read.", f"The attached files are: {_names(files)}.")
        index = await self._indexer.index_of(files[-1])
        return await in_thread(_page, files[-1].file_name, index, start, self._room())

    def _room(self) -> int:
        tree = self._store.messages
        recent = tree.page(self._session_id, max(0, tree.length(self._session_id) - 20))
        sizes = [
            each.usage.context_size for each in recent if each.usage and each.usage.context_size
        ]
        return max(1, min(_PAGE, sizes[-1] // 1000)) if sizes else _PAGE

    def _named(self, name: str) -> list[SessionFile]:
        held = self._store.files.of_branch(self._session_id)
        files = list({(file.id, file.file_name): file for file in held if file.tokens}.values())
        exact = [file for file in files if file.file_name == name]
        if not (fitting := exact or [f for f in files if name.lower() in f.file_name.lower()]):
            raise ToolError(
                f"No attached file is named {one_line(name)!r}.",
                f"The attached files are: {_names(files) or 'none'}.",
            )
        return fitting


def _page(name: str, index: DocumentIndex, start: str, count: int) -> str:
    total, wanted = index.length(), start.strip().lower().removeprefix("part ") or "1"
    if wanted.isdecimal() and len(wanted) < 10:
        first = max(1, int(wanted))
    else:
        labelled = (each.number for each in index.passages() if each.label.lower() == wanted)
        first = next(labelled, total + 1)
    if not (passages := list(index.passages(first, count))):
        raise ToolError(f"{name} has no text at {one_line(wanted)!r}. It has {total} parts.")
    last = passages[-1].number
    more = f'For more, use start="{last + 1}".' if last < total else "That is the end."
    return f"{quoted(name, passages)}\n[Parts {first}-{last} of {total}. {more}]"


def _names(files: list[SessionFile]) -> str:
    return one_line(", ".join(file.file_name for file in files), 1000)
