"""Puts a backup in the place of the store, under any process that has it open."""

import filecmp
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from agentdesk.domain.calls import new_id
from agentdesk.domain.errors import DamagedStoreError, SessionBusyError, StoreError
from agentdesk.domain.folders import Folders
from agentdesk.store.backup import back_up, damage_in, scratch_folder
from agentdesk.store.blobs import blob_path, blobs_folder
from agentdesk.store.database import BUSY_SECONDS, Database
from agentdesk.store.liveness import Liveness
from agentdesk.store.schema import locks_folder
from agentdesk.store.store import Store
from agentdesk.store.unpacking import Unpacked, unpack
from agentdesk.system.files import private_folder, write_private

_HOLDERS = (
    "SELECT 'session ' || id, holder FROM sessions WHERE holder IS NOT NULL"
    " UNION ALL SELECT 'call ' || id, holder FROM calls WHERE NOT settled AND state = 'running'"
    " UNION ALL SELECT 'plan run ' || id, holder FROM plan_runs WHERE holder IS NOT NULL"
)


@dataclass
class Restored:
    saved: Path | None = None
    """A backup of what was replaced, or a folder with the database if that was damaged."""
    added: list[Path] = field(default_factory=list)
    """The user's files that were missing."""
    kept: dict[Path, Path] = field(default_factory=dict)
    """Those that differ, each with where the backup's version was put."""


def restore(folders: Folders, source: Path) -> Restored:
    stamp = f"{time.strftime('%Y%m%d-%H%M%S')}-{new_id(4)}"
    aside, outcome = folders.data / "restores" / stamp, Restored()
    try:
        with scratch_folder(private_folder(folders.data)) as scratch:
            unpacked = unpack(source, folders, scratch)
            if store := _sound_store(folders.database):
                outcome.saved = private_folder(aside) / "before.zip"
                _overwrite(store, folders, unpacked, outcome.saved)
            else:
                outcome.saved = _swap(folders.database, unpacked, aside / "damaged")
            _add_settings(folders, unpacked, aside, outcome)
    except (OSError, sqlite3.DatabaseError) as error:
        raise StoreError(
            f"Cannot restore {source}: {error}.",
            f"Nothing is lost. Check the file, and the permissions and space of {folders.data}.",
        ) from error
    return outcome


def _sound_store(path: Path) -> Store | None:
    """None if it is missing or damaged. Raises while something runs in it."""
    with suppress(DamagedStoreError):
        if path.exists():
            store = Store(path)
            _require_idle(store.database)
            with store.database.connection() as connection:
                return None if damage_in(connection) else store
    return None


def _require_idle(database: Database) -> None:
    liveness = Liveness(database.path and locks_folder(database.path))
    for what, holder in database.rows(_HOLDERS):
        if liveness.is_alive(holder):
            raise SessionBusyError(
                f"Nothing was restored, because {what} is running.",
                "Wait for that to end, or stop it.",
            )


def _overwrite(store: Store, folders: Folders, unpacked: Unpacked, saved: Path) -> None:
    """In one transaction of the file itself, which is what open connections can follow."""
    version = store.database.outside_version()
    back_up(folders, saved)
    deadline = time.monotonic() + BUSY_SECONDS

    def before_last_page(status: int, *_: int) -> None:
        """The copy holds the write lock here, and others still read the old state."""
        if status == sqlite3.SQLITE_BUSY and time.monotonic() > deadline:
            raise sqlite3.OperationalError("another program keeps the database locked")
        if status == sqlite3.SQLITE_OK:
            _require_idle(store.database)
            if store.database.outside_version() != version:
                back_up(folders, saved)
            _add_blobs(folders.database, unpacked)

    with (
        closing(sqlite3.connect(unpacked.database)) as source,
        closing(sqlite3.connect(folders.database, timeout=BUSY_SECONDS)) as target,
    ):
        _take_over(source, store, unpacked)
        (pages,) = source.execute("PRAGMA page_count").fetchone()
        source.backup(target, pages=pages - 1, progress=before_last_page)


def _take_over(source: sqlite3.Connection, store: Store, unpacked: Unpacked) -> None:
    """No message id is given out twice, and the blobs that only the old state needs expire."""
    last = store.database.value("SELECT seq FROM sqlite_sequence WHERE name = 'messages'") or 0
    spare = [(each, time.time()) for each in store.blobs.ids() if each not in unpacked.blobs]
    with source:
        source.execute(
            "UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'messages'", (last,)
        )
        source.executemany("REPLACE INTO blob_holds VALUES (?, ?)", spare)


def _swap(path: Path, unpacked: Unpacked, aside: Path) -> Path | None:
    """The old log goes first, as it would be replayed into the new file."""
    _add_blobs(path, unpacked)
    for suffix in ("-wal", "-shm", ""):
        if (old := path.with_name(path.name + suffix)).exists():
            old.replace(private_folder(aside) / old.name)
    unpacked.database.replace(path)
    return aside if aside.exists() else None


def _add_blobs(database: Path, unpacked: Unpacked) -> None:
    for blob_id, file in unpacked.blobs.items():
        place = blob_path(blobs_folder(database), blob_id)
        file.replace(private_folder(place.parent) / place.name)


def _add_settings(folders: Folders, unpacked: Unpacked, aside: Path, outcome: Restored) -> None:
    for place, file in unpacked.settings.items():
        if not (place.exists() or place.is_symlink()):
            write_private(place, file.read_bytes())
            outcome.added.append(place)
        elif not (place.exists() and filecmp.cmp(place, file, shallow=False)):
            top = folders.config if place.is_relative_to(folders.config) else folders.data
            outcome.kept[place] = aside / "from-backup" / place.relative_to(top)
            write_private(outcome.kept[place], file.read_bytes())
