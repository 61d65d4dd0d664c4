"""A desk's attachments, as the app, the command line and the run loop use them."""

import mimetypes
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from agentdesk.domain.errors import AgentdeskError, DefinitionError, IngestError, NotFoundError
from agentdesk.domain.events import WarningEvent
from agentdesk.domain.files import SessionFile
from agentdesk.domain.messages import MessageRole, SessionMessage, is_prompt
from agentdesk.engine.attachments import sources
from agentdesk.engine.attachments.adding import take_bytes, take_in
from agentdesk.engine.attachments.budget import CountTokens, Portion, share_budget
from agentdesk.engine.attachments.chunking import whole_text
from agentdesk.engine.attachments.indexing import Indexer, Progress, quiet
from agentdesk.engine.attachments.limits import check_limits
from agentdesk.engine.attachments.recall import Earlier, for_passages, recalled, wanted_again
from agentdesk.engine.attachments.search import AttachmentBrowser
from agentdesk.engine.context.estimate import PICTURE_TOKENS, estimate
from agentdesk.engine.security.permissions import Permissions, ProtectedPaths
from agentdesk.plugin_host.loading import PluginHost
from agentdesk.store.blobs import blob_ids
from agentdesk.store.files import StoredFile
from agentdesk.store.store import Store
from agentdesk.system.threads import in_thread

TOOLS = ("search_attachments", "read_attachment")
_RESULT_PASSAGES = 12
Emit = Callable[[WarningEvent], None]


