"""A shell command as the approval rules see it."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

from agentdesk import CallReview, ToolContext, ToolError, one_line
from agentdesk_tools.shell import programs
from agentdesk_tools.shell.paths import guarded_arguments
from agentdesk_tools.shell.syntax import (
    Command,
    Script,
    expands,
    own_commands,
    parse,
    spelled,
    spelling,
    value,
)

_WRAPPER_WORDS = 24
"""How far into a wrapper's arguments the wrapped command is looked for."""
_WRAPPER_DEPTH = 3


def review_command(source: str, context: ToolContext | None = None) -> CallReview:
    """With a `context`, the files that the arguments lead to are looked at too."""
    script = parse(source)
    commands = list(dict.fromkeys(script.commands))
    opaque = not (script.plain and commands and all(map(_says_what_it_runs, commands)))
    parts = list(dict.fromkeys(map(spelled, commands))) or [source]
    review = CallReview(summary=source, subjects=parts, opaque=opaque)
    if not opaque:
        review.guarded = _unknown_git_verbs(commands)
        review.guarded |= guarded_arguments(script, context) if context else {}
        review.joined = _joined(script) if len(script.commands) > 1 else ""
        if _inseparable(script, bool(review.guarded)):
            review.subjects = [review.joined]
        review.patterns = _proposal(script, review)
    aliases = [source.strip(), *parts, *_aliases(commands, _WRAPPER_DEPTH)]
    listed = set(review.subjects)
    review.aliases = [alias for alias in dict.fromkeys(aliases) if alias not in listed]
    return review


def refuse_editor(source: str) -> None:
    """Raise `ToolError` if an editor would wait for keys. Options or input may script one."""
    for command in [] if "<" in source else own_commands(source):
        scripted = any(value(word).startswith(("-", "+")) for word in command[1:])
        if _program(command) in programs.EDITORS and not scripted:
            raise ToolError(
                f"{_program(command)} needs a terminal, and there is none.",
                "Change the file with edit_file, or read it with cat.",
            )


def _joined(script: Script) -> str:
    pairs = zip(script.commands, script.operators, strict=True)
    return " ".join(f"{spelled(command)} {after}" for command, after in pairs).rpartition(" ")[0]


def _inseparable(script: Script, guarded: bool) -> bool:
    """Whether a part means something else than it does alone: after a `cd`, or fed by a pipe."""
    moved = fed = False
    for command, after in zip(script.commands, script.operators, strict=True):
        words = _values(command)
        if moved and (guarded or not programs.only_reads(words)):
            return True
        if fed and programs.runs_its_input(words):
            return True
        moved, fed = moved or words[0] in programs.MOVES, after in ("|", "|&")
    return False


def _unknown_git_verbs(commands: list[Command]) -> dict[str, str]:
    found = {}
    for command in commands:
        rest = programs.git_arguments(words := _values(command))
        if programs.is_git(words[0]) and rest and rest[0] not in programs.GIT_VERBS:
            found[spelling(command[-len(rest)])] = f"git {one_line(rest[0])} may start any program."
    return found


def _values(command: Command) -> list[str]:
    return [value(word) for word in command]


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
    yield spelled((name, *command[1:]))
    yield " ".join([name, *arguments])
    if name == "git":
        yield " ".join([name, *programs.git_arguments([name, *arguments])])


def _program(command: Command) -> str:
    return programs.program(value(command[0]))


def _proposal(script: Script, review: CallReview) -> list[str]:
    """Patterns for the parts, unless one that acts may count on another, as in `cp a b && rm a`."""
    proposals = [_patterns(command) for command in script.commands]
    if not all(proposals):
        return []
    acting = [
        {before, after} <= {";", "&"}
        for command, (before, after) in zip(
            script.commands, pairwise([";", *script.operators]), strict=True
        )
        if not programs.only_reads(_values(command))
    ]
    if review.guarded or acting not in ([], [True]) or review.subjects == [review.joined]:
        whole = review.joined or review.subjects[0]
        return [] if "*" in whole else [whole]
    return list(dict.fromkeys(chain(*proposals)))


def _patterns(command: Command) -> list[str]:
    """A harmless program with any arguments, or else the very command, or nothing."""
    subject = spelled(command)
    name, verb, *_ = [*map(value, command), ""]
    if name in programs.ONLY_READ:
        return [name, f"{name} *"]
    if name == "git" and verb in programs.GIT_ONLY_READS:
        return [f"git {verb}", f"git {verb} *"]
    views = name == "git" and verb in programs.GIT_VIEWS
    if "/" in name or "*" in subject or (programs.runs_others(name) and not views):
        return []
    return [subject]
