"""The arguments of a command that lead to what `read_file` would ask about."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import chain, pairwise
from pathlib import Path

from agentdesk import ToolContext, one_line
from agentdesk_tools.shell import programs
from agentdesk_tools.shell.syntax import Command, Script, expands, spelled, spelling, value

MOST_PATHS = 20_000
"""Looked at for one command. Past them no wildcard allows it."""
_LONGEST_PATH = 4096
_NO_FILE = re.compile(r"/dev/null|-[dFt]/|(?!file:)[a-z+]+://.*", re.DOTALL)


class _UnknownError(Exception):
    """Where an argument leads cannot be told."""


def guarded_arguments(script: Script, context: ToolContext) -> dict[str, str]:
    """Each such argument of a plain script, with the reason. It blocks.

    A program that reads all that is in a folder is given whole, since it may name no path.
    """
    paths, found = _Paths(context), dict[str, str]()
    for place, (before, after) in enumerate(pairwise([";", *script.operators])):
        command = script.commands[place]
        try:
            found |= paths.guarded(command)
            paths.follow(command, before, after)
        except _UnknownError as error:
            return found | dict.fromkeys(map(spelled, script.commands[place:]), str(error))
    return found


class _Paths:
    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._here = {context.workspace}
        """The folders that the shell may be in."""
        self._visited = {context.workspace}
        self._room = MOST_PATHS

    def guarded(self, command: Command) -> dict[str, str]:
        words = [value(word) for word in command]
        found, folders = {}, list[Path]()
        pattern, sources = programs.search_pattern(words), programs.sources(words)
        wraps = programs.program(words[0]) in programs.WRAPPERS
        for place, word in enumerate(command[1:], 1):
            if programs.program(words[0]) in programs.TAKE_TEXT and not expands(word):
                continue
            # A wrapper's argument may be a script, as in `sh -c 'cat /etc/passwd'`.
            pieces = re.findall(r"""[^\s;&|()`'"]+""", value(word)) if wraps else []
            named = (self._named(each, place == pattern) for each in dict.fromkeys([word, *pieces]))
            for path in chain.from_iterable(named):
                if why := self._why(path):
                    found[spelling(word)] = why
                    break
                if place in sources and os.path.isdir(path):  # noqa: PTH112
                    folders.append(path)
        if reach := programs.folder_reach(words, len(folders)):
            folders += self._here if programs.searches_here(words) else []
            inside = self._contents(folders, everything=reach == "all")
            if why := next(filter(None, map(self._why, inside)), ""):
                found[spelled(command)] = why
        return found

    def follow(self, command: Command, before: str, after: str) -> None:
        """Move as the shell does. A `cd` may fail, unless `&&` makes the rest depend on it."""
        name, *words = command
        sure = after in ("&&", "|", "|&")
        if value(name) in programs.MOVES:
            operands = [word for word in words if not value(word).startswith(("-", "+"))]
            homeward = value(name) == "cd" and not operands and "-" not in map(value, words)
            targets = [path for word in operands or ["~"] * homeward for path in self._led_to(word)]
            # bash takes `link/..` by its spelling, unless it is told -P.
            ways = (os.path.normpath, os.path.realpath)
            self._here = {Path(way(target)) for target in targets for way in ways}
            self._visited |= self._here
            plain = len(words) == len(operands) == 1
            sure = plain and after == "&&" and before not in ("|", "|&", "||")
        if not sure:
            self._here = set(self._visited)

    def _named(self, word: str, may_be_text: bool) -> Iterator[Path]:
        """Every path that a program could take the word, or the end of it, for."""
        text = value(word)
        if _NO_FILE.fullmatch(text) and ".." not in text and not expands(word):
            return
        # As in --file=PATH, HEAD:PATH, @PATH and -fPATH. In -xfPATH any letter may be the last.
        starts = [0, *(mark.end() for mark in re.finditer(r"[=@,<]|(?<=file):|:(?!//)|^-\w", text))]
        guesses = [start for start in range(3, 13) if re.fullmatch(r"-\w+", text[:start])]
        for start in (*starts, *guesses):
            rest = text[start:]
            if not 0 < len(rest) <= _LONGEST_PATH or (start and rest == "/dev/null"):
                continue
            likely = start in starts and not may_be_text and re.search(r"[./~]", rest)
            for path in self._led_to(word) if start == 0 else self._from_here(rest):
                if likely or os.path.lexists(path):
                    yield path

    def _from_here(self, text: str) -> Iterator[Path]:
        for folder in self._here:
            self._count()
            yield folder / os.path.expanduser(text)  # noqa: PTH111 - it never raises

    def _led_to(self, word: str) -> Iterator[Path]:
        """The word as it stands, and all that bash could put in its place."""
        if expands(word) and re.match(r"~[-+\d]", word):
            raise _UnknownError(f"{one_line(word)} may lead anywhere.")
        yield from self._from_here(value(word))
        if not expands(word):
            return
        paths = list(self._here)
        for part in Path(os.path.expanduser(word)).parts:  # noqa: PTH111
            if re.search(r"[*?\[]", part):
                paths = [match for path in paths for match in self._matches(path, part)]
                if word.startswith(part) and any(path.name.startswith("-") for path in paths):
                    raise _UnknownError(f"{one_line(word)} matches a name that reads as an option.")
            else:
                paths = [path / part for path in paths]
        yield from paths

    def _matches(self, folder: Path, part: str) -> Iterator[Path]:
        """Brackets count as `*`, since bash has more kinds of them than fnmatch."""
        pattern = re.sub(r"\[.*\]", "*", part)
        with suppress(OSError):
            for name in ("..", *os.listdir(folder)):  # noqa: PTH208 - an old bash matches `..`
                if fnmatchcase(name, pattern) and (part[0] == "." or name[0] != "."):
                    self._count()
                    yield folder / name

    def _contents(self, folders: list[Path], everything: bool) -> Iterator[Path]:
        """Without `everything`, less what a search that heeds `.gitignore` is sure to skip."""
        entered = set()
        while folders:
            if (folder := Path(os.path.realpath(folders.pop()))) in entered:
                continue
            entered.add(folder)
            with suppress(OSError):
                for entry, ignored in self._context.walk(folder):
                    if everything or not (ignored and entry.name.startswith(".")):
                        self._count()
                        yield Path(entry.path)
                    if everything and (ignored or entry.is_symlink()) and os.path.isdir(entry):  # noqa: PTH112
                        folders.append(Path(entry.path))

    def _why(self, path: Path) -> str:
        real, workspace = Path(os.path.realpath(path)), self._context.workspace
        if (plain := Path(os.path.normpath(path))).parts[1:2] in (("proc",), ("dev",)):
            real = plain  # Links there lead elsewhere for each process.
        if not (why := self._context.why_guarded(real)):
            return ""
        name = real.relative_to(workspace) if real.is_relative_to(workspace) else real
        return f"{one_line(str(name), 100)}: {why}"

    def _count(self) -> None:
        self._room -= 1
        if self._room < 0:
            raise _UnknownError("It reaches too many files to check.")
