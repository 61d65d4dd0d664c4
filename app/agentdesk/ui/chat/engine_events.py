"""Brings the screen up to date with the engine's events and with changes from outside."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from agentdesk.domain import events
from agentdesk.domain.errors import AgentdeskError, DamagedStoreError, NotFoundError, StoreError
from agentdesk.domain.messages import MessageRole
from agentdesk.engine.desk import Desk
from agentdesk.service.runner import BusyEvent, QueueEvent, RunnerEvent
from agentdesk.service.watcher import InboxEvent, StoreChangedEvent
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.composer import Composer
from agentdesk.ui.chat.screen import ChatScreen
from agentdesk.ui.chat.session_view import SessionView
from agentdesk.ui.chat.sidebar_presenter import SidebarPresenter
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.chat.status_presenter import StatusPresenter

COMPLAINT_SECONDS = 15
OFFER_SECONDS = 300
_WAITING = events.StatusEvent("Waiting for the model")


@dataclass
class EngineEvents:
    """Takes each event of the session runner, on the screen's loop, to the part that shows it."""

    _app: BaseApp
    _desk: Desk
    _state: ChatState
    _screen: ChatScreen
    _view: SessionView
    _composer: Composer
    _sidebar: SidebarPresenter
    _status: StatusPresenter
    damage: DamagedStoreError | None = None
    unsaved: dict[int | None, str] = field(default_factory=dict)
    """The replies that the store refused, by their ids."""
    stopped: bool = False
    """The screen is going, so events are no longer shown."""
    _agent_files: object = None
    _complaint: tuple[str, float] = "", 0.0

    def hear(self, session_id: str | None, event: RunnerEvent) -> None:
        if isinstance(event, events.MessageEvent) and not event.saved:
            self.unsaved[event.message.id] = event.message.text
        if self.stopped or not self._screen.prompt.is_attached:
            return
        try:
            self._state.replies.take(session_id, event)
            self._take(session_id, event)
        except StoreError as error:
            self._complain(error)
        except NotFoundError:
            pass  # The session was deleted while the event was on its way, and more news follows.
        except Exception as error:  # noqa: BLE001 (no task is here to fail with it)
            self._app.fail(error)

    def draft_failed(self, error: StoreError) -> None:
        if not self.stopped:
            self._app.clear_notifications()
            self._app.notify(f"The draft could not be saved. {error}", severity="error")

    async def keep_watching(self, watch: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await watch()
            except AgentdeskError as error:
                if self.stopped:
                    return
                self._complain(error)
                await asyncio.sleep(1)

    def check_agent_files(self) -> None:
        folder = self._desk.folders.agents
        with suppress(OSError):
            files = {path.name: path.stat().st_mtime_ns for path in folder.glob("*.toml")}
            if files != self._agent_files:
                self._agent_files = files
                self._view.show_agent()

    def check_writer(self) -> None:
        """A process that is killed in mid-reply changes nothing in the store."""
        with suppress(StoreError):
            if self._screen.transcript.written_elsewhere:
                self._view.show_writer()

    def _complain(self, error: AgentdeskError) -> None:
        """A fault of the store fails everything at once, and is told once in a while."""
        if isinstance(error, DamagedStoreError):
            self.damage = error
        said, when = self._complaint
        if str(error) != said or time.monotonic() - when > COMPLAINT_SECONDS:
            self._tell(str(error))

    def _tell(self, error: str) -> None:
        self._complaint = error, time.monotonic()
        self._app.notify(error, severity="error")

    def _take(self, session_id: str | None, event: RunnerEvent) -> None:
        status, here = self._status, session_id == self._state.session_id
        match event:
            case InboxEvent():
                self._sidebar.take(event)
                self._view.show_calls()
            case StoreChangedEvent(restored=True):
                self._follow_restore()
            case StoreChangedEvent():
                self._follow_outside()
            case QueueEvent():
                self._composer.show_queue()
            case BusyEvent(running, error):
                self._busy_changed(session_id, running, error)
            case events.TurnStartEvent() | events.TurnEndEvent():
                return
            case events.ExtraEvent(reason=reason):
                offer = f"{reason} To install it: {self._screen.keys.label('extras')}"
                self._app.notify(offer, severity="warning", timeout=OFFER_SECONDS)
            case events.WarningEvent(text):
                self._app.notify(text, severity="warning")
            case events.StatusEvent():
                status.activity[session_id] = event
            case _:
                if here:
                    self._screen.transcript.apply(event)
                if isinstance(event, events.MessageEvent):
                    if event.streaming:
                        status.activity.setdefault(session_id, _WAITING)
                    status.usage = (here and event.message.usage) or status.usage
                elif not status.activity.pop(session_id, None):
                    return
        status.show()

    def _busy_changed(self, session_id: str | None, running: bool, error: str | None) -> None:
        state, status, composer = self._state, self._status, self._composer
        (state.busy.add if running else state.busy.discard)(session_id)
        status.activity.pop(session_id, None)
        status.unanswered.discard(session_id)
        if error:
            self._tell(error)
        status.show()
        self._sidebar.show_sessions()
        if running or not state.session or session_id != state.session.id:
            return
        if composer.queue_row.display:
            composer.save()
            composer.restore()
            composer.show_queue()
        if error and (last := state.session.last()) and last.role == MessageRole.USER:
            status.unanswered.add(session_id)

    def _follow_outside(self) -> None:
        prompt = self._screen.prompt
        try:
            if session_id := self._state.session_id:
                self._desk.session(session_id)
        except NotFoundError:
            if session_id in self._state.deleted:
                return  # This app is deleting it, and leaves it once that is done.
            typed = prompt.value
            self._view.show(None)
            prompt.give_back(typed)
            self._app.notify("The session was deleted from elsewhere.", severity="warning")
        else:
            self._view.reload()

    def _follow_restore(self) -> None:
        state, prompt = self._state, self._screen.prompt
        typed, session = prompt.value, None
        with suppress(NotFoundError):
            session = self._desk.session(state.session.id) if state.session else None
        state.deleted.clear()
        self.damage = None
        self._view.show(session)
        if typed not in prompt.value:
            prompt.give_back(typed)
        self._app.clear_notifications()
        self._app.notify("A backup has been restored.")
