"""Runs of plans, and each of their steps."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

from agentdesk.domain.calls import new_id
from agentdesk.domain.errors import NotFoundError, SessionBusyError
from agentdesk.domain.specs import Overrides
from agentdesk.domain.text import well_formed
from agentdesk.domain.values import Text, Value
from agentdesk.store.database import Database
from agentdesk.store.deferred_writes import DeferredWrites
from agentdesk.store.liveness import Liveness

RunState = Literal["running", "stopped", "waiting", "failed", "done"]
StepState = Literal["queued", "running", "waiting", "blocked", "skipped", "failed", "done"]
"""`waiting`: for a call in the inbox. `blocked`: by a session that it needs, which has failed."""
WHOLE = -1
"""As a step's `place`, the plan itself. As its `index`, the session itself."""


class RunOrder(Value):
    """What a run began with."""

    text: Text
    path: Path | None
    workspace: Path
    params: dict[str, Any]
    agent_id: str | None
    overrides: Overrides
    allow: list[Text]
    workers: int | None


@dataclass(frozen=True, slots=True)
class RunInfo:
    run_id: str
    name: str
    state: RunState
    created_at: float
    updated_at: float
    done: int
    total: int
    """Iterations, as far as they are known."""


@dataclass(slots=True)
class Step:
    """The plan's own preCalls, a session, or one iteration of a session."""

    place: int
    """The session's, in the order of the run."""
    index: int
    name: str
    item: Any = None
    """An iteration's `it`."""
    state: StepState = "queued"
    error: str | None = None
    session_id: str | None = None
    """The conversation with the model."""
    calls_session_id: str | None = None
    """Holds the preCalls, and the requests to read resources, which the model must not see."""
    iterates: bool | None = None
    """Of a session: None until its iterations are known."""
    stage: int = 0
    """How many of its prompts have been answered."""
    stage_depth: int = 0
    """The length of the conversation before the next one."""
    output: dict[str, Any] = field(default_factory=dict)


_CHANGING = ("state", "error", "session_id", "calls_session_id", "iterates", "stage", "stage_depth")
_COUNT = "SELECT count(*) FROM plan_steps WHERE run_id = id AND position >= 0"
_INFO = (
    f"SELECT id, name, state, holder, created_at, updated_at, ({_COUNT}) AS total,"
    f" ({_COUNT} AND plan_steps.state = 'done') AS done FROM plan_runs"
)


