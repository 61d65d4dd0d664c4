"""Brings the screen up to date with the engine's events and with changes from outside."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from agentdesk.domain import events
from agentdesk.domain.errors import AgentdeskError, DamagedStoreError, NotFoundError, StoreError
from agentdesk.domain.messages import MessageRole
from agentdesk.engine.loop.reply import UNSAVED
from agentdesk.service import runner
from agentdesk.service.watcher import InboxEvent, StoreChangedEvent

if TYPE_CHECKING:
    from agentdesk.ui.chat.chat import Chat

COMPLAINT_SECONDS = 15
OFFER_SECONDS = 300
_WAITING = events.StatusEvent("Waiting for the model")


class EngineEvents:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self.damage: DamagedStoreError | None = None
        self.unsaved: dict[int | None, str] = {}
        """The replies that the store refused, by their ids."""
        self.stopped = False
        """The screen is going, so events are no longer shown."""
        self._agent_files: object = None
        self._complaint = "", 0.0

    def hear(self, session_id: str | None, event: runner.RunnerEvent) -> None:
        if isinstance(event, events.MessageEvent) and event.message.error == UNSAVED:
            self.unsaved[event.message.id] = event.message.text
        if self.stopped:
            return
        try:
            self._take(session_id, event)
        except StoreError as error:  # The screen's reads must not stop the engine's clean-up.
            self._complain(error)

    async def watch(self) -> None:
        while True:
            try:
                await self._chat.live.watch()
            except AgentdeskError as error:
                self._complain(error)
                await asyncio.sleep(1)

    def check_agent_files(self) -> None:
        folder = self._chat.desk.folders.agents
        with suppress(OSError):
            files = {path.name: path.stat().st_mtime_ns for path in folder.glob("*.toml")}
            if files != self._agent_files:
                self._agent_files = files
                self._chat.show_agent()

    def check_writer(self) -> None:
        """A process that is killed in mid-reply changes nothing in the store."""
        chat = self._chat
        with suppress(StoreError):
            if chat.screen.transcript.written_elsewhere and chat.session:
                chat.screen.transcript.written_elsewhere = chat.session.is_busy_elsewhere()

    def _complain(self, error: AgentdeskError) -> None:
        """A fault of the store fails everything at once, and is told once in a while."""
        if isinstance(error, DamagedStoreError):
            self.damage = error
        said, when = self._complaint
        if str(error) != said or time.monotonic() - when > COMPLAINT_SECONDS:
            self._tell(str(error))

    def _tell(self, error: str) -> None:
        self._complaint = error, time.monotonic()
        self._chat.app.notify(error, severity="error")

    def _take(self, session_id: str | None, event: runner.RunnerEvent) -> None:
        chat, readout = self._chat, self._chat.readout
        here = session_id == chat.session_id
        match event:
            case InboxEvent():
                chat.overview.take(event)
                chat.show_calls()
            case StoreChangedEvent(restored=True):
                self._follow_restore()
            case StoreChangedEvent():
                self._follow_outside()
            case runner.QueueEvent():
                chat.composer.show_queue()
            case runner.BusyEvent(running, error):
                self._turn_changed(str(session_id), running, error)
            case events.ExtraEvent(reason=reason):
                offer = f"{reason} To install it: {chat.screen.keys.label('extras')}"
                chat.app.notify(offer, severity="warning", timeout=OFFER_SECONDS)
            case events.WarningEvent(text):
                chat.app.notify(text, severity="warning")
            case events.StatusEvent():
                readout.activity[session_id] = event
            case _:
                if here:
                    chat.screen.transcript.apply(event)
                if isinstance(event, events.MessageEvent):
                    if event.streaming:
                        readout.activity.setdefault(session_id, _WAITING)
                    readout.usage = (here and event.message.usage) or readout.usage
                elif not readout.activity.pop(session_id, None):
                    return
        readout.show()

    def _turn_changed(self, session_id: str, running: bool, error: str | None) -> None:
        chat = self._chat
        chat.readout.activity.pop(session_id, None)
        chat.readout.unanswered.discard(session_id)
        if error:
            self._tell(error)
        chat.readout.show()
        chat.overview.show_sessions()
        if running or not chat.session or session_id != chat.session.id:
            return
        if chat.composer.queue_row.display:
            chat.composer.save()
            chat.composer.restore()
            chat.composer.show_queue()
        if error and (last := chat.session.last()) and last.role == MessageRole.USER:
            chat.readout.unanswered.add(session_id)

    def _follow_outside(self) -> None:
        chat = self._chat
        try:
            if chat.session:
                chat.desk.store.sessions.get(chat.session.id)
        except NotFoundError:
            typed = chat.screen.prompt.value
            chat.show(None)
            chat.screen.prompt.give_back(typed)
            chat.app.notify("The session was deleted from elsewhere.", severity="warning")
        else:
            chat.reload()

    def _follow_restore(self) -> None:
        chat, prompt = self._chat, self._chat.screen.prompt
        typed, session = prompt.value, None
        with suppress(NotFoundError):
            session = chat.desk.session(chat.session.id) if chat.session else None
        chat.deleted.clear()
        self.damage = None
        chat.show(session)
        if typed not in prompt.value:
            prompt.give_back(typed)
        chat.app.clear_notifications()
        chat.app.notify("A backup has been restored.")
