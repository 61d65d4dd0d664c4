"""What a half-typed /command, its argument or an @mention could become."""

from dataclasses import dataclass, field
from pathlib import Path

from agentdesk.engine.desk import Desk
from agentdesk.service.agents import example_names
from agentdesk.service.path_completion import PathCompleter
from agentdesk.ui.actions import Argument
from agentdesk.ui.chat.prompt import PromptBox
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.chat.suggestions import Completion
from agentdesk.ui.command_runner import CommandRunner
from agentdesk.ui.files.mentions import mention_of
from agentdesk.ui.themes import Themes


@dataclass
class Completer:
    """Finds the suggestions for the word at the prompt's cursor."""

    _state: ChatState
    _desk: Desk
    _commands: CommandRunner
    _themes: Themes
    _prompt: PromptBox
    _paths: dict[Path, PathCompleter] = field(default_factory=dict)

    async def complete(self, command: str, word: str) -> list[Completion]:
        """`command` names the one whose argument the word is, if it is one."""
        by_slash = self._commands.actions.by_slash
        if command:
            action = by_slash.get(command)
            found = await self._arguments(action.takes if action else None, word)
            return [(each, "") for each in found if each != word]
        typed = word[1:].lower()
        if word.startswith("/"):
            now = self._commands.situation()
            return [
                (f"/{name} ", by_slash[name].title)
                for name in sorted(by_slash, key=lambda name: name != typed)
                if name.startswith(typed) and by_slash[name].when(now)
            ]
        agents = await self._arguments("agent", typed) if self._prompt.text.startswith(word) else []
        paths = await self._arguments("path", word[1:].lstrip('"'))
        asking = [(f"@{each} ", "Ask this agent, once") for each in agents]
        return asking + [(mention_of(path), "") for path in paths]

    async def _arguments(self, kind: Argument | None, typed: str) -> list[str]:
        match kind:
            case "path" | "folder":
                workspace = self._state.current_workspace
                completer = self._paths.setdefault(workspace, PathCompleter(workspace))
                paths = await completer.complete(typed, 20 if kind == "path" else 200)
                return [path for path in paths if kind == "path" or path.endswith("/")]
            case "agent":
                names = self._desk.agents.ids()
            case "example":
                names = example_names()
            case "theme":
                names = self._themes.names()
            case None:
                names = []
        return [name for name in names if name.lower().startswith(typed.lower())]
