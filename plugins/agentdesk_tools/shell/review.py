"""A shell command as the approval rules see it."""

import re
from collections.abc import Iterator
from itertools import chain

from agentdesk import CallReview, ToolError
from agentdesk_tools.shell import programs
from agentdesk_tools.shell.syntax import Command, expands, own_commands, parse, spelling, value

_WRAPPER_WORDS = 24
"""How far into a wrapper's arguments the wrapped command is looked for."""
_WRAPPER_DEPTH = 3


def review_command(source: str) -> CallReview:
    script = parse(source)
    commands = list(dict.fromkeys(script.commands))
    opaque = not (script.plain and commands and all(map(_says_what_it_runs, commands)))
    subjects = list(dict.fromkeys(map(_subject, commands))) or [source]
    aliases = [source.strip(), *_aliases(commands, _WRAPPER_DEPTH)]
    proposals = [] if opaque else [_patterns(command) for command in commands]
    listed = set(subjects)
    return CallReview(
        summary=source,
        subjects=subjects,
        aliases=[alias for alias in dict.fromkeys(aliases) if alias not in listed],
        opaque=opaque,
        patterns=list(dict.fromkeys(chain(*proposals))) if all(proposals) else [],
    )


def refuse_editor(source: str) -> None:
    """Raise `ToolError` if an editor would wait for keys. Options or input may script one."""
    for command in [] if "<" in source else own_commands(source):
        scripted = any(value(word).startswith(("-", "+")) for word in command[1:])
        if _program(command) in programs.EDITORS and not scripted:
            raise ToolError(
                f"{_program(command)} needs a terminal, and there is none.",
                "Change the file with edit_file, or read it with cat.",
            )


def _subject(command: Command) -> str:
    return " ".join(map(spelling, command))


def _says_what_it_runs(command: Command) -> bool:
    name = value(command[0])
    if name in programs.SHELL_FEATURES or expands(command[0]):
        return False
    if not re.fullmatch(r"[\w./+-]+", name) or ".." in name.split("/"):
        return False
    # A glob with a dot or a slash stands for files. Any other could turn into a subcommand.
    return all(
        word == value(word) and re.search(r"[./~]", word) for word in command[1:] if expands(word)
    )


def _aliases(commands: list[Command], depth: int) -> Iterator[str]:
    for command in commands:
        name = _program(command)
        yield from _spellings(command)
        if name not in programs.WRAPPERS:
            continue
        # Each wrapper has options of its own, so any argument may be where the command starts.
        for start in range(1, min(len(command), _WRAPPER_WORDS)):
            yield from _spellings(command[start:])
            script = value(command[start])
            if depth and re.search(r"[\s;&|(`]", script):
                yield from _aliases(parse(script).commands, depth - 1)


def _spellings(command: Command) -> Iterator[str]:
    name, arguments = _program(command), [value(word) for word in command[1:]]
    yield _subject((name, *command[1:]))
    yield " ".join([name, *arguments])
    if name == "git":
        start = 0
        while start < len(arguments) and arguments[start].startswith("-"):
            start += 2 if arguments[start] in ("-C", "-c", "--git-dir", "--work-tree") else 1
        yield " ".join([name, *arguments[start:]])


def _program(command: Command) -> str:
    return value(command[0]).rpartition("/")[2]


def _patterns(command: Command) -> list[str]:
    """A harmless program with any arguments, or else the very command, or nothing."""
    subject = _subject(command)
    name, verb, *_ = [*map(value, command), ""]
    if name in programs.ONLY_READ:
        return [name, f"{name} *"]
    if name == "git" and verb in programs.GIT_ONLY_READS:
        return [f"git {verb}", f"git {verb} *"]
    views = name == "git" and verb in programs.GIT_VIEWS
    if "/" in name or "*" in subject or (programs.runs_others(name) and not views):
        return []
    return [subject]
