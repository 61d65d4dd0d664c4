"""The theme, and moving about the screen."""

from contextlib import suppress

from agentdesk.domain.errors import DefinitionError
from agentdesk.ui.chat.chat import Chat
from agentdesk.ui.dialogs.picker import Item, Picker


async def theme(chat: Chat, name: str) -> None:
    app, before = chat.app, chat.app.theme

    def preview(name: str) -> None:
        with suppress(DefinitionError):
            app.apply_theme(name)

    items = [Item(each, each) for each in app.themes.names()]
    picker = Picker("Theme", items, start=before, preview=preview)
    picker.styles.background = "transparent"
    chosen = name or await app.ask(picker)
    app.theme = before
    if chosen:
        app.apply_theme(chosen)
        app.themes.remember(chosen)


async def sidebar(chat: Chat, _: str) -> None:
    screen = chat.screen
    leaving = screen.sidebar.has_focus_within
    if leaving or not screen.sidebar.display:
        screen.toggle_class("toggled")
    screen.call_after_refresh((screen.prompt if leaving else chat.overview.sessions).focus)


async def transcript(chat: Chat, _: str) -> None:
    screen = chat.screen
    (screen.prompt if screen.transcript.has_focus else screen.transcript).focus()


async def page_up(chat: Chat, _: str) -> None:
    chat.screen.transcript.action_page(-1)


async def page_down(chat: Chat, _: str) -> None:
    chat.screen.transcript.action_page(1)
