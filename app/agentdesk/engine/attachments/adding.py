"""Taking one file in: fetching it, storing it and reading it."""

import mimetypes
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from agentdesk.domain.errors import IngestError
from agentdesk.domain.files import SessionFile
from agentdesk.engine.attachments import limits
from agentdesk.engine.attachments.indexing import Indexer, Progress, quiet
from agentdesk.store.document_index import DocumentIndex
from agentdesk.store.store import Store
from agentdesk.system.threads import in_thread


async def take_in(
    store: Store, indexer: Indexer, file: SessionFile, progress: Progress
) -> SessionFile:
    if file.id:
        return await _described(store, indexer, file, progress)
    if file.path:
        if store.is_own_database(file.path):
            raise IngestError(
                f"{file.path.name} is agentdesk's own database, which is in use.",
                "Attach an export of a session instead.",
            )
        data = await in_thread(content_of, file.path)
        return await take_bytes(store, indexer, data, file.file_name or file.path.name, progress)
    if not file.url:
        raise IngestError(f"{limits.shown(file.file_name) or 'A file'} has no path and no url.")
    async with downloaded(file.url, lambda fraction: progress(fraction / 2)) as (path, name):
        data = await in_thread(content_of, path)
    name = file.file_name or name
    added = await take_bytes(
        store, indexer, data, name, lambda fraction: progress(0.5 + fraction / 2)
    )
    added.url = file.url
    return added


@asynccontextmanager
async def downloaded(
    url: str, progress: Progress = quiet, *, same_origin: bool = False
) -> AsyncIterator[tuple[Path, str]]:
    """A temporary file, and the name that it goes by."""
    from agentdesk.net.download import download

    with tempfile.TemporaryDirectory(prefix="agentdesk-") as folder:
        path = Path(folder, "download")
        fetched = await download(
            url,
            path,
            limit=limits.FILE_BYTES,
            timeout=limits.DOWNLOAD_SECONDS,
            progress=progress,
            same_origin=same_origin,
        )
        yield path, fetched.file_name


async def take_bytes(
    store: Store, indexer: Indexer, data: bytes, name: str, progress: Progress = quiet
) -> SessionFile:
    name = limits.shown(name)
    limits.check_size(name, len(data))
    blob_id = await in_thread(store.blobs.put, data)
    file = SessionFile(id=blob_id, file_name=name, size=len(data))
    try:
        return await _described(store, indexer, file, progress)
    except IngestError:
        if not store.files.stored(blob_id):
            await in_thread(store.blobs.discard, blob_id)
        raise


def content_of(path: Path) -> bytes:
    """An ordinary file, within the limit."""
    limits.size_of(path)
    try:
        return path.expanduser().read_bytes()
    except OSError as error:
        raise limits.cannot_read(path, error) from error


async def _described(
    store: Store, indexer: Indexer, file: SessionFile, progress: Progress
) -> SessionFile:
    return await in_thread(_record, store, file, await indexer.index_of(file, progress))


def _record(store: Store, file: SessionFile, index: DocumentIndex) -> SessionFile:
    """The file as it is before any message has carried it."""
    tokens, notes, incomplete = index.facts()
    described = SessionFile(
        id=file.id,
        url=file.url,
        file_name=file.file_name,
        media_type=mimetypes.guess_type(file.file_name)[0] or file.media_type,
        size=file.size,
        tokens=tokens,
        notes=notes,
        incomplete=incomplete,
        images=[store.blobs.put(picture) for picture in index.pictures()],
    )
    store.files.record(described)
    return described
