"""Shows the open session across the main screen, and changes which one that is."""

import asyncio
from dataclasses import dataclass

from agentdesk.domain.errors import AgentdeskError
from agentdesk.domain.events import MessageEvent
from agentdesk.domain.specs import Overrides
from agentdesk.engine.agent_choice import Choice, NoAgentError, choose
from agentdesk.engine.desk import Desk
from agentdesk.engine.session.session import Session
from agentdesk.service.engine_thread import EngineThread
from agentdesk.service.sessions import Sessions
from agentdesk.ui.approval.pane import ApprovalPane
from agentdesk.ui.chat.composer import Composer
from agentdesk.ui.chat.screen import ChatScreen
from agentdesk.ui.chat.sidebar_presenter import SidebarPresenter
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.chat.status_presenter import StatusPresenter
from agentdesk.ui.widgets import plain


@dataclass
class SessionView:
    """Keeps the transcript, the draft, the calls, the sidebar and the status on one session."""

    state: ChatState
    _desk: Desk
    _engine: EngineThread
    _sessions: Sessions

    _screen: ChatScreen
    _composer: Composer
    _pane: ApprovalPane
    _sidebar: SidebarPresenter
    _status: StatusPresenter
    _shown: int = 0
    """Counts the changes of session."""

    def open(self, session_id: str | None) -> None:
        """Go to a session, or with None to a new one."""
        session = None if session_id is None else self._desk.session(session_id)
        self._composer.save()
        self.show(session)
        self._screen.prompt.focus()

    def show(self, session: Session | None) -> None:
        """Unlike `open`, it neither saves the draft nor moves the focus."""
        screen, self.state.session = self._screen, session
        self._shown += 1
        screen.transcript.show(session)
        screen.transcript.retry_hint = f"{screen.keys.label('retry')} tries again"
        self._composer.restore()
        self._show_details()

    def reload(self) -> None:
        """Read the open session again, after its branch or its details have changed."""
        self._screen.transcript.reload()
        self._show_details()

    async def begin(self) -> Session:
        """The open session with its agent, which are stored now if they are new."""
        state, shown = self.state, self._shown
        session, choice = state.session, state.choice
        if not session:
            session = await self._engine.run(self._desk.new_session, state.workspace)
            if shown == self._shown and not state.session:  # The user is still here.
                state.session = session
                self._screen.transcript.show(session)
                self._composer.move_to(session.id)
        if choice:
            await self._engine.run(choice.keep, session)
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError  # The app is closing, and no turn may begin now.
        return session

    async def assign(self, choice: Choice) -> None:
        """Use that agent here, and for the next new session."""
        choice.agent(self._desk)
        session, shown = self.state.session, self._shown
        async with self._screen.sending:  # A message that follows must find it in place.
            # A new session may have been stored meanwhile.
            if session := self.state.session if shown == self._shown else session:
                await self._engine.run(choice.keep, session)
            self.state.preferred = choice.agent_id, choice.overrides
            self.show_agent()

    def forget_agent(self, agent_id: str) -> None:
        if self.state.preferred[0] == agent_id:
            self.state.preferred = None, Overrides()
        self.show_agent()

    def show_agent(self) -> None:
        state, desk, keys = self.state, self._desk, self._screen.keys
        state.choice = state.spec = None
        try:
            state.choice = choose(desk, state.session, *(() if state.session else state.preferred))
            state.spec = state.choice.agent(desk).spec
            note = f"Write a message to {state.spec.id} below. {keys.label('help')} lists the keys."
        except NoAgentError:
            note = f"Press {keys.label('agent.switch')} to choose who answers."
        except AgentdeskError as error:
            note = str(error)
        self._screen.transcript.empty_text = note
        self._sidebar.show_agents()
        self._status.show()

    def show_calls(self) -> None:
        session_id = self.state.session_id
        self._pane.show([call for call in self._sidebar.calls if call.session_id == session_id])

    def show_writer(self) -> None:
        """Say whether a reply that the store holds as incomplete is still being written."""
        session_id = self.state.session_id
        is_claimed = session_id is not None and self._sessions.is_in_a_turn(session_id)
        self._screen.transcript.written_elsewhere = is_claimed and not self.state.running

    def _show_details(self) -> None:
        session, screen = self.state.session, self._screen
        recent = session.messages(session.length() - 8) if session else []
        self._status.usage = next((each.usage for each in reversed(recent) if each.usage), None)
        self.show_writer()
        if reply := self.state.replies.so_far(self.state.session_id):
            screen.transcript.apply(MessageEvent(reply, streaming=True))
        folder = plain.text(plain.folder(self.state.current_workspace))
        if screen.prompt.border_title != folder.markup:
            screen.prompt.border_title = folder
        self.show_calls()
        self._composer.show_queue()
        self.show_agent()
        self._sidebar.show_sessions()
