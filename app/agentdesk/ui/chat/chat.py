"""Joins the main screen to the engine: which session is open, and who answers in it."""

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agentdesk.domain import events
from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import AgentdeskError, StoreError
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.specs import AgentSpec, Overrides
from agentdesk.engine.agent_choice import Choice, NoAgentError, choose
from agentdesk.engine.desk import Desk, elsewhere, workspace_at
from agentdesk.engine.session.session import Session
from agentdesk.service import runner
from agentdesk.service.autonomous import AutonomousRun
from agentdesk.system.threads import in_thread
from agentdesk.ui.approval.pane import ApprovalPane
from agentdesk.ui.chat.completion import complete
from agentdesk.ui.chat.composer import Composer
from agentdesk.ui.chat.engine_events import EngineEvents
from agentdesk.ui.chat.sidebar_presenter import SidebarPresenter
from agentdesk.ui.chat.status_presenter import StatusPresenter
from agentdesk.ui.chat.suggestions import Suggestions
from agentdesk.ui.chat.warm_up import warm_up
from agentdesk.ui.files.tray import Tray
from agentdesk.ui.launch import Launch
from agentdesk.ui.widgets import plain

if TYPE_CHECKING:
    from agentdesk.ui.app import DeskApp

TIDY_SECONDS = 5
HISTORY = 200


