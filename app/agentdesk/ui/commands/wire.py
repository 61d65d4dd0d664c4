"""Looking at what a model was sent, and at what it would be sent next."""

import json
from collections.abc import Iterator

from agentdesk.domain.prompt import Prompt
from agentdesk.domain.wire import banner
from agentdesk.engine.agent_choice import choose
from agentdesk.engine.desk import Desk
from agentdesk.service import agents
from agentdesk.service.engine_thread import EngineThread
from agentdesk.system.threads import in_thread
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.prompt import PromptBox
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.chat.tray import Tray
from agentdesk.ui.commands.cursor import current
from agentdesk.ui.dialogs.dialog import Viewer
from agentdesk.ui.pager.code_view import PROSE, CodeView
from agentdesk.ui.transcript.view import Transcript


class _FromTheEnd(Viewer):
    """The newest turns are the ones that are looked for."""

    def on_show(self) -> None:
        self.query_one(CodeView).action_seek(1)


async def raw(app: BaseApp, state: ChatState, transcript: Transcript) -> None:
    assert state.session
    turns = await in_thread(state.session.wire.turns_of, current(transcript))
    blocks = [(banner(turn.role), turn.text, "text") for turn in turns]
    await app.ask(_FromTheEnd("Over the wire", blocks))


async def preview(
    app: BaseApp,
    state: ChatState,
    desk: Desk,
    engine: EngineThread,
    prompt: PromptBox,
    tray: Tray,
    typed: str,
) -> None:
    """The draft is what follows the slash command, or else what the prompt holds."""
    text = typed or prompt.value
    draft = await tray.message(text) if text.strip() or tray.chips else None
    agent = (state.choice or choose(desk, state.session)).agent(desk)
    request = await engine.run(agents.preview, desk, agent, state.session or state.workspace, draft)
    await app.ask(_FromTheEnd("The next prompt, not sent", _blocks(request)))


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
