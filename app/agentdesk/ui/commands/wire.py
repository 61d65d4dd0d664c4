"""Looking at what a model was sent, and at what it would be sent next."""

import json
from collections.abc import Iterator

from agentdesk.domain.prompt import Prompt
from agentdesk.domain.wire import banner
from agentdesk.engine.agent_choice import choose
from agentdesk.engine.assignment import Assignment
from agentdesk.service.sessions import Sessions
from agentdesk.system.threads import in_thread
from agentdesk.ui.chat.chat import Chat
from agentdesk.ui.commands.cursor import current
from agentdesk.ui.dialogs.dialog import Viewer
from agentdesk.ui.pager.code_view import PROSE, CodeView


class _FromTheEnd(Viewer):
    """The newest turns are the ones that are looked for."""

    def on_show(self) -> None:
        self.query_one(CodeView).action_seek(1)


async def raw(chat: Chat, _: str) -> None:
    assert chat.session
    turns = await in_thread(chat.session.wire.turns_of, current(chat))
    blocks = [(banner(turn.role), turn.text, "text") for turn in turns]
    await chat.app.ask(_FromTheEnd("Over the wire", blocks))


async def preview(chat: Chat, typed: str) -> None:
    """The draft is what follows the slash command, or else what the prompt holds."""
    text = typed or chat.screen.prompt.value
    draft = await chat.tray.message(text) if text.strip() or chat.tray.chips else None
    agent = (chat.choice or choose(chat.desk, chat.session)).agent(chat.desk)
    session = chat.session or chat.desk.new_session(chat.workspace)
    is_scratch = session is not chat.session
    try:
        prompt = await Assignment(agent, session).preview(draft)
    finally:
        if is_scratch:
            Sessions(chat.desk).delete(session.id)
    await chat.app.ask(_FromTheEnd("The next prompt, not sent", _blocks(prompt)))


def _blocks(prompt: Prompt) -> Iterator[tuple[str, str, str]]:
    if prompt.instructions:
        yield "instructions", prompt.instructions, PROSE
    for tool in prompt.actions:
        described = {"description": tool.description, "parameters": tool.json_schema()}
        yield f"tool {tool.name}", json.dumps(described, ensure_ascii=False), "json"
    for message in prompt.messages:
        lines = [message.text] if message.text else []
        lines += [f"[{part.content_type}, {len(part.data):,} bytes]" for part in message.parts]
        for call in message.requested_actions:
            lines.append(f"{call.tool_name} {json.dumps(call.arguments, ensure_ascii=False)}")
        yield " ".join(filter(None, [message.role, message.tool_name])), "\n".join(lines), PROSE
    if prompt.max_tokens is not None:
        yield "max_tokens", str(prompt.max_tokens), "text"
