"""Takes a backup apart in a scratch folder, checks all of it, and makes it fit to be used."""

import hashlib
import shutil
import sqlite3
import zipfile
import zlib
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from agentdesk.domain.calls import CallState, new_id
from agentdesk.domain.errors import StoreError
from agentdesk.domain.folders import Folders
from agentdesk.store.backup import ATTACHMENTS, DATABASE, ENTRY_LIMIT, MARK, damage_in, settings_in
from agentdesk.store.calls import MAY_HAVE_RUN
from agentdesk.store.schema import format_of
from agentdesk.store.store import RESTORED, Store
from agentdesk.system.files import replacing

_WHY = "It comes from a backup, and may have run since."
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
"""What `zipfile` raises for an archive that is broken, encrypted or oddly compressed."""


@dataclass
class Unpacked:
    """Each path is in the scratch folder."""

    database: Path
    blobs: dict[str, Path] = field(default_factory=dict)
    settings: dict[Path, Path] = field(default_factory=dict)
    """By where each belongs."""


def unpack(source: Path, folders: Folders, scratch: Path) -> Unpacked:
    try:
        with zipfile.ZipFile(source) as archive:
            unpacked = _extract(archive, folders, scratch)
        with closing(sqlite3.connect(unpacked.database)) as connection:
            if fault := damage_in(connection):
                raise ValueError(f"its database is damaged ({fault})")
            if not format_of(connection, source):
                raise ValueError("it holds no database")
        _quieten(Store(unpacked.database))
    except (*_UNREADABLE, sqlite3.DatabaseError) as error:
        raise StoreError(
            f"{source} cannot be restored: {error}.", "Nothing was changed."
        ) from error
    return unpacked


def _extract(archive: zipfile.ZipFile, folders: Folders, scratch: Path) -> Unpacked:
    """No name from the archive becomes a path in the scratch folder."""
    entries, unpacked = archive.infolist(), Unpacked(scratch / DATABASE)
    if archive.comment != MARK:
        raise ValueError("`agentdesk backup` did not write it")
    if len(entries) > ENTRY_LIMIT:
        raise ValueError(f"it holds more than {ENTRY_LIMIT:,} files")
    if (size := sum(entry.file_size for entry in entries)) > shutil.disk_usage(scratch).free:
        raise ValueError(f"its {size:,} bytes do not fit on the disk of {folders.data}")
    places = settings_in(folders)
    for number, entry in enumerate(entries):
        folder, _, blob_id = entry.filename.partition("/")
        path = unpacked.database if entry.filename == DATABASE else scratch / str(number)
        with archive.open(entry) as packed, replacing(path) as file:
            shutil.copyfileobj(packed, file)
        if folder == ATTACHMENTS:
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != blob_id:
                    raise ValueError(f"the attachment {blob_id!r} is damaged")
            unpacked.blobs[blob_id] = path
        elif entry.filename != DATABASE:
            unpacked.settings[_place(entry.filename, places)] = path
    return unpacked


def _place(name: str, places: dict[str, Path]) -> Path:
    parts = name.split("/")
    top = places.get("/".join(parts[:2]))
    # Windows has the most ways for a name to be more than a name.
    if not top or any(part in ("", "..") or PureWindowsPath(part).name != part for part in parts):
        raise ValueError(f"{name!r} does not belong in a backup")
    return top.joinpath(*parts[2:])


def _quieten(store: Store) -> None:
    """Leave nothing that goes on by itself, since any of it may have happened after the backup."""
    database = store.database
    with database.write() as connection:
        for table in ("sessions", "plan_runs"):
            database.change(f"UPDATE {table} SET holder = NULL WHERE holder IS NOT NULL")
        for (call_id,) in database.rows("SELECT id FROM calls WHERE NOT settled"):
            store.calls.move(
                call_id,
                MAY_HAVE_RUN,
                CallState.INTERRUPTED,
                why_asked=_WHY,
                revision=store.calls.get(call_id).revision + 1,
            )
        for (session_id,) in database.rows("SELECT DISTINCT session_id FROM unsent WHERE queued"):
            store.drafts.take_queue(session_id)
        store.remember(RESTORED, new_id())
    connection.close()
