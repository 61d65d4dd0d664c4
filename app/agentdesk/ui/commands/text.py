"""Taking text out of the app, and writing it elsewhere."""

import click

from agentdesk.domain.errors import AgentdeskError
from agentdesk.system.files import write_private
from agentdesk.system.threads import in_thread
from agentdesk.ui.chat.chat import Chat
from agentdesk.ui.clipboard import copy_natively
from agentdesk.ui.dialogs.dialog import Confirm
from agentdesk.ui.dialogs.picker import Item, Picker
from agentdesk.ui.stdio import unshielded


async def copy(chat: Chat, _: str) -> None:
    if message := chat.screen.transcript.current:
        await to_clipboard(chat, message.text)


async def copy_code(chat: Chat, _: str) -> None:
    transcript = chat.screen.transcript
    blocks = transcript.code_blocks(transcript.current) if transcript.current else []
    if not blocks:
        return chat.app.notify("This message has no code block.")
    items = [Item(code, code, language) for language, code in blocks]
    picker = Picker("Which block?", items, verb="copy")
    if code := blocks[0][1] if len(blocks) == 1 else await chat.app.ask(picker):
        await to_clipboard(chat, code)


async def to_clipboard(chat: Chat, text: str) -> None:
    """Says "Copied" only when a clipboard program has confirmed it."""
    chat.app.copy_to_clipboard(text)
    if await in_thread(copy_natively, text):
        return chat.app.notify(f"Copied {len(text):,} characters.")
    path = chat.desk.folders.clipboard
    await in_thread(write_private, path, text.encode())
    chat.app.notify(f"Asked the terminal to copy it. If it cannot, the text is in {path}.")


async def open_link(chat: Chat, url: str) -> None:
    """A link's words can hide where it leads, so the address is shown first."""
    if await chat.app.ask(Confirm("Open this link?", url, "open")):
        await in_thread(chat.app.open_url, url)


async def editor(chat: Chat, _: str) -> None:
    prompt = chat.screen.prompt
    chat.composer.save()
    failure = edited = None
    # Replies go on streaming meanwhile, with painting held back.
    with chat.app.batch_update(), chat.app.suspend(), unshielded():
        try:
            edited = await in_thread(lambda: click.edit(prompt.value, extension=".md"))
        except click.ClickException as error:
            failure = AgentdeskError(f"{error.format_message()}.", "Check $VISUAL and $EDITOR.")
    chat.screen.refresh(layout=True)
    if failure:
        raise failure
    if edited is not None:
        prompt.set_draft(edited.removesuffix("\n"))
