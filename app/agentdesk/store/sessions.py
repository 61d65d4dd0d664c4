"""Sessions: their details, their rules, and who has claimed them."""

import sqlite3
import time
from pathlib import Path
from typing import TypedDict, Unpack

from agentdesk.domain.calls import new_id
from agentdesk.domain.errors import NotFoundError, SessionBusyError
from agentdesk.domain.sessions import IS_LISTED, Driver, SessionInfo
from agentdesk.domain.specs import Overrides
from agentdesk.domain.text import well_formed
from agentdesk.store.database import Database
from agentdesk.store.deferred_writes import DeferredWrites
from agentdesk.store.liveness import Liveness

_SHOWN = f"deleted_at IS NULL AND {IS_LISTED}"
NEXT_RECENCY = "max(?, (SELECT coalesce(max(recency), 0) + 1e-6 FROM sessions))"
"""Takes the time. The session that gets it is the latest, even if the clock has been set back."""


class SessionChanges(TypedDict, total=False):
    title: str
    workspace: Path
    agent_id: str | None
    overrides: Overrides
    driver: Driver
    pinned: bool
    archived: bool
    deleted_at: float | None
    deleted_by: str | None


class SessionTable:
    """The stored sessions, with their rules and claims."""

    def __init__(self, database: Database, liveness: Liveness, deferred: DeferredWrites) -> None:
        self._db = database
        self._liveness = liveness
        self._deferred = deferred

    def create(self, workspace: Path, driver: Driver = "desk") -> str:
        session_id, now = new_id(10), time.time()
        self._db.change(
            "INSERT INTO sessions (id, workspace, driver, created_at, updated_at, recency)"
            f" VALUES (?, ?, ?, ?, ?, {NEXT_RECENCY})",
            *(session_id, _column(workspace), driver, now, now, now),
        )
        return session_id

    def get(self, session_id: str) -> SessionInfo:
        query = "SELECT * FROM sessions WHERE id = ? AND deleted_at IS NULL"
        if not (rows := self._db.rows(query, well_formed(session_id))):
            raise NotFoundError(
                f"There is no session {session_id!r}.", "`agentdesk sessions list` shows them."
            )
        return _info(rows[0])

    def update(self, session_id: str, **changes: Unpack[SessionChanges]) -> None:
        columns = ", ".join(f"{name} = ?" for name in changes)
        values = map(_column, changes.values())
        self._db.change(f"UPDATE sessions SET {columns} WHERE id = ?", *values, session_id)

    def newest(self, limit: int = -1) -> list[SessionInfo]:
        query = f"SELECT * FROM sessions WHERE {_SHOWN} ORDER BY recency DESC LIMIT ?"
        return [_info(row) for row in self._db.rows(query, limit)]

    def latest(self, workspace: Path | None) -> str | None:
        """The id of that workspace's latest session, or else of the latest of all."""
        query = f"SELECT id FROM sessions WHERE {_SHOWN} {{}} ORDER BY recency DESC LIMIT 1"
        own: str | None = self._db.value(query.format("AND workspace = ?"), _column(workspace))
        return own or self._db.value(query.format(""))

    def listed(self, *, archived: bool = False, limit: int = -1) -> list[SessionInfo]:
        """The pinned sessions, then the rest, each newest first."""
        query = (
            f"SELECT * FROM sessions WHERE archived = ? AND {_SHOWN}"
            " ORDER BY pinned DESC, recency DESC LIMIT ?"
        )
        return [_info(row) for row in self._db.rows(query, archived, limit)]

    def claim(self, session_id: str) -> None:
        token = self._liveness.token
        with self._db.write():
            if self.is_claimed(session_id):
                raise SessionBusyError(
                    f"Session {session_id} is in the middle of another turn.",
                    "Wait for that to end, or stop it.",
                )
            self._db.change("UPDATE sessions SET holder = ? WHERE id = ?", token, session_id)
        self._deferred.drop(session_id)

    def release(self, session_id: str) -> None:
        statement = "UPDATE sessions SET holder = NULL WHERE id = ? AND holder = ?"
        token = self._liveness.token
        self._deferred.record(session_id, lambda: self._db.change(statement, session_id, token))

    def is_claimed(self, session_id: str) -> bool:
        holder = self._db.value("SELECT holder FROM sessions WHERE id = ?", session_id)
        if session_id in self._deferred and holder == self._liveness.token:
            return False  # It is over, though the disk has refused to record that.
        return self._liveness.is_alive(holder)

    def rules(self, session_id: str) -> list[str]:
        query = "SELECT rule FROM rules WHERE session_id = ? ORDER BY rowid"
        return [row[0] for row in self._db.rows(query, session_id)]

    def add_rule(self, session_id: str, rule: str) -> None:
        self._db.change("INSERT OR IGNORE INTO rules VALUES (?, ?)", session_id, well_formed(rule))

    def remove_rule(self, session_id: str, rule: str) -> None:
        self._db.change("DELETE FROM rules WHERE session_id = ? AND rule = ?", session_id, rule)


def _column(value: object) -> object:
    if isinstance(value, Overrides):
        return value.model_dump_json(exclude_defaults=True)
    return well_formed(str(value)) if isinstance(value, str | Path) else value


def _info(row: sqlite3.Row) -> SessionInfo:
    return SessionInfo(
        session_id=row["id"],
        title=row["title"],
        workspace=Path(row["workspace"]),
        agent_id=row["agent_id"],
        overrides=Overrides.model_validate_json(row["overrides"]),
        driver=row["driver"],
        pinned=bool(row["pinned"]),
        archived=bool(row["archived"]),
        created_at=row["created_at"],
        updated_at=row["updated_at"],
    )