class PlanTable:
    """The stored runs of plans, and their steps."""

    def __init__(self, database: Database, liveness: Liveness, deferred: DeferredWrites) -> None:
        self._db = database
        self._liveness = liveness
        self._deferred = deferred

    def create(self, name: str, order: RunOrder, sessions: Sequence[str]) -> str:
        run_id, now = new_id(8), time.time()
        with self._db.write():
            self._db.change(
                "INSERT INTO plan_runs VALUES (?, ?, 'stopped', NULL, ?, ?, ?)",
                *(run_id, well_formed(name), now, now, order.model_dump_json()),
            )
            names = enumerate(["", *sessions], WHOLE)
            self.add_steps(run_id, [Step(place, WHOLE, each) for place, each in names])
        return run_id

    def order(self, run_id: str) -> RunOrder:
        data = self._db.value("SELECT data FROM plan_runs WHERE id = ?", well_formed(run_id))
        if data is None:
            raise self._missing(run_id)
        return RunOrder.model_validate_json(data)

    def amend(self, run_id: str, order: RunOrder) -> None:
        statement = "UPDATE plan_runs SET data = ? WHERE id = ?"
        self._db.change(statement, order.model_dump_json(), run_id)

    def info(self, run_id: str) -> RunInfo:
        if not (rows := self._db.rows(f"{_INFO} WHERE id = ?", well_formed(run_id))):
            raise self._missing(run_id)
        return self._info(rows[0])

    def newest(self, limit: int = -1) -> list[RunInfo]:
        query = f"{_INFO} ORDER BY rowid DESC LIMIT ?"
        return [self._info(row) for row in self._db.rows(query, limit)]

    def run_of(self, session_id: str) -> str | None:
        query = "SELECT run_id FROM plan_steps WHERE ? IN (session_id, calls_session_id)"
        run_id: str | None = self._db.value(query, session_id)
        return run_id

    @contextmanager
    def claim(self, run_id: str) -> Iterator[None]:
        """Be the only one that works on it, or raise. A dead process's claim lapses at once."""
        token, statement = self._liveness.token, "UPDATE plan_runs SET holder = ? WHERE id = ?"
        self._deferred.retry()
        with self._db.write():
            self.check_idle(run_id)
            self._db.change(statement, token, run_id)
            self.conclude(run_id, "stopped")
        try:
            yield
        finally:
            release = partial(self._db.change, f"{statement} AND holder = ?", None, run_id, token)
            self._deferred.record(run_id, release)

    def conclude(self, run_id: str, state: RunState) -> None:
        statement = "UPDATE plan_runs SET state = ?, updated_at = ? WHERE id = ?"
        self._db.change(statement, state, time.time(), run_id)

    def delete(self, run_id: str) -> None:
        """Its sessions are left as expired deletions, to be purged."""
        self._db.make_room()
        with self._db.write():
            self.check_idle(run_id)
            for column in ("session_id", "calls_session_id"):
                own = f"SELECT {column} FROM plan_steps WHERE run_id = ?"
                self._db.change(f"UPDATE sessions SET deleted_at = 0 WHERE id IN ({own})", run_id)
            self._db.change("DELETE FROM plan_runs WHERE id = ?", run_id)

    def forget(self, session_id: str) -> None:
        """Drop what a run has kept of a session that is being deleted. That step is then to do."""
        steps = "SELECT run_id, place, position FROM plan_steps"
        found = self._db.rows(f"{steps} WHERE ? IN (session_id, calls_session_id)", session_id)
        for run_id, place, position in found:
            self._db.change(
                "UPDATE plan_steps SET state = 'queued', error = NULL, output = '{}',"
                " session_id = nullif(session_id, ?1),"
                " calls_session_id = nullif(calls_session_id, ?1)"
                f" WHERE run_id = ?2 AND place = ?3 AND position IN (?4, {WHOLE})",
                *(session_id, run_id, place, position),
            )
            # Items may come from its replies. Those that nothing was made of are worked out anew.
            unbegun = (
                "run_id = ?1 AND place IN (SELECT place FROM plan_steps"
                " WHERE run_id = ?1 AND position >= 0 GROUP BY place"
                " HAVING NOT max(state = 'done' OR coalesce(session_id, calls_session_id) NOTNULL))"
            )
            self._db.change(f"UPDATE plan_steps SET iterates = NULL WHERE {unbegun}", run_id)
            self._db.change(f"DELETE FROM plan_steps WHERE position >= 0 AND {unbegun}", run_id)
            self.conclude(run_id, "stopped")

    def steps(self, run_id: str) -> list[Step]:
        """In order, each session before its iterations."""
        query = "SELECT * FROM plan_steps WHERE run_id = ? ORDER BY place, position"
        return [_step(row) for row in self._db.rows(query, run_id)]

    def add_steps(self, run_id: str, steps: Iterable[Step]) -> None:
        rows = [(run_id, s.place, s.index, s.name, json.dumps(s.item)) for s in steps]
        with self._db.write() as connection:
            connection.executemany(
                "INSERT INTO plan_steps (run_id, place, position, name, item)"
                " VALUES (?, ?, ?, ?, ?)",
                rows,
            )

    def save(self, run_id: str, step: Step) -> None:
        self._db.change(
            f"UPDATE plan_steps SET {' = ?, '.join(_CHANGING)} = ?, output = ?"
            " WHERE run_id = ? AND place = ? AND position = ?",
            *(getattr(step, name) for name in _CHANGING),
            *(json.dumps(step.output), run_id, step.place, step.index),
        )

    def check_idle(self, run_id: str) -> None:
        if self.info(run_id).state == "running":
            raise SessionBusyError(
                f"The run {run_id} is going on already.", "Wait for it to end, or stop it."
            )

    def _info(self, row: sqlite3.Row) -> RunInfo:
        state: RunState = "running" if self._liveness.is_alive(row["holder"]) else row["state"]
        rest = (row[name] for name in ("created_at", "updated_at", "done", "total"))
        return RunInfo(row["id"], row["name"], state, *rest)

    def _missing(self, run_id: str) -> NotFoundError:
        known = ", ".join(f"{run.run_id} ({run.name}, {run.state})" for run in self.newest(5))
        return NotFoundError(f"There is no run {run_id!r}.", f"The newest are: {known or 'none'}.")


def _step(row: sqlite3.Row) -> Step:
    step = Step(row["place"], row["position"], row["name"], json.loads(row["item"]))
    for name in _CHANGING:
        setattr(step, name, row[name])
    step.iterates = None if step.iterates is None else bool(step.iterates)
    step.output = json.loads(row["output"])
    return step
