"""Taking text out of the app, and writing it elsewhere."""

import click

from agentdesk.domain.errors import AgentdeskError
from agentdesk.system.files import write_private
from agentdesk.system.threads import in_thread
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.composer import Composer
from agentdesk.ui.chat.prompt import PromptBox
from agentdesk.ui.clipboard import copy_natively
from agentdesk.ui.dialogs.dialog import Confirm
from agentdesk.ui.dialogs.picker import Item, Picker
from agentdesk.ui.stdio import unshielded
from agentdesk.ui.transcript.view import Transcript


async def copy(app: BaseApp, transcript: Transcript) -> None:
    if message := transcript.current:
        await to_clipboard(app, message.text)


async def copy_code(app: BaseApp, transcript: Transcript) -> None:
    blocks = transcript.code_blocks(transcript.current) if transcript.current else []
    if not blocks:
        return app.notify("This message has no code block.")
    items = [Item(code, code, language) for language, code in blocks]
    picker = Picker("Which block?", items, verb="copy")
    if code := blocks[0][1] if len(blocks) == 1 else await app.ask(picker):
        await to_clipboard(app, code)


async def to_clipboard(app: BaseApp, text: str) -> None:
    """Says "Copied" only when a clipboard program has confirmed it."""
    app.copy_to_clipboard(text)
    if await in_thread(copy_natively, text):
        return app.notify(f"Copied {len(text):,} characters.")
    path = app.folders.clipboard
    await in_thread(write_private, path, text.encode())
    app.notify(f"Asked the terminal to copy it. If it cannot, the text is in {path}.")


async def open_link(app: BaseApp, url: str) -> None:
    """A link's words can hide where it leads, so the address is shown first."""
    if await app.ask(Confirm("Open this link?", url, "open")):
        await in_thread(app.open_url, url)


async def editor(app: BaseApp, prompt: PromptBox, composer: Composer) -> None:
    composer.save()
    failure = edited = None
    # Replies go on streaming meanwhile, with painting held back.
    with app.batch_update(), app.suspend(), unshielded():
        try:
            edited = await in_thread(lambda: click.edit(prompt.value, extension=".md"))
        except click.ClickException as error:
            failure = AgentdeskError(f"{error.format_message()}.", "Check $VISUAL and $EDITOR.")
    app.screen.refresh(layout=True)
    if failure:
        raise failure
    if edited is not None:
        prompt.set_draft(edited.removesuffix("\n"))
