"""The theme, and moving about the screen."""

from contextlib import suppress

from agentdesk.domain.errors import DefinitionError
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.screen import ChatScreen
from agentdesk.ui.chat.sidebar_presenter import SidebarPresenter
from agentdesk.ui.dialogs.picker import Item, Picker
from agentdesk.ui.transcript.view import Transcript


async def theme(app: BaseApp, name: str) -> None:
    before = app.theme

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


async def to_sidebar(screen: ChatScreen, sidebar: SidebarPresenter) -> None:

    leaving = screen.sidebar.has_focus_within
    if leaving or not screen.sidebar.display:
        screen.toggle_class("toggled")
    screen.call_after_refresh((screen.prompt if leaving else sidebar.sessions).focus)


async def to_transcript(screen: ChatScreen) -> None:

    (screen.prompt if screen.transcript.has_focus else screen.transcript).focus()


async def page_up(transcript: Transcript) -> None:
    transcript.action_page(-1)


async def page_down(transcript: Transcript) -> None:
    transcript.action_page(1)
