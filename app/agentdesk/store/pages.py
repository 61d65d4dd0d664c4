"""Clears the stray copies of deleted rows out of a database too large to VACUUM.

`secure_delete` overwrites a row where it lies, but not the copy that it left in a neighbouring
page when SQLite moved it. Taking the neighbours out and putting them back frees those pages,
which overwrites them.
"""

from agentdesk.store.database import Database
from agentdesk.store.pacing import paced_write

_STRETCH = 256
_MARGIN = 200
_OWNED = {
    "sessions": "id = ?",
    "messages": "session_id = ?",
    "calls": "session_id = ?",
    "results": "call_id IN (SELECT id FROM calls WHERE session_id = ?)",
    "unsent": "session_id = ?",
    "wire_turns": "session_id = ?",
    "rules": "session_id = ?",
    "parameters": "session_id = ?",
    "output_schemas": "session_id = ?",
    "plan_steps": "run_id IN (SELECT run_id FROM plan_steps"
    " WHERE ? IN (session_id, calls_session_id))",
}

Stretch = tuple[str, int]
"""A table, and the first of a run of its rowids."""


def stretches_of(database: Database, session_id: str) -> list[Stretch]:
    """Where a session's text lies."""
    return [
        (table, row[0] * _STRETCH)
        for table, owned in _OWNED.items()
        for row in database.rows(
            f"SELECT DISTINCT rowid / {_STRETCH} FROM {table} WHERE {owned} ORDER BY 1", session_id
        )
    ]


def span_of(database: Database, stretch: Stretch) -> tuple[int, int]:
    """Its first and last rowid, with a margin of neighbours on each side."""
    table, first = stretch
    last = first + _STRETCH
    edge = f"SELECT rowid AS n FROM {table} WHERE n {{}} ? ORDER BY n {{}} LIMIT {_MARGIN}"
    before = database.value(f"SELECT min(n) FROM ({edge.format('<', 'DESC')})", first)
    beyond = database.value(f"SELECT max(n) FROM ({edge.format('>', 'ASC')})", last)
    return before or first, beyond or last


def rewrite(database: Database, table: str, first: int, last: int) -> None:
    """Foreign keys are off meanwhile, or taking a row out would take its dependants with it."""
    with database.connection() as connection:
        assert not connection.in_transaction, "the pragma would be ignored"
        connection.execute("PRAGMA foreign_keys = OFF")
        try:
            _rewrite(database, table, first, last)
        finally:
            connection.execute("PRAGMA foreign_keys = ON")


def _rewrite(database: Database, table: str, first: int, last: int) -> None:
    with paced_write(database) as connection:
        where = f"FROM {table} WHERE rowid BETWEEN {first} AND {last}"
        if rows := database.rows(f"SELECT rowid AS _rowid_, * {where}"):
            columns = rows[0].keys()
            connection.execute(f"DELETE {where}")
            marks = ", ".join("?" * len(columns))
            connection.executemany(
                f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", rows
            )
