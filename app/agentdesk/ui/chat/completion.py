"""What a half-typed /command, its argument or an @mention could become."""

from typing import TYPE_CHECKING

from agentdesk.service.agents import example_names
from agentdesk.ui.actions import SLASH_COMMANDS, Argument
from agentdesk.ui.chat.suggestions import Completion
from agentdesk.ui.files.mentions import mention_of

if TYPE_CHECKING:
    from agentdesk.ui.chat.chat import Chat


async def complete(chat: "Chat", command: str, word: str) -> list[Completion]:
    """`command` names the one whose argument the word is, if it is one."""
    if command:
        action = SLASH_COMMANDS.get(command)
        found = await _arguments(chat, action.takes if action else None, word)
        return [(each, "") for each in found if each != word]
    typed = word[1:].lower()
    if word.startswith("/"):
        names = sorted(SLASH_COMMANDS, key=lambda name: name != typed)
        return [
            (f"/{name} ", SLASH_COMMANDS[name].title)
            for name in names
            if name.startswith(typed) and SLASH_COMMANDS[name].when(chat)
        ]
    is_first = chat.screen.prompt.text.startswith(word)
    agents = await _arguments(chat, "agent", typed) if is_first else []
    paths = await _arguments(chat, "path", word[1:].lstrip('"'))
    asking = [(f"@{each} ", "Ask this agent, once") for each in agents]
    return asking + [(mention_of(path), "") for path in paths]


async def _arguments(chat: "Chat", kind: Argument | None, typed: str) -> list[str]:
    match kind:
        case "path" | "folder":
            completer = chat.desk.attachments.completer(chat.current_workspace)
            paths = await completer.complete(typed, 20 if kind == "path" else 200)
            return [path for path in paths if kind == "path" or path.endswith("/")]
        case "agent":
            names = chat.desk.agents.ids()
        case "example":
            names = example_names()
        case "theme":
            names = chat.app.themes.names()
        case None:
            names = []
    return [name for name in names if name.lower().startswith(typed.lower())]
