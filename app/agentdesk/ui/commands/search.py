"""Searching all sessions, and finding within one."""

from textual.content import Content, Span

from agentdesk.domain.text import printable
from agentdesk.service import branches
from agentdesk.service.engine_thread import EngineThread
from agentdesk.service.runner import SessionRunner
from agentdesk.service.sessions import Sessions
from agentdesk.store.search import Hit
from agentdesk.system.threads import in_thread
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.session_view import SessionView
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.commands.cursor import current
from agentdesk.ui.dialogs.dialog import Ask
from agentdesk.ui.dialogs.picker import Item, Picker
from agentdesk.ui.transcript.view import Transcript

_HITS = 30


async def everywhere(
    app: BaseApp,
    engine: EngineThread,
    runner: SessionRunner,
    sessions: Sessions,
    view: SessionView,
    transcript: Transcript,
    typed: str,
) -> None:
    async def find(text: str) -> list[Item[Hit]]:
        hits = await in_thread(sessions.search, text, _HITS) if text.strip() else []
        return [Item(hit, hit.title, below=_snippet(hit)) for hit in hits]

    advice = "Type words that appear in a title or a message of any session."
    picker = Picker("Search", find, no_match=advice, verb="open", typed=typed)
    if not (hit := await app.ask(picker)):
        return
    view.open(hit.session_id)
    if hit.message_id is None or hit.depth is None or not (session := view.state.session):
        return
    if not branches.is_current(session, hit.message_id):
        await engine.run(branches.switch_to, runner, session, hit.message_id)
        view.reload()
    transcript.jump_to(hit.depth, [hit.snippet[a:b] for a, b in hit.ranges])


async def within(
    app: BaseApp, state: ChatState, sessions: Sessions, transcript: Transcript, typed: str
) -> None:
    question = Ask("Find in this session", value=state.sought, proposal=True)
    if text := typed or await app.ask(question):
        state.sought = text
        await _step(app, state, sessions, transcript, -1, inclusive=True)


async def older(app: BaseApp, state: ChatState, sessions: Sessions, transcript: Transcript) -> None:
    await _step(app, state, sessions, transcript, -1)


async def newer(app: BaseApp, state: ChatState, sessions: Sessions, transcript: Transcript) -> None:
    await _step(app, state, sessions, transcript, 1)


async def _step(
    app: BaseApp,
    state: ChatState,
    sessions: Sessions,
    transcript: Transcript,
    step: int,
    *,
    inclusive: bool = False,
) -> None:
    """To the next message with a match in that direction, going round at the end."""
    keys = app.keys
    assert state.session
    here = current(transcript).depth
    depths = await in_thread(sessions.find, state.session.id, state.sought)
    app.clear_notifications()
    if not depths:
        return app.notify(f"“{state.sought}” is not on this branch.")
    ordered = depths[::step]
    depth = next((each for each in ordered if (each - here) * step > -inclusive), ordered[0])
    transcript.focus().jump_to(depth, [state.sought])
    place = f"Message {depths.index(depth) + 1} of {len(depths)} with a match."
    app.notify(f"{place} {keys.label('find.older')} older, {keys.label('find.newer')} newer.")


def _snippet(hit: Hit) -> Content | None:
    if hit.message_id is None:
        return None
    marks = [Span(start, stop, "bold $text-warning") for start, stop in hit.ranges]
    return Content(printable(hit.snippet), [Span(0, len(hit.snippet), "$text-muted"), *marks])
