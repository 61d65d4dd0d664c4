"""What the user has typed and not sent: drafts, and messages that wait for a reply to end."""

from agentdesk.domain.files import SessionFile
from agentdesk.domain.messages import SessionMessage
from agentdesk.store.database import Database
from agentdesk.store.liveness import Liveness
from agentdesk.store.schema import locks_folder


class DraftTable:
    """The stored drafts and queued messages.

    The session None is the next new one.

    Each window has its own draft in a session. One that has none takes over a closed window's.
    """

    def __init__(self, database: Database) -> None:
        self._db = database
        self._window: Liveness | None = None
        self.withdrawn: frozenset[int] = frozenset()
        """Places in the queue that this window has taken back, and is about to remove."""
        self._given: dict[str | None, tuple[object, ...]] = {}
        """The row that `draft` last gave for each session, which the next save replaces."""

    def open_window(self) -> None:
        """Until `close_window`, the drafts that are saved here are shown in no other window."""
        self._window = Liveness(self._db.path and locks_folder(self._db.path))

    def close_window(self) -> None:
        self._window = None

    def draft(self, session_id: str | None) -> SessionMessage:
        """With no window open, it may be any window's."""
        query = (
            "SELECT id, window_id, data FROM unsent WHERE session_id IS ? AND NOT queued"
            " ORDER BY window_id = ? DESC, id DESC"
        )
        own = self._window_id
        self._given.pop(session_id, None)
        for row in self._db.rows(query, session_id, own):
            if row[1] == own or not (self._window and self._window.is_alive(row[1])):
                self._given[session_id] = tuple(row)
                return SessionMessage.model_validate_json(row[2])
        return SessionMessage()

    def save_draft(self, session_id: str | None, draft: SessionMessage) -> None:
        with self._db.write():
            if session_id and not self._db.value("SELECT 1 FROM sessions WHERE id = ?", session_id):
                return  # Deleted from elsewhere. The app keeps the text when it hears of that.
            self._db.change(
                "DELETE FROM unsent WHERE session_id IS ? AND NOT queued"
                " AND (window_id = ? OR (id, window_id, data) = (?, ?, ?))",
                *(session_id, self._window_id, *self._given.get(session_id, (None,) * 3)),
            )
            if draft.text or draft.files:
                self._add(session_id, draft, queued=False)

    def is_inherited(self, session_id: str | None) -> bool:
        """Whether the draft that was last given is a closed window's, until it is saved here."""
        return session_id in self._given and self._given[session_id][1] != self._window_id

    def remove_all(self, session_id: str) -> list[SessionFile]:
        """Remove a session's drafts and its queue, and return the files that they had."""
        rows = self._db.rows("SELECT data FROM unsent WHERE session_id = ?", session_id)
        self._db.change("DELETE FROM unsent WHERE session_id = ?", session_id)
        return [file for (data,) in rows for file in SessionMessage.model_validate_json(data).files]

    def enqueue(self, session_id: str, message: SessionMessage) -> None:
        self._add(session_id, message, queued=True)

    def queue(self, session_id: str) -> dict[int, SessionMessage]:
        """The waiting messages by their place in the queue, oldest first."""
        query = "SELECT id, data FROM unsent WHERE session_id = ? AND queued ORDER BY id"
        withdrawn = self.withdrawn  # Read first, as another thread may be removing those rows.
        rows = self._db.rows(query, session_id)
        return {
            place: SessionMessage.model_validate_json(data)
            for place, data in rows
            if place not in withdrawn
        }

    def dequeue(self, place: int) -> None:
        self._db.change("DELETE FROM unsent WHERE id = ? AND queued", place)

    def take_queue(self, session_id: str) -> list[SessionMessage]:
        """Move the messages that wait into the draft, and return them."""
        if not self.queue(session_id):
            return []
        with self._db.write():
            queue = self.queue(session_id)
            self.save_draft(session_id, joined([*queue.values(), self.draft(session_id)]))
            for place in queue:
                self.dequeue(place)
        return list(queue.values())

    @property
    def _window_id(self) -> str:
        return self._window.token if self._window else ""

    def _add(self, session_id: str | None, message: SessionMessage, *, queued: bool) -> None:
        self._db.change(
            "INSERT INTO unsent (session_id, queued, window_id, data) VALUES (?, ?, ?, ?)",
            *(session_id, queued, self._window_id, message.model_dump_json(exclude_defaults=True)),
        )


def joined(parts: list[SessionMessage]) -> SessionMessage:
    """One draft with the text and the files of all the parts."""
    text = "\n\n".join(part.text for part in parts if part.text)
    return SessionMessage(text=text, files=[file for part in parts for file in part.files])
