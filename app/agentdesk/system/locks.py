"""Locks that the operating system drops the moment their process dies.

A lock is an exclusive transaction on an empty SQLite file. That works alike on every system,
and is never inherited by a child process.
"""

import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

from agentdesk.system.files import cannot_use, private_folder


class Lock:
    """A lock on a file, between processes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None

    def acquire(self, timeout: float = 0.2) -> bool:
        """Take the lock. False if another holder kept it for `timeout` seconds."""
        private_folder(self.path.parent)
        try:
            with ExitStack() as unless_taken:
                connection = sqlite3.connect(self.path, timeout=timeout, check_same_thread=False)
                unless_taken.callback(connection.close)
                connection.execute("PRAGMA journal_mode = OFF")
                connection.execute("BEGIN EXCLUSIVE")
                unless_taken.pop_all()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                return False
            raise cannot_use(self.path, error) from error
        self._connection = connection
        return True

    def release(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def is_held(self) -> bool:
        """Whether any living holder has it, this one included."""
        try:
            with closing(
                sqlite3.connect(f"{self.path.as_uri()}?mode=ro", timeout=0, uri=True)
            ) as probe:
                probe.execute("PRAGMA schema_version")
        except sqlite3.OperationalError as error:
            return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        return False
