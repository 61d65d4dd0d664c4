"""A window's drafts and queued messages. Nothing here waits for the store."""

import threading
from collections.abc import Callable
from functools import partial

from agentdesk.domain.errors import LockedStoreError, StoreError
from agentdesk.domain.messages import SessionMessage
from agentdesk.engine.desk import Desk
from agentdesk.store.drafts import joined


class Drafts:
    """What the user has typed and not sent. The session None is the next new one.

    A change holds at once for this window, and `post` has it written behind that.
    """

    def __init__(
        self,
        desk: Desk,
        post: Callable[[Callable[[], None]], None],
        on_failure: Callable[[StoreError], None],
    ) -> None:
        """A failed write is tried again later. `on_failure` hears of it, unless it met a lock."""
        self._store = desk.store
        self._table = desk.store.drafts
        self._post = post
        self._on_failure = on_failure
        self._unwritten: dict[str | None, tuple[SessionMessage, frozenset[int]]] = {}
        """Each draft, with the places in the queue that have gone into it."""
        self._stored: dict[str | None, SessionMessage] = {}
        """Each draft as this window last had it in the store."""
        self._guard = threading.Lock()
        self._table.open_window()

    def get(self, session_id: str | None) -> SessionMessage:
        if unwritten := self._unwritten.get(session_id):
            return unwritten[0]
        draft = self._stored[session_id] = self._table.draft(session_id)
        if self._table.is_inherited(session_id):
            del self._stored[session_id]
        return draft

    def save(self, session_id: str | None, draft: SessionMessage) -> None:
        if session_id in self._unwritten or self._stored.get(session_id) != draft:
            self._put(session_id, draft, frozenset())

    def queued(self, session_id: str) -> list[SessionMessage]:
        """The messages that wait for the reply to end, oldest first."""
        return list(self._table.queue(session_id).values())

    def take_back(self, session_id: str, *, is_running_here: bool) -> bool:
        """Move the queued messages into the draft, unless another process will send them."""
        if not is_running_here and self._store.sessions.is_claimed(session_id):
            return False
        if queue := self._table.queue(session_id):
            draft = joined([*queue.values(), self.get(session_id)])
            self._put(session_id, draft, frozenset(queue))
        return bool(queue)

    def take_back_if_abandoned(self, session_id: str) -> None:
        """The same for a session at rest, whose queue was left by a turn that did not finish."""
        if not self._store.calls.any_open(session_id):
            self.take_back(session_id, is_running_here=False)

    def flush(self) -> None:
        """Write what is still unwritten, or raise. It blocks."""
        for session_id in list(self._unwritten):
            self._write(session_id)

    def unwritten(self) -> list[str]:
        """The texts that are not in the store yet."""
        return [draft.text for draft, _ in self._unwritten.copy().values() if draft.text]

    def close(self) -> None:
        """Leave this window's drafts to the next one that opens."""
        self._table.close_window()

    def _put(self, session_id: str | None, draft: SessionMessage, taken: frozenset[int]) -> None:
        with self._guard:
            _, earlier = self._unwritten.get(session_id, (None, frozenset[int]()))
            self._unwritten[session_id] = draft, earlier | taken
            self._table.withdrawn |= taken
        self._post(partial(self._write_or_defer, session_id))

    def _write_or_defer(self, session_id: str | None) -> None:
        try:
            with self._store.database.without_waiting():
                self._store.deferred.record((self, session_id), partial(self._write, session_id))
        except LockedStoreError:
            pass
        except StoreError as error:
            self._on_failure(error)

    def _write(self, session_id: str | None) -> None:
        if not (unwritten := self._unwritten.get(session_id)):
            return
        draft, taken = unwritten
        with self._store.database.write():
            self._table.save_draft(session_id, draft)
            for place in taken:
                self._table.dequeue(place)
        with self._guard:
            self._stored[session_id] = draft
            self._table.withdrawn -= taken
            newest, all_taken = self._unwritten[session_id]
            if newest is draft:
                del self._unwritten[session_id]
            else:
                self._unwritten[session_id] = newest, all_taken - taken
