"""Indexes a stored file once, off the event loop. Run as a module, it is the worker process."""

import asyncio
import hashlib
import json
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from agentdesk.domain.errors import AgentdeskError, IngestError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.folders import Folders
from agentdesk.domain.ingest import Document, Ingester, IngestSource
from agentdesk.domain.plugins import PluginContext
from agentdesk.domain.text import well_formed
from agentdesk.engine.attachments.chunking import split
from agentdesk.engine.attachments.limits import MESSAGE_PICTURES
from agentdesk.engine.context.estimate import estimate
from agentdesk.plugin_host.discovery import InstalledPlugins
from agentdesk.plugin_host.loading import PluginHost
from agentdesk.store.config import read_config
from agentdesk.store.document_index import VERSION, DocumentIndex, Passage
from agentdesk.store.plugin_switches import PluginSwitches
from agentdesk.store.store import Store
from agentdesk.system.threads import in_thread

Progress = Callable[[float], None]
WORKER_BYTES = 8 * 2**20
"""Indexing holds the interpreter's lock for long on a larger file, so it gets a process."""
_ZIP_RATIO = 8
_BATCH = 500
_READING_SHARE = 0.8


class _CancelledError(Exception):
    pass


def quiet(*_: object) -> None:
    """For when nobody follows the progress."""


class Indexer:
    """Reads stored files with the plugins' ingesters, and keeps an index of each."""

    def __init__(self, store: Store, plugins: PluginHost) -> None:
        self._store = store
        self._plugins = plugins

    async def index_of(self, file: SessionFile, progress: Progress = quiet) -> DocumentIndex:
        """The index of a stored file, made now if there is none. `progress` runs on the loop."""
        blob = self._store.blobs.path(str(file.id))
        ingester, index, size = await in_thread(self._locate, blob, file.file_name)
        if size is not None:
            source = IngestSource(blob, file.file_name, progress)
            if size > WORKER_BYTES:
                await self._in_worker(source, index)
            else:
                await _in_thread(ingester, source, index)
        return index

    def _locate(self, blob: Path, name: str) -> tuple[Ingester, DocumentIndex, int | None]:
        """The ingester, the index, and about how many bytes are still to parse, if any."""
        ingester = self._plugins.ingester(name)
        kind = f"{VERSION} {ingester.name} {Path(name).suffix.lower()}"
        index = DocumentIndex(
            blob.with_suffix(f".{hashlib.sha256(kind.encode()).hexdigest()[:12]}")
        )
        if index.path.exists():
            return ingester, index, None
        try:
            with blob.open("rb") as file:
                ratio = _ZIP_RATIO if file.read(2) == b"PK" else 1
            return ingester, index, blob.stat().st_size * ratio
        except OSError:
            raise IngestError(f"{name} is no longer stored.", "Attach it again.") from None

    async def _in_worker(self, source: IngestSource, index: DocumentIndex) -> None:
        folders = self._plugins.context.folders
        paths = (folders.config, folders.data, source.path, index.path)
        order = [*map(str, paths), source.file_name, self._plugins.installed.built_in_only]
        pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
        worker = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", __name__, stdin=pipe, stdout=pipe, stderr=nowhere
        )
        assert worker.stdin
        assert worker.stdout
        try:
            worker.stdin.write(json.dumps(order).encode() + b"\n")
            async for line in worker.stdout:
                if isinstance(news := json.loads(line), list):
                    raise IngestError(*news)
                source.progress(news)
        finally:
            worker.stdin.close()
            await asyncio.shield(worker.wait())
        if not index.path.exists():
            raise IngestError(
                f"Reading {source.file_name} ended in a crash.", "It may be damaged, or too large."
            )


def _read(ingester: Ingester, source: IngestSource, index: DocumentIndex) -> None:
    reported = latest = 0.0

    def report(fraction: float) -> None:
        """A reader that repeats itself is asking whether it has been cancelled."""
        nonlocal reported, latest
        if fraction >= reported + 0.01 or fraction == latest:
            reported = fraction
            source.progress(fraction)
        latest = fraction

    name = source.file_name
    try:
        given = IngestSource(source.path, name, lambda done: report(done * _READING_SHARE))
        if not isinstance(document := ingester.read(given), Document):
            raise TypeError(f"it returned {type(document).__name__}, not a Document")
    except (AgentdeskError, _CancelledError):
        raise
    except Exception as error:
        logging.getLogger("agentdesk").info("An ingester failed.", exc_info=error)
        raise IngestError(f"The {ingester.name} ingester failed on {name}: {error!r}.") from error

    def batches() -> Iterator[list[Passage]]:
        passages, done = split(document), 0
        total = sum(len(section.text) for section in document.sections)
        while batch := list(islice(passages, _BATCH)):
            yield batch
            done += sum(len(each.text) for each in batch)
            report(_READING_SHARE + (1 - _READING_SHARE) * done / total)

    pictures = [image.data for section in document.sections for image in section.images]
    notes = [well_formed(note) for note in document.notes]
    if len(pictures) > MESSAGE_PICTURES:
        notes.append(f"Only the first {MESSAGE_PICTURES} of its {len(pictures)} pictures are kept.")
    tokens = max(1, estimate(text)) if (text := document.text) else 0
    incomplete = document.incomplete or len(pictures) > MESSAGE_PICTURES
    index.write(batches(), pictures[:MESSAGE_PICTURES], tokens, notes, incomplete)


async def _in_thread(ingester: Ingester, source: IngestSource, index: DocumentIndex) -> None:
    loop, ended = asyncio.get_running_loop(), threading.Event()

    def show(fraction: float) -> None:
        if not ended.is_set():
            source.progress(fraction)

    def report(fraction: float) -> None:
        if ended.is_set():
            raise _CancelledError
        loop.call_soon_threadsafe(show, fraction)

    try:
        given = IngestSource(source.path, source.file_name, report)
        await in_thread(_read, ingester, given, index)
    finally:
        ended.set()


def _work() -> None:
    """It ends as soon as its input does, which is when the user cancels or the parent dies."""

    news = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    config, data, blob, target, name, built_in_only = json.loads(sys.stdin.readline())

    def tell(value: object) -> None:
        with suppress(OSError):
            print(json.dumps(value), file=news, flush=True)

    def watch() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    folders = Folders(Path(config), Path(data))
    installed = InstalledPlugins(
        folders.plugins, PluginSwitches(folders).off, built_in_only=built_in_only
    )
    try:
        plugins = PluginHost(PluginContext(folders, read_config(folders).plugins), installed)
        source = IngestSource(Path(blob), name, tell)
        _read(plugins.ingester(name), source, DocumentIndex(Path(target)))
    except AgentdeskError as error:
        tell([error.message[:5000], error.hint])


if __name__ == "__main__":
    _work()
