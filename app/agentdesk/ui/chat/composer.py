"""What has not been sent yet: the draft, saved as it is typed, and the queue."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from textual.widgets import Static

from agentdesk.domain.errors import AgentdeskError, LockedStoreError
from agentdesk.domain.messages import SessionMessage
from agentdesk.ui.widgets import plain

if TYPE_CHECKING:
    from agentdesk.ui.chat.chat import Chat

SAVE_SECONDS = 0.25


class Composer:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self._prompt = chat.screen.prompt
        self.queue_row = Static(id="queue")
        self._leaving: list[str] = []
        """Texts that are out of the prompt and not yet in the store."""
        self._saved: tuple[str | None, SessionMessage] | None = None
        """The draft as this window has it in the store."""
        self._timer: asyncio.TimerHandle | None = None

    def changed(self) -> None:
        """The text has changed. A mention is attached as soon as a space ends it."""
        prompt = self._prompt
        if prompt.suggestions:
            prompt.suggestions.follow_prompt()
        row, column = prompt.cursor_location
        before = prompt.document[row][:column]
        if before.endswith(" ") and "@" in before and before.count('"') % 2 == 0:
            self._chat.screen.perform("files.attach_mentions", before)
        self._timer = self._timer or asyncio.get_running_loop().call_later(
            SAVE_SECONDS, self._chat.screen.call_next, self._save_quietly
        )

    def save(self) -> None:
        self._chat.desk.store.deferred.record(self, self._save)

    def _save(self) -> None:
        drafts, session_id = self._chat.desk.store.drafts, self._chat.session_id
        text = "\n\n".join(filter(None, [*self._leaving, self._prompt.draft]))
        draft = SessionMessage(text=text, files=self._chat.tray.files)
        if (session_id, draft) != self._saved:
            drafts.save_draft(session_id, draft)
            self._saved = session_id, draft

    def restore(self) -> None:
        """Messages that were queued behind a turn that did not finish come back to be sent."""
        chat, session = self._chat, self._chat.session
        if session and not chat.running and not session.waiting_calls():
            chat.live.take_queue(session.id)
        drafts = chat.desk.store.drafts
        draft = drafts.draft(chat.session_id)
        self._saved = None if drafts.is_inherited(chat.session_id) else (chat.session_id, draft)
        self._prompt.set_draft(draft.text)
        chat.tray.restore(draft)

    def take_back(self) -> bool:
        """Have the queued messages in the prompt again. False if there are none."""
        if self._leaving or not (self.queue_row.display and (session_id := self._chat.session_id)):
            return False
        self.save()
        taken = self._chat.live.take_queue(session_id)
        self.restore()
        self.show_queue()
        return bool(taken)

    def show_queue(self) -> None:
        session_id = self._chat.session_id
        queue = self._chat.desk.store.drafts.queue(session_id) if session_id else {}
        self.queue_row.display = bool(queue)
        if queue:
            texts = " · ".join(message.text[:200] for message in queue.values())
            row = f"{self._prompt.keys.label('history.older')} edits {len(queue)} queued: {texts}"
            self.queue_row.update(plain.line(row, "$text-muted"))

    @contextmanager
    def holding(self, text: str) -> Iterator[None]:
        """While a text is being sent it stays in the draft. If that fails, it goes back."""
        self._leaving.append(text)
        try:
            yield
        except BaseException:
            self._prompt.give_back(text)
            raise
        finally:
            self._leaving.remove(text)
        self.save()

    def _save_quietly(self) -> None:
        self._timer = None
        try:
            # Another program's write must not hold up typing. The draft is then saved late.
            with suppress(LockedStoreError), self._chat.desk.store.database.without_waiting():
                self.save()
        except AgentdeskError as error:
            self._chat.app.clear_notifications()
            self._chat.app.notify(f"The draft could not be saved. {error}", severity="error")
