"""Searching all sessions, and finding within one."""

from textual.content import Content, Span

from agentdesk.domain.text import printable
from agentdesk.service.sessions import Sessions
from agentdesk.store.search import Hit
from agentdesk.system.threads import in_thread
from agentdesk.ui.chat.chat import Chat
from agentdesk.ui.commands.cursor import current
from agentdesk.ui.dialogs.dialog import Ask
from agentdesk.ui.dialogs.picker import Item, Picker

_HITS = 30


async def everywhere(chat: Chat, typed: str) -> None:
    shelf = Sessions(chat.desk)

    async def find(text: str) -> list[Item[Hit]]:
        hits = await in_thread(shelf.search, text, _HITS) if text.strip() else []
        return [Item(hit, hit.title, below=_snippet(hit)) for hit in hits]

    advice = "Type words that appear in a title or a message of any session."
    picker = Picker("Search", find, no_match=advice, verb="open", typed=typed)
    if not (hit := await chat.app.ask(picker)):
        return
    session = chat.desk.session(hit.session_id)
    chat.open(session)
    if hit.message_id is None or hit.depth is None:
        return
    if not session.store.messages.is_current(session.id, hit.message_id):
        chat.live.require_idle(session)
        session.switch_to(hit.message_id)
        chat.reload()
    chat.screen.transcript.jump_to(hit.depth, [hit.snippet[a:b] for a, b in hit.ranges])


async def within(chat: Chat, typed: str) -> None:
    question = Ask("Find in this session", value=chat.sought, proposal=True)
    if text := typed or await chat.app.ask(question):
        chat.sought = text
        await _step(chat, -1, inclusive=True)


async def older(chat: Chat, _: str) -> None:
    await _step(chat, -1)


async def newer(chat: Chat, _: str) -> None:
    await _step(chat, 1)


async def _step(chat: Chat, step: int, *, inclusive: bool = False) -> None:
    """To the next message with a match in that direction, going round at the end."""
    transcript, keys = chat.screen.transcript, chat.screen.keys
    assert chat.session
    here = current(chat).depth
    depths = await in_thread(Sessions(chat.desk).find, chat.session.id, chat.sought)
    chat.app.clear_notifications()
    if not depths:
        return chat.app.notify(f"“{chat.sought}” is not on this branch.")
    ordered = depths[::step]
    depth = next((each for each in ordered if (each - here) * step > -inclusive), ordered[0])
    transcript.focus().jump_to(depth, [chat.sought])
    place = f"Message {depths.index(depth) + 1} of {len(depths)} with a match."
    chat.app.notify(f"{place} {keys.label('find.older')} older, {keys.label('find.newer')} newer.")


def _snippet(hit: Hit) -> Content | None:
    if hit.message_id is None:
        return None
    marks = [Span(start, stop, "bold $text-warning") for start, stop in hit.ranges]
    return Content(printable(hit.snippet), [Span(0, len(hit.snippet), "$text-muted"), *marks])
