"""Keeps the sidebar, the terminal's title and the bell in step with the desk."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from textual.content import Content

from agentdesk.domain.call_labels import JOB_SYMBOL
from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import NotFoundError
from agentdesk.domain.sessions import SessionInfo
from agentdesk.engine.desk import Desk
from agentdesk.engine.inbox import needs_a_person
from agentdesk.service.sessions import Sessions
from agentdesk.service.watcher import InboxEvent
from agentdesk.ui.approval.looks import look_of
from agentdesk.ui.chat.screen import ChatScreen
from agentdesk.ui.chat.sidebar import AgentList, Row, SessionList, SideList
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.terminal import set_title
from agentdesk.ui.widgets import plain

LISTED = 50
"""Sessions, and calls, in the sidebar. The pickers have them all."""
_NO_MARK = Content()


class SidebarPresenter:
    """Fills the sidebar's lists of sessions, agents and waiting calls."""

    def __init__(
        self, state: ChatState, desk: Desk, sessions: Sessions, screen: ChatScreen
    ) -> None:
        self._state = state
        self._desk = desk
        self._sessions = sessions
        self._screen = screen
        self._act = screen.commands.act
        self.sessions = SessionList("Sessions")
        self.agents = AgentList("Agents")
        self.inbox = SideList("Inbox")
        self.calls: list[ToolCall] = []
        """What is worth a place in the inbox. A sync call that just runs is not."""
        self.resumable: list[str] = []
        self._title = ""

    def take(self, event: InboxEvent) -> None:
        self.calls = [call for call in event.calls if look_of(call)]
        self.resumable = event.resumable
        if event.fresh:
            self._screen.app.bell()
        rows = self.inbox_rows(LISTED)
        if len(self.calls) > LISTED:
            rows.append(_advice("  All that wait…", partial(self._act, "inbox")))
        self.inbox.show(rows or [_advice("Nothing waits for you.", lambda: None)])
        self.show_sessions()

    def needing_user(self, session_id: str | None = None) -> list[ToolCall]:
        return [
            call
            for call in self.calls
            if needs_a_person(call) and session_id in (None, call.session_id)
        ]

    def inbox_rows(self, most_calls: int | None = None) -> list[Row]:
        rows = []
        for call in self.calls[:most_calls]:
            look = look_of(call)
            assert look
            label = Content.assemble((look.symbol, look.colour), " ", plain.line(call.tool_name))
            state = look.word if call.progress is None or call.state != "running" else ""
            mark = plain.text(state or plain.bar(call.progress or 0), "$text-muted")
            rows.append(Row(call.id, label, mark, partial(self._act, "approvals", call.id)))
        for session_id in self.resumable:
            title = self._title_of(session_id)
            label = Content.assemble(("▶ ", "$text-success"), plain.line(title))
            resume = partial(self._act, "approvals", session_id)
            rows.append(Row(session_id, label, plain.text("resume", "$text-muted"), resume))
        return rows

    def show_sessions(self) -> None:
        listed = self._sessions.listed(limit=LISTED + 1)
        asking = Counter(call.session_id for call in self.needing_user())
        busy = {call.session_id for call in self.calls}
        rows = [self._session_row(info, asking, busy) for info in listed[:LISTED]]
        if len(listed) > LISTED:
            rows.append(_advice("  All sessions…", partial(self._act, "session.open")))
        start = _advice("Send a message to begin.", self._screen.prompt.focus)
        self.sessions.show(rows or [start], self._state.session_id)
        waiting = asking.total()
        title = f"({waiting}) agentdesk" if waiting else "agentdesk"
        if title != self._title:
            self._title = title
            set_title(self._screen.app, title)

    def show_agents(self) -> None:
        current = self._state.choice.agent_id if self._state.choice else None
        agents = self._desk.agents
        rows = [
            Row(
                agent_id,
                _label(agent_id, agent_id == current),
                plain.text("plugin" if agents.shipped(agent_id) else "", "$text-muted"),
                partial(self._act, "agent.switch", agent_id),
            )
            # Start-up does not wait for those of plugins.
            for agent_id in (agents.ids() if self._desk.installed.is_known else agents.own_ids())
        ]
        adding = _advice("+ Add a model", partial(self._act, "agent.add"))
        self.agents.show([*rows, adding], current)

    def _session_row(self, info: SessionInfo, asking: Counter[str], busy: set[str]) -> Row:
        session_id = info.session_id
        if waiting := asking[session_id]:
            mark = plain.text(f"!{waiting}", "$text-warning")
        elif session_id in self._state.busy or session_id in busy:
            mark = plain.text(JOB_SYMBOL, "$text-primary")
        else:
            mark = plain.text("★" if info.pinned else "", "$text-muted")
        label = _label(info.title or "Untitled", session_id == self._state.session_id)
        return Row(session_id, label, mark, partial(self._act, "session.open", session_id))

    def _title_of(self, session_id: str) -> str:
        try:
            return self._sessions.info(session_id).title
        except NotFoundError:  # It was deleted while the news of it was on its way.
            return ""


def _label(text: str, current: bool) -> Content:
    if current:
        return Content.assemble(("● ", "$text-primary"), plain.line(text, "bold"))
    return "  " + plain.line(text)


def _advice(text: str, choose: Callable[[], object]) -> Row:
    return Row("", plain.text(text, "$text-muted"), _NO_MARK, choose)