class Chat:
    def __init__(self, app: "DeskApp", launch: Launch) -> None:
        self.app = app
        self.screen = app.main
        self.desk = Desk.user(built_in_only=launch.built_in_only)
        self._events = EngineEvents(self)
        self.live = runner.SessionRunner(self.desk, self._events.hear)
        self.overview = SidebarPresenter(self)
        self.composer: Composer = Composer(self)
        self.tray: Tray = Tray(self)
        self.readout = StatusPresenter(self)
        self.deleted: dict[str, float] = {}
        """Sessions whose deletion can still be undone, with when each was deleted."""
        self.plan_runs: dict[str, asyncio.Task[None]] = {}
        self.sought = ""
        """What was last looked for within a session."""
        self.pane = ApprovalPane(self.screen)
        self.sending = asyncio.Lock()
        """Keeps messages in the order in which they were sent."""
        self.session: Session | None = None
        """None is a new session, which is stored with its first message."""
        self.choice: Choice | None = None
        self.spec: AgentSpec | None = None
        """The chosen agent with its overrides, unless its file is broken."""
        self.workspace = workspace_at(None)
        """For new sessions, as `_preferred` is."""
        self._preferred = launch.agent_id, Overrides.parse(launch.overrides, "The options")
        self._launch = launch

    @property
    def session_id(self) -> str | None:
        return self.session.id if self.session else None

    @property
    def running(self) -> bool:
        return self.live.is_running(self.session_id)

    @property
    def current_workspace(self) -> Path:
        return self.session.info.workspace if self.session else self.workspace

    @property
    def autonomous(self) -> AutonomousRun | None:
        return self.live.autonomous.get(self.session_id)

    @property
    def shown_call(self) -> ToolCall | None:
        return self.pane.call

    async def start(self) -> None:
        """Open what the command line asked for. A wrong name raises."""
        launch, desk, session = self._launch, self.desk, None
        await in_thread(lambda: (desk.config, desk.store))
        desk.store.drafts.open_window()
        if launch.agent_id:
            desk.agents.source(launch.agent_id)
        if launch.session_id or launch.continue_last:
            session = desk.session(launch.session_id) if launch.session_id else desk.last_session()
            if launch.agent_id or launch.overrides:
                choose(desk, session, *self._preferred).keep(session)
            if notice := elsewhere(session):
                self.app.notify(notice, severity="warning")
        typed = self.screen.prompt.value
        self.show(session)
        self.screen.prompt.type_in(typed)

    async def settle_in(self) -> None:
        """The rest of the screen, which nothing that the user types has to wait for."""
        screen, overview, prompt = self.screen, self.overview, self.screen.prompt
        prompt.past_prompts = partial(self.desk.store.messages.recent_prompts, HISTORY)
        prompt.filter_paste, prompt.recalled = self.tray.pasted, self.tray.recalled
        prompt.take_back = self.composer.take_back
        prompt.suggestions = Suggestions(prompt, partial(complete, self))
        warming = asyncio.ensure_future(in_thread(warm_up, self.desk, self.spec))
        lists = overview.sessions, overview.agents, overview.inbox
        rows = self.composer.queue_row, prompt.suggestions, self.tray.row
        # The user may quit during any of these waits, and then nothing more can be mounted.
        if prompt.is_attached:
            await screen.sidebar.mount(*lists)
        if prompt.is_attached:
            await screen.mount(self.pane, *rows, before=prompt)
        if not prompt.is_attached:
            return
        self.composer.changed()
        screen.run_worker(self._events.watch(), group="watch")
        screen.set_interval(1, self._events.check_agent_files)
        screen.set_interval(1, self._events.check_writer)
        if not self.choice and not self.desk.agents.ids():
            screen.act("agent.add")
        await warming
        overview.show_agents()
        screen.set_timer(TIDY_SECONDS, partial(screen.perform, "sessions.tidy"))

    async def close(self) -> None:
        failure = self.app.failure or self._events.damage
        try:
            self.composer.save()
        except StoreError as error:
            failure = error
        if isinstance(failure, StoreError) and (draft := self.screen.prompt.draft):
            self.app.failure = StoreError(f"{failure}\nYour draft may not be saved:\n\n{draft}")
        self._events.stopped = True
        if stopping := [task for task in self.plan_runs.values() if task.cancel()]:
            await asyncio.wait(stopping)
        await self.live.aclose()
        self.desk.store.drafts.close_window()
        for message_id, text in self._events.unsaved.items():
            if text and message_id in self.desk.store.deferred:
                before = self.app.failure or failure or f"{self.desk.database} cannot be written."
                self.app.failure = StoreError(f"{before}\nThis reply was not saved:\n\n{text}")
        if self.deleted:
            from agentdesk.ui.commands.sessions import make_final

            for session_id in list(self.deleted):
                with suppress(AgentdeskError):
                    await make_final(self, session_id)

    def open(self, session: Session | None) -> None:
        self.composer.save()
        self.show(session)
        self.screen.prompt.focus()

    def begin_session(self) -> Session:
        """The open session, which is stored now if it is new."""
        if not self.session:
            self.session = self.desk.new_session(self.workspace)
            self.screen.transcript.show(self.session)
            self.desk.store.drafts.save_draft(None, SessionMessage())
        if self.choice:
            self.choice.keep(self.session)
        return self.session

    def assign(self, choice: Choice) -> None:
        """Use that agent here, and for the next new session."""
        choice.agent(self.desk)
        self._preferred = choice.agent_id, choice.overrides
        if self.session:
            choice.keep(self.session)
        self.show_agent()

    def forget_agent(self, agent_id: str) -> None:
        if self._preferred[0] == agent_id:
            self._preferred = None, Overrides()
        self.show_agent()

    def reload(self) -> None:
        """Read the open session again, after its branch or its details have changed."""
        self.screen.transcript.reload()
        self._show_details()

    def show_agent(self) -> None:
        self.choice = self.spec = None
        keys = self.screen.keys
        try:
            self.choice = choose(
                self.desk, self.session, *(() if self.session else self._preferred)
            )
            self.spec = self.choice.agent(self.desk).spec
            note = f"Write a message to {self.spec.id} below. {keys.label('help')} lists the keys."
        except NoAgentError:
            note = f"Press {keys.label('agent.switch')} to choose who answers."
        except AgentdeskError as error:
            note = str(error)
        self.screen.transcript.empty_text = note
        self.overview.show_agents()
        self.readout.show()

    def show(self, session: Session | None) -> None:
        """Unlike `open`, it neither saves the draft nor moves the focus."""
        self.session = session
        screen = self.screen
        screen.transcript.show(session)
        screen.transcript.retry_hint = f"{screen.keys.label('retry')} tries again"
        self.composer.restore()
        self._show_details()

    def _show_details(self) -> None:
        session, screen = self.session, self.screen
        recent = session.messages(session.length() - 8) if session else []
        self.readout.usage = next((each.usage for each in reversed(recent) if each.usage), None)
        screen.transcript.written_elsewhere = bool(session and session.is_busy_elsewhere())
        if session and session.reply:
            screen.transcript.apply(events.MessageEvent(session.reply.so_far(), streaming=True))
        folder = plain.text(plain.folder(self.current_workspace))
        if screen.prompt.border_title != folder.markup:
            screen.prompt.border_title = folder
        self.show_calls()
        self.composer.show_queue()
        self.show_agent()
        self.overview.show_sessions()

    def show_calls(self) -> None:
        self.pane.show([call for call in self.overview.calls if call.session_id == self.session_id])
