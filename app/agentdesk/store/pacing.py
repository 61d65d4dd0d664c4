"""Long work on the database, in steps that let other writers in."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

from agentdesk.store.database import Database

_BATCH = 100


@contextmanager
def paced_write(database: Database) -> Iterator[sqlite3.Connection]:
    """A transaction, then a rest. Waiting writers poll, so steps with no gap would starve them."""
    with database.write() as connection:
        started = time.monotonic()
        yield connection
    time.sleep(min((time.monotonic() - started) / 4, 0.1))


def for_each(database: Database, statement: str, rows: list[sqlite3.Row]) -> None:
    """Run the statement with each row's values, in transactions that need little disk space."""
    for start in range(0, len(rows), _BATCH):
        with paced_write(database) as connection:
            connection.executemany(statement, rows[start : start + _BATCH])
