"""Works out what the status line shows."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from agentdesk.domain.events import StatusEvent
from agentdesk.domain.messages import Usage
from agentdesk.service.engine_thread import EngineThread
from agentdesk.service.runner import SessionRunner
from agentdesk.ui.chat.screen import ChatScreen
from agentdesk.ui.chat.sidebar_presenter import SidebarPresenter
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.chat.status import Status, who
from agentdesk.ui.widgets.key_hints import Hint

_LOCKED = StatusEvent("Waiting for the database, which is locked")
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
    """Fills the status line: who answers, what is being waited for, and the keys that now help."""

    def __init__(
        self,
        state: ChatState,
        runner: SessionRunner,
        engine: EngineThread,
        screen: ChatScreen,
        sidebar: SidebarPresenter,
    ) -> None:
        self._state = state
        self._runner = runner
        self._engine = engine
        self._screen = screen
        self._sidebar = sidebar
        self._is_locked = False
        self.activity: dict[str | None, StatusEvent] = {}
        """What each session's turn is waiting for."""
        self.unanswered: set[str | None] = set()
        """Sessions whose turn failed before there was a reply to show the failure."""
        self.usage: Usage | None = None
        self.chore: StatusEvent | None = None
        """Long work that is no turn. Any thread may set it, within `showing_chore`."""
        self._began: dict[tuple[str | None, str], float] = {}
        screen.set_interval(1, self._tick)

    @contextmanager
    def showing_chore(self) -> Iterator[None]:
        timer = self._screen.set_interval(0.2, self.show)
        try:
            yield
        finally:
            timer.stop()
            self.chore = None
            self.show()

    def show(self) -> None:
        state, screen = self._state, self._screen
        waiting = len(self._sidebar.needing_user())
        offered = [("stop", "stop")] if state.running else []
        offered += [("retry", "try again")] if state.session_id in self.unanswered else []
        offered += [("undelete", "undo")] if state.deleted else []
        offered += [("approvals", f"{waiting} waiting")] if waiting else []
        local: dict[object, tuple[tuple[str, str], ...]] = {
            screen.transcript: _IN_MESSAGES,
            self._sidebar.sessions: _IN_SESSIONS,
            self._sidebar.agents: _IN_AGENTS,
        }
        offered += [*local.get(screen.focused, ()), *_GENERAL]
        hints = [
            Hint(screen.keys.label(a), text, partial(screen.commands.act, a)) for a, text in offered
        ]
        self._is_locked = self._engine.waits_for_store
        activity = _LOCKED if self._is_locked else self.activity.get(state.session_id) or self.chore
        names = who(state.spec)
        if run := self._runner.autonomous.get(state.session_id):
            names = f"auto {run.written}/{run.turns}{' paused' * run.paused} · {names}"
        screen.status.show(Status(names, activity, self._waited(), self.usage), hints[:5])

    def _tick(self) -> None:
        if self.activity or self._is_locked or self._engine.waits_for_store:
            self.show()

    def _waited(self) -> int:
        """Seconds for which the open session has been at what it is doing."""
        now = time.monotonic()
        waits = [(session_id, event.text) for session_id, event in self.activity.items()]
        self._began = {wait: self._began.get(wait, now) for wait in waits}
        here = (began for wait, began in self._began.items() if wait[0] == self._state.session_id)
        return int(now - next(here, now))
