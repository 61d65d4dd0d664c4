"""Brings a database to the current format. Format N is what the first N migrations make."""

import sqlite3
from contextlib import closing
from pathlib import Path

from agentdesk.domain.errors import StoreError
from agentdesk.system.locks import Lock

MIGRATIONS = Path(__file__).with_name("migrations")
APPLICATION_ID = 0x4144534B


def migrate(connection: sqlite3.Connection, path: Path | None) -> None:
    scripts = _scripts()
    if (version := format_of(connection, path)) == len(scripts):
        return
    if path is None:
        _apply(connection, scripts, 0)
        return
    # Switching to WAL does not wait for other connections, so those that race take turns.
    lock = Lock(locks_folder(path) / "migration")
    if not lock.acquire(timeout=120):
        raise StoreError(f"Another agentdesk is still upgrading {path}.", "Try again shortly.")
    try:
        version = format_of(connection, path)
        if 0 < version < len(scripts):
            copy_database(connection, path.with_name(f"{path.name}.format-{version}.bak"))
        connection.execute("PRAGMA journal_mode = WAL")
        _apply(connection, scripts, version)
    except (sqlite3.DatabaseError, OSError) as error:
        if not version and isinstance(error, sqlite3.DatabaseError):
            raise  # A new file is not being upgraded.
        raise StoreError(
            f"{path} could not be upgraded: {error}.",
            "Nothing is lost. Check the disk's free space and permissions, and try again.",
        ) from error
    finally:
        lock.release()


def earlier_formats(database: Path) -> list[Path]:
    """The copies that were made before upgrades."""
    prefix = f"{database.name}.format-"
    return [path for path in database.parent.iterdir() if path.name.startswith(prefix)]


def locks_folder(database: Path) -> Path:
    return database.with_name(f"{database.stem}-locks")


def holds_locks(path: Path, database: Path | None) -> bool:
    """Whether a process must not open that real path: on closing it, POSIX drops its locks."""
    if database is None or not path.is_relative_to(database.parent):
        return False
    names = (database.name, f"{database.name}-shm", locks_folder(database).name)
    return any(part in names for part in path.relative_to(database.parent).parts[:1])


def copy_database(connection: sqlite3.Connection, target: Path) -> None:
    """A consistent copy, whatever others are writing meanwhile. It appears whole or not at all."""
    partial = target.with_name(f"{target.name}.tmp")
    partial.unlink(missing_ok=True)
    try:
        partial.touch(mode=0o600)
        with closing(sqlite3.connect(partial)) as copy:
            copy.execute("PRAGMA journal_mode = OFF")
            connection.backup(copy)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def format_of(connection: sqlite3.Connection, path: Path | None) -> int:
    """0 for an empty file. Raises for one that this program must leave alone."""
    newest = len(_scripts())
    version, owner, tables = connection.execute(
        "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)"
        " FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if tables and owner != APPLICATION_ID:
        raise StoreError(f"{path} is another program's database.", "Name a different file.")
    if version > newest:
        raise StoreError(
            f"{path} was written by a newer agentdesk (format {version}; this one reads up to "
            f"{newest}), and has been left as it is.",
            "Upgrade agentdesk to open it.",
        )
    return int(version)


def _scripts() -> list[Path]:
    return sorted(MIGRATIONS.glob("*.sql"))


def _apply(connection: sqlite3.Connection, scripts: list[Path], version: int) -> None:
    for number, script in enumerate(scripts[version:], version + 1):
        with connection:
            connection.executescript(
                f"BEGIN IMMEDIATE; {script.read_text('utf-8')}\n"
                f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {number};"
            )
