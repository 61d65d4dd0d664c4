"""Builds the parts that join the main screen to the engine, starts them, and closes them."""

import asyncio
from contextlib import suppress
from functools import partial

from agentdesk.domain.errors import AgentdeskError, StoreError
from agentdesk.domain.specs import Overrides
from agentdesk.engine.agent_choice import choose
from agentdesk.engine.desk import Desk, elsewhere
from agentdesk.service.drafts import Drafts
from agentdesk.service.engine_thread import EngineThread
from agentdesk.service.runner import SessionRunner
from agentdesk.service.sessions import Sessions
from agentdesk.system.threads import in_thread
from agentdesk.ui.actions import Situation
from agentdesk.ui.approval.pane import ApprovalPane
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.completion import Completer
from agentdesk.ui.chat.composer import Composer
from agentdesk.ui.chat.engine_events import EngineEvents
from agentdesk.ui.chat.screen import ChatScreen
from agentdesk.ui.chat.session_view import SessionView
from agentdesk.ui.chat.sidebar_presenter import SidebarPresenter
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.chat.status_presenter import StatusPresenter
from agentdesk.ui.chat.suggestions import Suggestions
from agentdesk.ui.chat.tray import Tray
from agentdesk.ui.chat.warm_up import warm_up
from agentdesk.ui.options import Launch

TIDY_SECONDS = 5


def open_desk(launch: Launch) -> Desk:
    """The user's desk, with its settings read and its store open. It blocks."""
    desk = Desk.user(built_in_only=launch.built_in_only)
    _ = desk.config, desk.call_states
    return desk


class Chat:
    """The one place that knows every part. No part and no command knows it."""

    def __init__(self, app: BaseApp, screen: ChatScreen, desk: Desk, launch: Launch) -> None:
        self._app, self._screen, self._launch, self.desk = app, screen, launch, desk
        commands, prompt = screen.commands, screen.prompt
        overrides = Overrides.parse(launch.overrides, "The options")
        state = self.state = ChatState(launch.agent_id, overrides)
        engine = self.engine = EngineThread(desk)
        sessions = self.sessions = Sessions(desk)
        self.runner = SessionRunner(desk, engine.on_screen(lambda *a: self._events.hear(*a)))
        failed = engine.on_screen(lambda error: self._events.draft_failed(error))
        drafts = self.drafts = Drafts(desk, engine.post, failed)
        self.tray = Tray(state, desk, drafts, prompt, partial(commands.perform, "files.open_chip"))
        attach = partial(commands.perform, "files.attach_mentions")
        composer = self.composer = Composer(state, drafts, prompt, self.tray, attach)
        self.pane = ApprovalPane(screen.keys, commands.act, prompt.focus)
        sidebar = self.sidebar = SidebarPresenter(state, desk, sessions, screen)
        status = self.status = StatusPresenter(state, self.runner, engine, screen, sidebar)
        view = self.view = SessionView(
            state, desk, engine, sessions, screen, composer, self.pane, sidebar, status
        )
        self._events: EngineEvents = EngineEvents(
            app, desk, state, screen, view, composer, sidebar, status
        )
        completer = Completer(state, desk, commands, app.themes, prompt)
        self._suggestions = Suggestions(prompt, completer.complete)
        screen.closing = engine.aclose

    async def start(self) -> None:
        """Open what the command line asked for, and let commands run. A wrong name raises."""
        launch, desk, screen, session = self._launch, self.desk, self._screen, None
        if launch.agent_id:
            desk.agents.source(launch.agent_id)
        if launch.session_id or launch.continue_last:
            session = desk.session(launch.session_id) if launch.session_id else desk.last_session()
            if launch.agent_id or launch.overrides:
                await self.engine.run(choose(desk, session, *self.state.preferred).keep, session)
            if notice := elsewhere(session):
                self._app.notify(notice, severity="warning")
        typed = screen.prompt.value
        self.view.show(session)
        screen.prompt.type_in(typed)
        screen.typed = self.tray.changed = self._typed
        screen.focus_moved, screen.closing = self.status.show, self._close
        services = desk, self.engine, self.runner, self.sessions, self.state
        shown = self.view, self.composer, self.tray, self.pane, self.sidebar, self.status
        widgets = self._app, screen, screen.prompt, screen.transcript
        screen.commands.start([*services, *shown, *widgets], self._situation)

    async def settle_in(self) -> None:
        """The rest of the screen, which nothing that the user types has to wait for."""
        screen, sidebar, prompt = self._screen, self.sidebar, self._screen.prompt
        prompt.past_prompts = self.sessions.recent_prompts
        prompt.filter_paste, prompt.recalled = self.tray.pasted, self.tray.recalled
        prompt.take_back, prompt.take_key = self.composer.take_back, self._suggestions.take_key
        warming = asyncio.ensure_future(in_thread(warm_up, self.desk, self.state.spec))
        rows = self.composer.queue_row, self._suggestions, self.tray.row
        # The user may quit during any of these waits, and then nothing more can be mounted.
        if prompt.is_attached:
            await screen.sidebar.mount(sidebar.sessions, sidebar.agents, sidebar.inbox)
        if prompt.is_attached:
            await screen.mount(self.pane, *rows, before=prompt)
        if not prompt.is_attached:
            return
        self._typed()
        watch = partial(self.engine.run, self.runner.watch)
        screen.run_worker(self._events.keep_watching(watch), group="watch")
        screen.set_interval(1, self._events.check_agent_files)
        screen.set_interval(1, self._events.check_writer)
        if not self.state.choice and not self.desk.agents.ids():
            screen.commands.act("agent.add")
        await warming
        sidebar.show_agents()
        screen.set_timer(TIDY_SECONDS, partial(screen.commands.perform, "sessions.tidy"))

    def _typed(self) -> None:
        if self._suggestions.is_attached:
            self._suggestions.follow_prompt()
        self.composer.changed()

    def _situation(self) -> Situation:
        state, call = self.state, self.pane.call
        return Situation(
            has_agent=state.spec is not None,
            has_session=bool(self.sidebar.sessions.key or state.session),
            has_message=bool(state.session and self._screen.transcript.current),
            is_running=state.running,
            has_files=bool(self.tray.chips),
            can_undelete=bool(state.deleted),
            has_search=bool(state.sought),
            call_state=call.state if call else None,
        )

    async def _close(self) -> None:
        """Stop all work, and leave whatever could not be stored in the app's `failure`."""
        app, engine = self._app, self.engine
        engine.hurry()
        self._events.stopped = True
        self.composer.save()
        if stopping := [task for task in self.state.plan_runs.values() if task.cancel()]:
            await asyncio.wait(stopping)
        await engine.run(self.runner.aclose)
        self.composer.save()  # A message that was on its way has now been sent, or has come back.
        failure = app.failure or self._events.damage
        try:
            await engine.run(self.drafts.flush)
        except StoreError as error:
            failure = error
        draft = "\n\n".join(self.drafts.unwritten()) or self._screen.prompt.draft
        if isinstance(failure, StoreError) and draft:
            app.failure = StoreError(f"{failure}\nYour draft may not be saved:\n\n{draft}")
        await engine.aclose()
        self.drafts.close()
        for message_id, text in self._events.unsaved.items():
            if text and self.runner.is_unsaved(message_id):
                before = app.failure or failure or f"{self.desk.database} cannot be written."
                app.failure = StoreError(f"{before}\nThis reply was not saved:\n\n{text}")
        while self.state.deleted:
            with suppress(AgentdeskError):
                await in_thread(self.sessions.purge, self.state.deleted.popitem()[0])
