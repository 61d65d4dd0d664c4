"""The notes under a command's output: what a terminal's user would know, and the next step."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from agentdesk import ToolContext, find_program, one_line
from agentdesk_tools.shell.syntax import Command, expands, own_commands, value

_SETTERS = {"export", "unset", "alias", "source", "."}
_ACTIVATORS = {"conda activate", "mamba activate", "micromamba activate", "nvm use", "pyenv shell"}
_NOT_FOUND = re.compile(
    r"(?:: line \d+|: \d+|\benv|\bmake): ['‘]?(python|pip)['’]?: (?:(?:command )?not found|No such)"
)
_INSTEAD = {"python": "python3", "pip": "python3 -m pip"}
_NO_EDITOR = re.compile(r"""with the editor ['"](?:false|sh -c)|: "false" exited""")
_NOT_EXECUTABLE = re.compile(r"bash: line \d+: (\./\S+\.sh): Permission denied")
_TAIL = 2000


def command_notes(source: str, output: str, context: ToolContext) -> Iterator[str]:
    """The notes for a command that has ended. It blocks."""
    tail = output[-_TAIL:]
    path = os.get_exec_path(context.environment())
    if (missing := _NOT_FOUND.search(tail)) and find_program("python3", path):
        yield f"It is installed under another name. Run it again with {_INSTEAD[missing[1]]}."
    if script := _NOT_EXECUTABLE.search(tail):
        yield f"It is not executable. Name its interpreter, as in `bash {script[1]}`."
    if _NO_EDITOR.search(tail):
        yield (
            "No editor can open here. Give the text in an option such as -m, "
            "or begin with GIT_EDITOR=true to keep git's own."
        )
    commands = own_commands(source)
    steps = [" ".join(command) for command in commands if _sets_up(command)]
    if folder := _last_folder(commands, context.workspace):
        yield f"cd does not last. To work there, begin each command with `cd {folder} &&`."
    if steps:
        yield f"`{one_line(steps[-1], 60)}` does not last. Repeat it in each command that needs it."


def _sets_up(command: Command) -> bool:
    """Whether it changes the shell for later commands. Alone, most of these only list."""
    if len(command) == 1:
        return re.match(r"\w+=", command[0]) is not None
    changes = any(not word.startswith("-") for word in command[1:])
    return changes and (command[0] in _SETTERS or " ".join(command[:2]) in _ACTIVATORS)


def _last_folder(commands: list[Command], workspace: Path) -> str:
    """Where the commands leave the shell, as an argument for `cd`. Empty for the workspace."""
    here = before = workspace
    pushed: list[Path] = []
    unexpanded: dict[Path, str] = {}
    for name, *words in commands:
        word = next((each for each in words if not re.fullmatch(r"-[-A-Za-z]+", each)), "~")
        if name == "popd" and pushed:
            target = pushed.pop()
        elif name not in ("cd", "pushd"):
            continue
        elif word == "-":
            target = before
        else:
            target = Path(os.path.normpath(here / value(word)))
            if expands(word) or re.search("[$`]", word):
                unexpanded[target] = word
            elif here in unexpanded and target.is_relative_to(here):
                unexpanded[target] = f"{unexpanded[here]}/{word}"
        if target in unexpanded or os.path.isdir(target):  # noqa: PTH112 - it never raises
            pushed += [here] * (name == "pushd")
            before, here = here, target
    if here == workspace:
        return ""
    inside = here.relative_to(workspace) if here.is_relative_to(workspace) else here
    return one_line(unexpanded.get(here) or shlex.quote(str(inside)), 200)
