"""Tool calls. A call moves only by compare-and-set, so each decision and each start counts once."""

import json
import time
from collections.abc import Collection, Sequence
from typing import Any

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.errors import NotFoundError
from agentdesk.domain.text import well_formed
from agentdesk.store.blobs import Blobs
from agentdesk.store.database import Database
from agentdesk.store.liveness import Liveness

OUTPUT_TAIL = 4000
"""How many characters of its output a call's own row keeps."""
OPEN = frozenset(state for state in CallState if not state.ended)

MAY_HAVE_RUN = frozenset({CallState.AWAITING_APPROVAL, CallState.APPROVED, CallState.RUNNING})
"""The states in which a backup holds a call that may have run since."""


class CallTable:
    """The stored tool calls, and their results."""

    def __init__(self, database: Database, liveness: Liveness, blobs: Blobs) -> None:
        self._db = database
        self._liveness = liveness
        self._blobs = blobs

    def add(self, call: ToolCall, session_id: str, message_id: int | None) -> ToolCall:
        place = {"session_id": session_id, "message_id": message_id}
        call = call.model_copy(update=place | {"created_at": call.created_at or time.time()})
        self._db.change(
            "INSERT INTO calls (id, session_id, message_id, parent_id, state, settled, data)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(call.id, session_id, message_id, call.parent_id),
            *(call.state, call.state.ended, _data(call)),
        )
        return call

    def get(self, call_id: str) -> ToolCall:
        if not (found := self._load("id = ?", well_formed(call_id))):
            raise NotFoundError(
                f"There is no call {call_id!r}.", "`agentdesk inbox` shows those that wait."
            )
        return found[0]

    def state(self, call_id: str) -> str | None:
        """None once its session has been deleted."""
        state: str | None = self._db.value("SELECT state FROM calls WHERE id = ?", call_id)
        return state

    def of_messages(self, message_ids: Sequence[int | None]) -> list[ToolCall]:
        if not message_ids:
            return []
        condition = "parent_id IS NULL AND message_id IN (SELECT value FROM json_each(?))"
        return self._load(condition, json.dumps(message_ids))

    def questions(self, call: ToolCall) -> list[ToolCall]:
        return self._load("message_id = ? AND parent_id = ?", call.message_id, call.id)

    def unsettled(self, session_id: str | None = None) -> list[ToolCall]:
        """The calls that are open, or have ended without their session having gone on."""
        self._notice_deaths()
        if session_id:
            return self._load("session_id = ? AND settled = 0", session_id)
        deleted = "SELECT deleted_at FROM sessions WHERE sessions.id = session_id"
        return self._load(f"NOT settled AND ({deleted}) IS NULL")

    def any_open(self, session_id: str) -> bool:
        """Whether one of the session's calls has not ended. Unlike `unsettled`, it never writes."""
        unsettled = self._load("session_id = ? AND settled = 0", session_id)
        return any(not call.state.ended for call in unsettled)

    def settle(self, call_id: str) -> None:
        self._db.change("UPDATE calls SET settled = 1 WHERE id = ?", call_id)

    def move(
        self,
        call_id: str,
        expected: Collection[CallState],
        state: CallState,
        *,
        if_revision: int | None = None,
        result: str | None = None,
        durable: bool = False,
        **changes: Any,
    ) -> ToolCall | None:
        """Change the call if it is in an `expected` state, and at that revision. Else None."""
        holder = self._liveness.token if state is CallState.RUNNING else None
        with self._db.write(durable=durable):
            found = self._load("id = ?", call_id)
            if not found or found[0].state not in expected:
                return None
            if if_revision not in (None, found[0].revision):
                return None
            if result is not None:
                self.store_result(call_id, result)
                changes["output"] = result[-OUTPUT_TAIL:]
            if state.ended:
                changes["ended_at"] = time.time()
            call = ToolCall.model_validate(dict(found[0]) | changes | {"state": state})
            self._db.change(
                "UPDATE calls SET state = ?, holder = ?, settled = ?, data = ? WHERE id = ?",
                *(state, holder, state.ended and bool(call.parent_id), _data(call), call_id),
            )
            self._blobs.use_files(call.session_id, call.files)
            if state.ended:
                for question in self.questions(call):
                    self.move(question.id, OPEN, CallState.CANCELLED)
        return call

    def store_result(self, call_id: str, text: str) -> None:
        self._db.change("REPLACE INTO results VALUES (?, ?)", call_id, well_formed(text))

    def result(self, call_id: str) -> str:
        """The whole of what the call returned."""
        return self._db.value("SELECT text FROM results WHERE call_id = ?", call_id) or ""

    def result_ends(self, call_id: str, size: int) -> str:
        """The result, less any of its middle that is well over `size` characters from both ends."""
        most = size * 4 + 4
        with self._db.connection() as connection:
            if not (row := self._db.value("SELECT rowid FROM results WHERE call_id = ?", call_id)):
                return ""
            with connection.blobopen("results", "text", row, readonly=True) as text:
                head = text.read(most)
                if len(text) <= 2 * most:
                    return (head + text.read()).decode(errors="ignore")
                text.seek(len(text) - most)
                return head.decode(errors="ignore") + text.read().decode(errors="ignore")

    def _notice_deaths(self) -> None:
        query = "SELECT id, holder FROM calls WHERE NOT settled AND state = 'running'"
        for call_id, holder in self._db.rows(query):
            if self._liveness.is_alive(holder):
                continue
            with self._db.write():
                # Someone else may have noticed first, and had it run again since.
                if self._db.value("SELECT holder FROM calls WHERE id = ?", call_id) == holder:
                    self.interrupt(call_id, "The process that ran it ended before it did.")

    def interrupt(self, call_id: str, why: str) -> ToolCall | None:
        with self._db.write():
            revision = self.get(call_id).revision + 1
            return self.move(
                call_id,
                {CallState.RUNNING},
                CallState.INTERRUPTED,
                why_asked=why,
                revision=revision,
            )

    def _load(self, condition: str, *values: object) -> list[ToolCall]:
        rows = self._db.rows(f"SELECT data FROM calls WHERE {condition} ORDER BY position", *values)
        try:
            return [ToolCall.model_validate_json(row[0]) for row in rows]
        except ValueError as error:
            raise self._db.damaged("a call cannot be read") from error


def _data(call: ToolCall) -> str:
    return call.model_dump_json(exclude_defaults=True)
