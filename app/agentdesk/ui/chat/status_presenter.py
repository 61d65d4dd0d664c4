"""Works out what the status line shows."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from agentdesk.domain.events import StatusEvent
from agentdesk.domain.messages import Usage
from agentdesk.ui.chat.status import Status, who
from agentdesk.ui.widgets.key_hints import Hint

if TYPE_CHECKING:
    from agentdesk.ui.chat.chat import Chat

_GENERAL = (("help", "help"), ("palette", "commands"), ("session.new", "new"), ("search", "search"))
_IN_MESSAGES = (("copy", "copy"), ("edit", "edit"), ("fork", "fork"), ("find", "find"))
_IN_SESSIONS = (
    ("session.rename", "rename"),
    ("session.pin", "pin"),
    ("session.archive", "archive"),
    ("session.delete", "delete"),
)
_IN_AGENTS = (
    ("agent.edit", "edit"),
    ("agent.new", "new"),
    ("agent.duplicate", "copy"),
    ("agent.delete", "delete"),
)


class StatusPresenter:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self.activity: dict[str | None, StatusEvent] = {}
        """What each session's turn is waiting for."""
        self.unanswered: set[str | None] = set()
        """Sessions whose turn failed before there was a reply to show the failure."""
        self.usage: Usage | None = None
        self.chore: StatusEvent | None = None
        """Long work that is no turn. Any thread may set it, within `showing_chore`."""
        self._began: dict[tuple[str | None, str], float] = {}
        chat.screen.set_interval(1, self._tick)

    @contextmanager
    def showing_chore(self) -> Iterator[None]:
        timer = self._chat.screen.set_interval(0.2, self.show)
        try:
            yield
        finally:
            timer.stop()
            self.chore = None
            self.show()

    def show(self) -> None:
        chat, screen = self._chat, self._chat.screen
        waiting = len(chat.overview.needing_user())
        offered = [("stop", "stop")] * chat.running
        offered += [("retry", "try again")] * (chat.session_id in self.unanswered)
        offered += [("undelete", "undo")] * bool(chat.deleted)
        offered += [("approvals", f"{waiting} waiting")] * bool(waiting)
        local: dict[object, tuple[tuple[str, str], ...]] = {
            screen.transcript: _IN_MESSAGES,
            chat.overview.sessions: _IN_SESSIONS,
            chat.overview.agents: _IN_AGENTS,
        }
        offered += [*local.get(screen.focused, ()), *_GENERAL]
        hints = [Hint(screen.keys.label(a), text, partial(screen.act, a)) for a, text in offered]
        activity = self.activity.get(chat.session_id) or self.chore
        names = who(chat.spec)
        if run := chat.autonomous:
            names = f"auto {run.written}/{run.turns}{' paused' * run.paused} · {names}"
        screen.status.show(Status(names, activity, self._waited(), self.usage), hints[:5])

    def _tick(self) -> None:
        if self.activity:
            self.show()

    def _waited(self) -> int:
        """Seconds for which the open session has been at what it is doing."""
        now = time.monotonic()
        waits = [(session_id, event.text) for session_id, event in self.activity.items()]
        self._began = {wait: self._began.get(wait, now) for wait in waits}
        here = (began for wait, began in self._began.items() if wait[0] == self._chat.session_id)
        return int(now - next(here, now))