class Attachments:
    """Stores and reads attached files, and chooses what a model gets of them.

    Nothing here holds up the event loop, and cancelling a call stops its work.
    """

    def __init__(
        self, store: Store, plugins: PluginHost, protected: Callable[[], ProtectedPaths]
    ) -> None:
        self._store = store
        self._plugins = plugins
        self._protected = protected
        self._indexer = Indexer(store, plugins)

    def browse(self, session_id: str) -> AttachmentBrowser:
        """A session's files, for the tools that search and read them."""
        return AttachmentBrowser(self._store, self._indexer, session_id)

    async def expand(self, source: str, workspace: Path) -> sources.Expansion:
        """The files that a path, folder, glob or URL names, or `IngestError`."""
        permissions = Permissions((), (), workspace, self._protected())

        def has_reader(name: str) -> bool:
            return "*" not in self._plugins.ingester(name).suffixes

        return await in_thread(sources.expand, source, workspace, permissions, has_reader)

    async def add(self, file: SessionFile, progress: Progress = quiet) -> SessionFile:
        """Store and read a file given by `path`, `url` or `id`, or raise `IngestError`.

        `progress` is called on the event loop, with a number from 0 to 1.
        """
        if file.text and not (file.id or file.path or file.url):
            return file  # It is only its text, as when an import lacked the content.
        return await take_in(self._store, self._indexer, file, progress)

    async def add_bytes(self, data: bytes, name: str) -> SessionFile:
        """Store and read a file that is held in memory."""
        return await take_bytes(self._store, self._indexer, data, name)

    async def add_all(
        self, files: Sequence[SessionFile], progress: Callable[[SessionFile, float], None] = quiet
    ) -> list[SessionFile]:
        """The files of one message, each once, within the limits for a message."""
        check_limits(files)
        added = [await self.add(file, partial(progress, file)) for file in files]
        check_limits(added)
        return list({(file.id or file.text, file.file_name): file for file in added}.values())

    async def preview(self, file: SessionFile, limit: int | None = None) -> str:
        """What a model was given, or else would be given if it fitted, to `limit` passages."""
        text, notes = file.text, list(file.notes)
        if file.id and file.delivery == "pending":
            index = await self._indexer.index_of(file)
            text = await in_thread(whole_text, index.passages(1, limit or -1))
            if limit and index.length() > limit:
                text += "\n[The preview ends here. The file goes on.]"
        if file.images:
            notes.append(f"Pictures for a model that sees: {len(file.images)}.")
        return "\n".join(filter(None, [*(f"[{note}]" for note in notes), text]))

    def stored(self) -> list[StoredFile]:
        """Newest first."""
        return self._store.files.stored()

    def remove(self, file_id: str) -> None:
        """Delete a stored file that no session and no draft uses."""
        store = self._store
        if not (found := store.files.stored(file_id)):
            raise NotFoundError("That file is not stored.")
        file = found[0].file
        if found[0].sessions or not store.blobs.discard(file_id):
            raise DefinitionError(
                f"{file.file_name} is used by a session or a draft.", "Delete that first."
            )
        for blob_id in blob_ids(file):
            store.blobs.discard(blob_id)

    async def prepare(self, message: SessionMessage) -> SessionMessage:
        """The message with its files and parts stored, so that it can be."""
        own = [file for file in message.files if not file.recalled]
        files = await self.add_all(own)
        for number, part in enumerate(message.parts, 1):
            name = f"part-{number}{mimetypes.guess_extension(part.content_type) or ''}"
            files.append(await self.add_bytes(part.data, name))
        check_limits(files)
        if message.role != MessageRole.USER:
            files = [await self.as_result(file) for file in files]
        return message.model_copy(update={"files": files, "parts": []})

    async def as_result(self, file: SessionFile) -> SessionFile:
        """An added file with its text, or the beginning of it, for a message with no question."""
        if not file.id:
            return file
        index = await self._indexer.index_of(file)
        text = whole_text(index.passages(1, _RESULT_PASSAGES))
        if index.length() <= _RESULT_PASSAGES:
            file = file.model_copy(update={"text": text})
            file.delivery = file.uncut_delivery(sees=True)
            return file
        text = f"[This is only the beginning of the file.]\n{text}"
        return file.model_copy(update={"delivery": "beginning", "text": text})

    async def from_answer(self, files: Sequence[SessionFile]) -> list[SessionFile]:
        """The files of someone's answer to a call, stored and with their text."""
        return [await self.as_result(file) for file in await self.add_all(files)]

    async def from_tool(self, files: Sequence[SessionFile]) -> list[SessionFile]:
        """The call has had its effect, so a file that cannot be read only gets a note."""
        results = []
        for file in files:
            try:
                ready = file.text or file.images
                results.append(file if ready else await self.as_result(await self.add(file)))
            except AgentdeskError as error:
                results.append(file.model_copy(update={"notes": [*file.notes, error.message]}))
        return results

    async def with_excerpts(
        self,
        session_id: str,
        emit: Emit,
        message: SessionMessage,
        budget: int,
        count_tokens: CountTokens,
        sees: bool = True,
    ) -> SessionMessage:
        """The message with what goes along of its files and of earlier ones. Nothing is stored.

        `budget` is the number of tokens that they may take. If a summary takes earlier files away
        before the message is answered, a second call adds those that the message is about.
        """
        if not is_prompt(message):
            return message
        files = [file.model_copy() for file in message.files]
        earlier = (
            Earlier.of(self._store, session_id).besides(files)
            if message.text.strip()
            else Earlier()
        )
        if any(file.delivery != "pending" for file in files):
            budget -= sum(estimate(f.text) + len(f.images) * PICTURE_TOKENS for f in files)
            own, earlier = [], Earlier(gone=earlier.gone)
        else:
            own = await self._portions(emit, files)
        cut = await self._portions(emit, [recalled(file) for file in earlier.cut])
        gone = await self._portions(emit, [recalled(file) for file in earlier.gone])
        again = await wanted_again(gone, message, budget) if gone else []
        if not (portions := [*own, *again, *map(for_passages, cut)]):
            return message
        await share_budget(portions, message.text, budget, count_tokens, sees=sees)
        added = [each.file for each in portions[len(own) :]]
        files += [file for file in added if file.text or file.is_uncut]
        if files == message.files:
            return message
        return message.model_copy(update={"files": files})

    def tools_for(self, session_id: str, unstored: Sequence[SessionFile] = ()) -> list[str]:
        """The plugin tools that reach what did not go in whole, or has been summarised away."""
        earlier = Earlier.of(self._store, session_id)
        is_cut = any(file.is_cut for file in unstored) or earlier.cut
        return list(TOOLS) if is_cut or any(file.tokens for file in earlier.gone) else []

    async def _portions(self, emit: Emit, files: Sequence[SessionFile]) -> list[Portion]:
        """A file that has been lost must not stop the session for good."""
        portions = []
        for file in files:
            try:
                if file.id:
                    portions.append(Portion(file, await self._indexer.index_of(file)))
            except (IngestError, NotFoundError) as error:
                file.id, file.notes = None, [*file.notes, error.message]
                emit(WarningEvent(f"Going on without {file.file_name}. {error}"))
        return portions
