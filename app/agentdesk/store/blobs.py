"""The attachment store: each content once, in a file named by its SHA-256."""

import hashlib
import re
import shutil
import tempfile
import time
import weakref
from collections.abc import Container, Iterable
from functools import cached_property
from pathlib import Path

from agentdesk.domain.errors import StoreError
from agentdesk.domain.files import SessionFile
from agentdesk.store.database import Database, paced_write
from agentdesk.system.files import cannot_write, write_private

HOLD_SECONDS = 24 * 3600
_ID = re.compile("[0-9a-f]{64}")


def content_id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def blobs_folder(database: Path) -> Path:
    return database.with_name(f"{database.stem}-attachments")


def blob_path(folder: Path, blob_id: str) -> Path:
    if not _ID.fullmatch(blob_id):
        raise StoreError(f"{blob_id!r} is not the id of an attachment.")
    return folder / blob_id[:2] / blob_id


def blob_ids(file: SessionFile) -> list[str]:
    """Every blob that the file refers to."""
    return [blob_id for blob_id in (file.id, *file.images) if blob_id]


def limited_to(available: Container[str], file: SessionFile) -> SessionFile:
    """The file without its references to any other blob, or to a place to fetch it from."""
    images = [blob_id for blob_id in file.images if blob_id in available]
    lost = {} if file.id in available else {"id": None, "url": None}
    return file.model_copy(update={"images": images, "path": None, **lost})


class Blobs:
    """The contents of attachments."""

    def __init__(self, database: Database) -> None:
        self._db = database

    @cached_property
    def folder(self) -> Path:
        if path := self._db.path:
            return blobs_folder(path)
        folder = tempfile.mkdtemp(prefix="agentdesk-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def path(self, blob_id: str) -> Path:
        return blob_path(self.folder, blob_id)

    def ids(self) -> list[str]:
        """Those that are on the disk."""
        return sorted(path.name for path in self.folder.glob("*/*") if _ID.fullmatch(path.name))

    def put(self, data: bytes, session_id: str | None = None) -> str:
        """With no session, it is kept for a day, and for as long as a draft has it."""
        blob_id = content_id(data)
        if session_id:
            self.use(session_id, blob_id)
        else:
            self._hold(blob_id)
        if not self.path(blob_id).exists():
            write_private(self.path(blob_id), data)
        return blob_id

    def read(self, blob_id: str) -> bytes:
        try:
            return self.path(blob_id).read_bytes()
        except OSError as error:
            raise StoreError(f"Cannot read {error.filename}: {error.strerror}.") from error

    def use(self, session_id: str, blob_id: str) -> None:
        with self._db.write():
            self._db.change("INSERT OR IGNORE INTO blob_uses VALUES (?, ?)", session_id, blob_id)
            self._db.change("DELETE FROM blob_holds WHERE blob_id = ?", blob_id)

    def use_files(self, session_id: str, files: Iterable[SessionFile]) -> None:
        for file in files:
            for blob_id in blob_ids(file):
                self.use(session_id, blob_id)

    def release(self, session_id: str) -> None:
        """End a session's uses, and remove the blobs that nothing else needs."""
        for row in self._db.rows("SELECT blob_id FROM blob_uses WHERE session_id = ?", session_id):
            with paced_write(self._db):
                statement = "DELETE FROM blob_uses WHERE session_id = ? AND blob_id = ?"
                self._db.change(statement, session_id, row[0])
                self._remove_if_unused(row[0])

    def release_stale_holds(self) -> None:
        """Remove the blobs that were attached long ago, never sent, and are in no draft."""
        stale = "FROM blob_holds WHERE since < ?"
        before = time.time() - HOLD_SECONDS
        for row in self._db.rows(f"SELECT blob_id {stale}", before):
            with paced_write(self._db):
                if self._db.change(f"DELETE {stale} AND blob_id = ?", before, row[0]):
                    self._remove_if_unused(row[0])

    def discard(self, blob_id: str) -> bool:
        """Remove a blob now, unless a session or a draft has it. Says whether it is gone."""
        with self._db.write():
            self._db.change("DELETE FROM blob_holds WHERE blob_id = ?", blob_id)
            self._remove_if_unused(blob_id)
        return not self.path(blob_id).exists()

    def _hold(self, blob_id: str) -> None:
        self._db.change("REPLACE INTO blob_holds VALUES (?, ?)", blob_id, time.time())

    def _remove_if_unused(self, blob_id: str) -> None:
        """Under the write lock: a `put` either comes first and is seen, or writes the file anew."""
        used = (
            "SELECT 1 FROM blob_uses WHERE blob_id = :id"
            " UNION ALL SELECT 1 FROM blob_holds WHERE blob_id = :id"
        )
        with self._db.write() as connection:
            if not _ID.fullmatch(blob_id) or connection.execute(used, {"id": blob_id}).fetchall():
                return
            if self._db.value("SELECT 1 FROM unsent WHERE instr(data, ?)", blob_id):
                self._hold(blob_id)
                return
            self._db.change("DELETE FROM files WHERE blob_id = ?", blob_id)
            try:
                # The blob, what was read from it, and any half-written copy of either.
                for path in self.path(blob_id).parent.glob(f"*{blob_id}*"):
                    path.unlink(missing_ok=True)
            except OSError as error:
                raise cannot_write(self.path(blob_id), error) from error
