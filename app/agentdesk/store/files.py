"""The files that are stored, and which of them a session holds."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from agentdesk.domain.files import SessionFile
from agentdesk.store.database import Database

_DESCRIPTION = {"file_name", "id", "media_type", "size", "tokens", "notes", "incomplete", "images"}


@dataclass(frozen=True, slots=True)
class StoredFile:
    file: SessionFile
    """Ready to go with another message."""
    added_at: float
    sessions: int
    """How many use it. One that is deleted counts until the deletion is final."""


class SentFile(NamedTuple):
    """A file, without the text that was sent, and the message that carried it."""

    depth: int
    is_result: bool
    file: SessionFile


class FileTable:
    """The descriptions of stored attachments. A row is deleted with its blob."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def record(self, file: SessionFile) -> None:
        data = file.model_dump_json(include=_DESCRIPTION)
        self._db.change("REPLACE INTO files VALUES (?, ?, ?)", file.id, time.time(), data)

    def stored(self, blob_id: str | None = None) -> list[StoredFile]:
        """All, newest first, or only the one with that content."""
        query = (
            "SELECT data, added_at,"
            " (SELECT count(*) FROM blob_uses WHERE blob_uses.blob_id = files.blob_id)"
            f" FROM files WHERE {'blob_id = ?' if blob_id else '? IS NULL'} ORDER BY added_at DESC"
        )
        rows = self._db.rows(query, blob_id)
        return [StoredFile(SessionFile.model_validate_json(row[0]), *row[1:]) for row in rows]

    def of_branch(self, session_id: str) -> list[SessionFile]:
        """What was attached on the current branch, oldest first, without the text that was sent."""
        return [each.file for each in self.sent(session_id) if not each.file.recalled]

    def sent(self, session_id: str) -> list[SentFile]:
        """Those, and each later time that one was sent again with all of its text."""
        query = (
            "SELECT depth, role = 'tool' OR kind = 'late_result', json_remove(file.value, '$.text')"
            " FROM messages INDEXED BY messages_with_files"
            " CROSS JOIN branch USING (session_id, depth), json_each(data, '$.files') AS file"
            " WHERE messages.session_id = ? AND instr(data, '\"files\":[')"
            " AND message_id = messages.id AND (json_extract(file.value, '$.recalled') IS NULL"
            " OR json_extract(file.value, '$.delivery') IN ('whole', 'partial', 'unread'))"
            " AND json_extract(file.value, '$.id') IS NOT NULL ORDER BY depth, file.key"
        )
        return [
            SentFile(depth, bool(is_result), SessionFile.model_validate_json(data))
            for depth, is_result, data in self._db.rows(query, session_id)
        ]
