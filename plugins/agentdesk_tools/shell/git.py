"""Running git through `guard/git`, which keeps a reading command from a repository's programs."""

import os
import re
from pathlib import Path

from agentdesk import ToolError
from agentdesk_tools.shell import programs
from agentdesk_tools.shell.syntax import parse, value

GUARD = Path(__file__).with_name("guard")


def with_guard(source: str, environment: dict[str, str]) -> tuple[str, dict[str, str]]:
    """The script and the environment to run it in. Unchanged unless it names git. It blocks."""
    if not re.search(r"\bgit\b", re.sub(r"""\\\n|['"\\]""", "", source), re.IGNORECASE):
        return source, environment
    if not os.access(GUARD / "git", os.X_OK):
        raise ToolError(f"{GUARD / 'git'} is not executable.", "Install agentdesk again.")
    # A name such as /usr/bin/git does not go by PATH, but a function can take it.
    spelled = {value(command[0]) for command in parse(source).commands} - {"git"}
    functions = "".join(
        f'{name}() {{ AGENTDESK_GIT={name} git "$@"; }}; '
        for name in sorted(spelled)
        if programs.is_git(name) and re.fullmatch(r"[\w./+-]+", name)
    )
    return functions + source, environment | {
        "PATH": os.pathsep.join([str(GUARD), *os.get_exec_path(environment)]),
        "AGENTDESK_GIT_READS": " ".join(programs.GIT_READS),
    }
