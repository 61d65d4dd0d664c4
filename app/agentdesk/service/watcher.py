"""Watches the store for a long-lived interface: what waits, and which sessions can go on."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.events import CallEvent
from agentdesk.engine.desk import Desk
from agentdesk.engine.inbox import needs_a_person
from agentdesk.engine.session.session import Session
from agentdesk.store.deferred_writes import RETRY_SECONDS
from agentdesk.store.store import RESTORED
from agentdesk.system.threads import on_this_loop

WATCH_SECONDS = 0.3


@dataclass(frozen=True, slots=True)
class InboxEvent:
    """What waits, in all sessions. `fresh` are those that have just begun to need the user."""

    calls: list[ToolCall]
    resumable: list[str]
    fresh: list[ToolCall]


@dataclass(frozen=True, slots=True)
class StoreChangedEvent:
    """The store has changed, and no turn here told of it. If `restored`, open sessions anew."""

    restored: bool = False


WatcherEvent = CallEvent | InboxEvent | StoreChangedEvent


class StoreWatcher:
    """Polls the store, reports the inbox, and resumes the sessions that can go on.

    `is_running` and `resume` concern the turns of this process.
    """

    def __init__(
        self,
        desk: Desk,
        listener: Callable[[str | None, WatcherEvent], None],
        is_running: Callable[[str], bool],
        resume: Callable[[Session], None],
    ) -> None:
        self._desk = desk
        self._listener = listener
        self._is_running = is_running
        self._resume = resume
        self._known: dict[str, ToolCall] | None = None
        self._resumable: list[str] = []
        self._due: set[str] = set()
        """Sessions in which something was decided or has finished while we were watching."""
        self._stopped: set[str] = set()
        """Sessions that the user has stopped since the last survey."""
        self._restore: str | None = None
        self._changed = asyncio.Event()
        self._wake: Callable[[], None] = self._changed.set

    def poll_now(self) -> None:
        """Any thread may ask."""
        self._wake()

    def leave_alone(self, session_id: str) -> None:
        """The user has stopped its turn, so what that moved is no reason to go on."""
        self._stopped.add(session_id)

    async def run(self) -> None:
        """Report the inbox, and act on what changes in it. What was there at the start waits."""
        store, version, next_try = self._desk.store, None, 0.0
        loop = asyncio.get_running_loop()
        self._wake = on_this_loop(self._changed.set)
        while True:
            if store.deferred and loop.time() >= next_try:
                with store.database.without_waiting():
                    store.deferred.retry()
                next_try = loop.time() + RETRY_SECONDS
            before, version = version, (store.database.outside_version(), store.deferred.retried)
            jobs = any(call.state is CallState.RUNNING for call in (self._known or {}).values())
            if before != version or jobs or self._due or self._changed.is_set():
                self._changed.clear()
                self._survey()
            if before not in (None, version):
                self._listener(None, StoreChangedEvent())
            nap = loop.create_task(self._changed.wait())
            try:
                await asyncio.wait([nap], timeout=WATCH_SECONDS)
            finally:
                nap.cancel()

    def _survey(self) -> None:
        store = self._desk.store
        now = {call.id: call for call in store.calls.unsettled()}
        self._notice_restore()  # After the calls, so that restored ones never pass for news.
        first, known = self._known is None, self._known or {}
        moved = [c for c in now.values() if c.id not in known or known[c.id].state != c.state]
        if not first:
            self._due |= {call.session_id for call in moved if not needs_a_person(call)}
        self._due -= self._stopped
        self._stopped.clear()
        # A session in mid-turn stays due, as that turn may end without having seen the change.
        idle = {
            each
            for each in self._due
            if not (self._is_running(each) or store.sessions.is_claimed(each))
        }
        self._due -= idle
        resumable = self._desk.inbox.resumable(now.values())
        for session_id in idle.intersection(resumable):
            if store.sessions.get(session_id).is_users_own:
                self._resume(self._desk.session(session_id))
        resumable = [each for each in resumable if not self._is_running(each)]
        if first or now != known or resumable != self._resumable:
            self._known, self._resumable = now, resumable
            for call in (known | now).values():
                if known.get(call.id) != now.get(call.id) and store.calls.state(call.id):
                    self._listener(call.session_id, CallEvent(store.calls.get(call.id)))
            calls = [call for call in now.values() if not call.state.ended]
            fresh = [] if first else [call for call in moved if needs_a_person(call)]
            self._listener(None, InboxEvent(calls, resumable, fresh))

    def _notice_restore(self) -> None:
        """What a backup brings back waits, like what was there at the start."""
        before, self._restore = self._restore, self._desk.store.recall(RESTORED)
        if before != self._restore and self._known is not None:
            self._known = None
            self._due.clear()
            self._desk.forget_sessions()
            self._listener(None, StoreChangedEvent(restored=True))
