"""Each session's tree of messages, and the branch of it that is current."""

import json
import sqlite3
import time
from collections.abc import Sequence

from agentdesk.domain.errors import NotFoundError
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.sessions import IS_USERS_OWN
from agentdesk.domain.text import one_line
from agentdesk.store.blobs import Blobs
from agentdesk.store.calls import CallTable
from agentdesk.store.database import Database
from agentdesk.store.search import SearchIndex
from agentdesk.store.sessions import NEXT_RECENCY

_COLUMNS = {"id", "parent_id", "depth", "role", "kind", "text"}
_BRANCH = "branch JOIN messages ON messages.id = message_id WHERE branch.session_id = ?"
_CURRENT = (
    "SELECT messages.* FROM messages CROSS JOIN branch USING (session_id, depth)"
    " WHERE message_id = id AND session_id = ? AND depth < ?"
)
TITLE_LENGTH = 60
_PADDED_FROM = 8192


class MessageTree:
    """The stored messages: a tree for each session, and its current branch."""

    def __init__(
        self, database: Database, calls: CallTable, index: SearchIndex, blobs: Blobs
    ) -> None:
        self._db = database
        self._calls = calls
        self._index = index
        self._blobs = blobs

    def length(self, session_id: str) -> int:
        query = "SELECT max(depth) + 1 FROM branch WHERE session_id = ?"
        return self._db.value(query, session_id) or 0

    def page(self, session_id: str, start: int = 0, stop: int = 2**62) -> list[SessionMessage]:
        """The current branch from depth `start` up to, and not including, `stop`."""
        query = f"SELECT messages.* FROM {_BRANCH} AND branch.depth BETWEEN ? AND ?"
        return self._load(f"{query} ORDER BY branch.depth", session_id, start, stop - 1)

    def last(self, session_id: str, stop: int = 2**62) -> SessionMessage | None:
        """The newest on the current branch, before depth `stop`."""
        query = f"SELECT messages.* FROM {_BRANCH} AND branch.depth < ?"
        found = self._load(f"{query} ORDER BY branch.depth DESC LIMIT 1", session_id, stop)
        return next(iter(found), None)

    def last_summary(self, session_id: str, stop: int) -> SessionMessage | None:
        """The newest on the current branch, before depth `stop`."""
        query = f"{_CURRENT} AND kind = 'summary' ORDER BY depth DESC LIMIT 1"
        return next(iter(self._load(query, session_id, stop)), None)

    def late_marks(self, session_id: str, stop: int) -> list[SessionMessage]:
        """The pending and late results on the current branch, before depth `stop`."""
        query = f"{_CURRENT} AND kind IN ('pending', 'late_result') ORDER BY depth"
        return self._load(query, session_id, stop)

    def everything(self, session_id: str) -> list[SessionMessage]:
        """All branches. A parent comes before its children."""
        return self._load("SELECT * FROM messages WHERE session_id = ? ORDER BY id", session_id)

    def ids(self, session_id: str) -> tuple[list[int], list[int]]:
        """Those on the current branch and the others, at one moment. A parent comes first."""
        query = (
            "SELECT id, id IN (SELECT message_id FROM branch WHERE session_id = :session)"
            " FROM messages WHERE session_id = :session ORDER BY id"
        )
        current, others = list[int](), list[int]()
        with self._db.connection() as connection:
            for message_id, is_current in connection.execute(query, {"session": session_id}):
                (current if is_current else others).append(message_id)
        return current, others

    def named(self, ids: Sequence[int]) -> list[SessionMessage]:
        query = "SELECT * FROM messages WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
        return self._load(query, json.dumps(ids))

    def get(self, message_id: int | None) -> SessionMessage:
        if not (found := self._load("SELECT * FROM messages WHERE id = ?", message_id)):
            raise NotFoundError(f"There is no message {message_id}.")
        return found[0]

    def id_at(self, session_id: str, depth: int) -> int | None:
        query = "SELECT message_id FROM branch WHERE session_id = ? AND depth = ?"
        message_id: int | None = self._db.value(query, session_id, depth)
        return message_id

    def is_current(self, session_id: str, message_id: int | None) -> bool:
        depth = self._db.value("SELECT depth FROM messages WHERE id = ?", message_id)
        return depth is not None and self.id_at(session_id, depth) == message_id

    def children(self, session_id: str, parent_id: int | None) -> list[int]:
        query = "SELECT id FROM messages WHERE session_id = ? AND parent_id IS ? ORDER BY id"
        return [row[0] for row in self._db.rows(query, session_id, parent_id)]

    def recent_prompts(self, limit: int) -> list[str]:
        """What the user sent last, in any of their sessions, newest first."""
        query = (
            "SELECT text FROM messages CROSS JOIN sessions ON sessions.id = session_id"
            " WHERE role = 'user' AND kind = 'message' AND deleted_at IS NULL"
            f" AND {IS_USERS_OWN} AND origin IS NULL ORDER BY messages.id DESC LIMIT ?"
        )
        return [row[0] for row in self._db.rows(query, limit)]

    def append(
        self, session_id: str, message: SessionMessage, *, streaming: bool = False
    ) -> SessionMessage:
        """Add to the end of the current branch. A `streaming` one is completed by `save`."""
        with self._db.write():
            query = "SELECT max(depth) + 1, message_id FROM branch WHERE session_id = ?"
            ((length, parent_id),) = self._db.rows(query, session_id)
            depth = length or 0
            stored = self.insert(session_id, message, parent_id, depth, streaming=streaming)
            self._db.change("INSERT INTO branch VALUES (?, ?, ?)", session_id, depth, stored.id)
            names = " ".join(file.file_name for file in message.files)
            title = one_line(message.text or names, TITLE_LENGTH) if message.role == "user" else ""
            self._db.change(
                f"UPDATE sessions SET updated_at = ?, recency = {NEXT_RECENCY},"
                " title = iif(title = '', ?, title) WHERE id = ?",
                *(now := time.time(), now, title, session_id),
            )
        return stored

    def insert(
        self,
        session_id: str,
        message: SessionMessage,
        parent_id: int | None,
        depth: int,
        *,
        streaming: bool = False,
    ) -> SessionMessage:
        """Add a node anywhere in the tree, leaving the current branch as it is."""
        created_at = message.created_at or time.time()
        stored = message.model_copy(
            update={"parent_id": parent_id, "depth": depth, "created_at": created_at}
        )
        with self._db.write() as connection:
            stored.id = connection.execute(
                "INSERT INTO messages (session_id, parent_id, depth, role, kind, data, text)"
                " VALUES (?, ?, ?, ?, ?, ?, ?)",
                (
                    session_id,
                    parent_id,
                    depth,
                    stored.role,
                    stored.kind,
                    _data(stored),
                    stored.text,
                ),
            ).lastrowid
            if not streaming:
                self._complete(session_id, stored)
        return stored

    def save(self, session_id: str, message: SessionMessage, *, final: bool) -> None:
        """Store more of a streaming reply. The `final` save brings its calls with it."""
        data, text = _data(message), message.text
        if message.incomplete and not final and len(data) + len(text) > _PADDED_FROM:
            data, text = _padded(data, " "), _padded(text, "\0")
        with self._db.write():
            statement = "UPDATE messages SET data = ?, text = ? WHERE id = ?"
            self._db.change(statement, data, text, message.id)
            if final:
                self._complete(session_id, message)

    def save_late(self, session_id: str, message: SessionMessage) -> None:
        """A final `save` long after the turn, unless the reply has been removed meanwhile."""
        with self._db.write():
            found = self._load("SELECT * FROM messages WHERE id = ?", message.id)
            if found and found[0].created_at == message.created_at:
                self.save(session_id, message, final=True)

    def rewind(self, session_id: str, length: int) -> None:
        """Keep the first `length` messages current. The rest stay in the tree, as a side branch."""
        statement = "DELETE FROM branch WHERE session_id = ? AND depth >= ?"
        self._db.change(statement, session_id, length)

    def withdraw(self, session_id: str, message: SessionMessage) -> None:
        """Remove the streaming reply that ends the current branch."""
        self.rewind(session_id, message.depth)
        self._db.change("DELETE FROM messages WHERE id = ?", message.id)

    def discard_if_empty(self, session_id: str, message: SessionMessage) -> None:
        """Remove a reply that failed before it began, once it has left the current branch."""
        if message.role == "assistant" and not (
            message.text
            or message.reasoning
            or message.requested_actions
            or self.children(session_id, message.id)
        ):
            self._db.change("DELETE FROM messages WHERE id = ?", message.id)

    def make_current(self, session_id: str, message_id: int, *, follow: bool = True) -> None:
        """Make the branch through this message current, to its newest end if `follow`."""
        with self._db.write() as connection:
            while follow and (children := self.children(session_id, message_id)):
                message_id = children[-1]
            self.rewind(session_id, self.get(message_id).depth + 1)
            node: int | None = message_id
            while node is not None:
                query = "SELECT depth, parent_id FROM messages WHERE id = ?"
                depth, parent_id = connection.execute(query, (node,)).fetchone()
                if self.id_at(session_id, depth) == node:
                    break
                connection.execute(
                    "REPLACE INTO branch VALUES (?, ?, ?)", (session_id, depth, node)
                )
                node = parent_id

    def _complete(self, session_id: str, message: SessionMessage) -> None:
        assert message.id is not None
        self._index.add(message.id, message.text)
        self._blobs.use_files(session_id, message.files)
        message.requested_actions = [
            self._calls.add(call, session_id, message.id) for call in message.requested_actions
        ]

    def _load(self, query: str, *values: object) -> list[SessionMessage]:
        rows = self._db.rows(query, *values)
        try:
            messages = [_message(row) for row in rows]
        except ValueError as error:  # SQLite does not notice damage inside a value.
            raise self._db.damaged("a message cannot be read") from error
        replies = {each.id: each for each in messages if each.role == "assistant"}
        for call in self._calls.of_messages(list(replies)):
            replies[call.message_id].requested_actions.append(call)
        return messages


def _data(message: SessionMessage) -> str:
    return message.model_dump_json(exclude_defaults=True, exclude=_COLUMNS | {"requested_actions"})


def _padded(value: str, filler: str) -> str:
    """With room to grow. SQLite writes only the changed pages of a row that keeps its size."""
    size = len(value.encode())
    return value + filler * (max(2 ** size.bit_length(), _PADDED_FROM) - size)


def _message(row: sqlite3.Row) -> SessionMessage:
    columns = {name: row[name] for name in _COLUMNS}
    if row["data"].endswith(" "):  # It is streaming, or was when its process died.
        columns["text"] = columns["text"].rstrip("\0")
    return SessionMessage.model_validate(json.loads(row["data"]) | columns)
