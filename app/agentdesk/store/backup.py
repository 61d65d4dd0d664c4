"""A backup: one ZIP archive of the database, the attachments and the user's files."""

import sqlite3
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from agentdesk.domain.errors import StoreError
from agentdesk.domain.folders import Folders
from agentdesk.store.blobs import Blobs
from agentdesk.store.database import BUSY_SECONDS, DAMAGE_CODES, Database
from agentdesk.store.schema import copy_database
from agentdesk.system.files import replacing

MARK = b"agentdesk backup"
"""The archive's comment."""
DATABASE, ATTACHMENTS = "agentdesk.db", "attachments"
ENTRY_LIMIT = 1_000_000
_SETTINGS = {
    "config": ("config.toml", "mcp.json", "agents", "tools", "themes", "plugins"),
    "data": ("theme", "disabled-plugins"),
}


def settings_in(folders: Folders) -> dict[str, Path]:
    """The files and folders that are saved as they stand, by their names in the archive."""
    return {
        f"{folder}/{name}": getattr(folders, folder) / name
        for folder, names in _SETTINGS.items()
        for name in names
    }


def back_up(folders: Folders, target: Path) -> None:
    """The target appears whole or not at all. Only an earlier backup is ever replaced."""
    if target.exists() and not _is_backup(target):
        raise StoreError(f"{target} exists, and is not a backup.", "Name a different file.")
    database = Database(folders.database)
    try:
        with scratch_folder(target.parent) as scratch, replacing(target) as file:
            snapshot = scratch / DATABASE
            with closing(sqlite3.connect(folders.database, timeout=BUSY_SECONDS)) as connection:
                copy_database(connection, snapshot)
            with closing(sqlite3.connect(snapshot)) as copy:
                if fault := damage_in(copy):
                    raise StoreError(
                        f"{folders.database} is damaged ({fault}), so no backup was written.",
                        "Bring back an earlier one with `agentdesk restore`.",
                    )
            with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
                archive.comment = MARK
                archive.write(snapshot, DATABASE, zipfile.ZIP_DEFLATED, 1)
                # Listed after the snapshot, so every blob that it names has been written.
                for name, path in _files(folders, Blobs(database)):
                    with suppress(FileNotFoundError):
                        archive.write(path, name)
                if len(archive.filelist) > ENTRY_LIMIT:
                    raise StoreError(f"A backup holds at most {ENTRY_LIMIT:,} files.")
    except (OSError, sqlite3.DatabaseError) as error:
        raise StoreError(
            f"Cannot write the backup {target}: {error}.",
            "Check the folder, its permissions and its free space.",
        ) from error


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Private, and on the disk where its files are wanted."""
    with tempfile.TemporaryDirectory(".tmp", ".agentdesk-", parent, True) as folder:
        yield Path(folder)


def damage_in(connection: sqlite3.Connection) -> str | None:
    """The first thing that is wrong with the file, if anything is."""
    try:
        (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF not in DAMAGE_CODES:
            raise
        return str(error)
    return None if verdict == "ok" else str(verdict).splitlines()[-1]


def _is_backup(path: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile):
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                return archive.comment == MARK
    return False


def _files(folders: Folders, blobs: Blobs) -> Iterator[tuple[str, Path]]:
    for blob_id in blobs.ids():
        yield f"{ATTACHMENTS}/{blob_id}", blobs.path(blob_id)
    for name, top in settings_in(folders).items():
        for path in [top, *sorted(top.rglob("*"))]:
            if path.is_file() and "__pycache__" not in path.parts:
                yield "/".join([name, *path.relative_to(top).parts]), path
