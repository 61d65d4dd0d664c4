"""What has not been sent yet: the draft, saved as it is typed, and the queue."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce

from textual.widgets import Static

from agentdesk.domain.messages import SessionMessage
from agentdesk.service.drafts import Drafts
from agentdesk.ui.chat.prompt import PromptBox
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.chat.tray import Tray
from agentdesk.ui.widgets import plain

SAVE_SECONDS = 0.25


@dataclass(eq=False)
class _Outgoing:
    """A text that is being sent, and the session whose draft holds it meanwhile."""

    text: str
    session_id: str | None


class Composer:
    """Keeps the prompt and its files in step with the open session's draft and queue."""

    def __init__(
        self,
        state: ChatState,
        drafts: Drafts,
        prompt: PromptBox,
        tray: Tray,
        attach_mentions: Callable[[str], None],
    ) -> None:
        self._state = state
        self._drafts = drafts
        self._prompt = prompt
        self._tray = tray
        self._attach_mentions = attach_mentions
        self.queue_row = Static(id="queue")
        self._leaving: list[_Outgoing] = []
        """Texts that are out of the prompt and not yet in the store."""
        self._timer: asyncio.TimerHandle | None = None

    def changed(self) -> None:
        """The text has changed. A mention is attached as soon as a space ends it."""
        row, column = self._prompt.cursor_location
        before = self._prompt.document[row][:column]
        if before.endswith(" ") and "@" in before and before.count('"') % 2 == 0:
            self._attach_mentions(before)
        self._timer = self._timer or asyncio.get_running_loop().call_later(SAVE_SECONDS, self.save)

    def save(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        text = "\n\n".join(filter(None, [*self._outgoing(), self._prompt.draft]))
        self._drafts.save(self._state.session_id, SessionMessage(text=text, files=self._tray.files))

    def restore(self) -> None:
        """Show the session's draft, with what was queued behind a turn that did not finish."""
        if (session_id := self._state.session_id) and not self._state.running:
            self._drafts.take_back_if_abandoned(session_id)
        draft = self._drafts.get(session_id)
        self._prompt.set_draft(reduce(_without, self._outgoing(), draft.text))
        self._tray.restore(draft)

    def take_back(self) -> bool:
        """Have the queued messages in the prompt again. False if there are none."""
        if self._leaving or not (self.queue_row.display and (session_id := self._state.session_id)):
            return False
        self.save()
        taken = self._drafts.take_back(session_id, is_running_here=self._state.running)
        self.restore()
        self.show_queue()
        return taken

    def show_queue(self) -> None:
        session_id = self._state.session_id
        queue = self._drafts.queued(session_id) if session_id else []
        self.queue_row.display = bool(queue)
        if queue:
            texts = " · ".join(message.text[:200] for message in queue)
            row = f"{self._prompt.keys.label('history.older')} edits {len(queue)} queued: {texts}"
            self.queue_row.update(plain.line(row, "$text-muted"))

    def move_to(self, session_id: str) -> None:
        """The new session has been stored under this id, and its draft goes with it."""
        for each in self._leaving:
            each.session_id = each.session_id or session_id
        self.save()
        self._drafts.save(None, SessionMessage())

    @contextmanager
    def holding(self, text: str) -> Iterator[None]:
        """While a text is being sent it stays in the draft. If that fails, it goes back."""
        self._leaving.append(outgoing := _Outgoing(text, self._state.session_id))
        try:
            yield
        except BaseException:
            self._prompt.give_back(text)
            raise
        finally:
            self._leaving.remove(outgoing)
            self.save()
            if outgoing.session_id != self._state.session_id:  # The user has gone elsewhere.
                left = self._drafts.get(outgoing.session_id)
                left = left.model_copy(update={"text": _without(left.text, text)})
                self._drafts.save(outgoing.session_id, left)

    def _outgoing(self) -> list[str]:
        return [each.text for each in self._leaving if each.session_id == self._state.session_id]


def _without(draft: str, text: str) -> str:
    """The draft without the paragraphs that are `text`."""
    return f"\n\n{draft}\n\n".replace(f"\n\n{text}\n\n", "\n\n", 1)[2:-2]
