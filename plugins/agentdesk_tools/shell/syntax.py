"""Finding the simple commands in a shell script.

tree-sitter finds commands wherever they are, but does not always split words and lines as bash
does. So a script is plain only if a second, strict reading of a small part of the language
covers all of it and finds the same commands.
"""

import re
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from agentdesk import ToolError

if TYPE_CHECKING:
    from tree_sitter import Language, Node

Command = tuple[str, ...]
"""A simple command's words as they were written, quotes and all."""

_PLAIN_NODES = {
    *("program", "list", "pipeline", "comment", "command", "command_name"),
    *("word", "number", "string", "string_content", "raw_string", "concatenation"),
    *("redirected_statement", "file_redirect", "file_descriptor"),
}
_COMMAND_NODES = {"command", "declaration_command", "unset_command"}
_APART = {"subshell", "pipeline", "function_definition", "command_substitution"}
_LONGEST_NESTED_WORD = 1000
PARSE_SECONDS = 2.0
_MOST_PIPES = 200
"""Past this, pipes are parsed as semicolons: a broken pipeline takes quadratic memory."""

_TOKEN = re.compile(
    r"""
      (?P<blank>     [ \t]++ (?:\\\n)*+ | \#[^\n]*+ )
    | (?P<discard>   (?: [12]?>&[12] | (?:[12&]?>>?) [ ]?/dev/null ) (?=[ \t\n;&|]|\Z) )
    | (?P<separator> && | \|\| | \|& | [;&|\n] )
    | (?P<word>      (?: [^ \t\n;&|<>(){}$`'"\\] | \\[^\n] | '[^']*+' | "(?:[^"$`\\]|\\[^\n])*+" )++
                     (?=[ \t\n;&|]|\Z) )
    """,
    re.VERBOSE,
)
_PIECE = re.compile(
    r"""\\(?P<escaped>.) | '(?P<single>[^']*+)' | \$'(?P<coded>(?:[^'\\]|\\.)*+)'
      | \$?"(?P<double>(?:[^"\\]|\\.)*+)" """,
    re.VERBOSE | re.DOTALL,
)
_NEEDS_NO_QUOTES = re.compile(r"[\w@%+=:,./^-][\w@%+=:,./^~-]*")


@dataclass(frozen=True, slots=True)
class Script:
    commands: list[Command]
    plain: bool
    """It is nothing but these commands, joined by operators, with output at most discarded."""
    operators: Sequence[str] = ()
    """In a plain script, what follows each command. A line break and the end count as `;`."""


def parse(source: str) -> Script:
    found, known_nodes = _read_tree(source)
    strict, operators = _read_strictly(source)
    if strict == found:
        visible = all(char.isprintable() or char in "\t\n" for char in set(source))
        return Script(found, visible and known_nodes, operators)
    if "\\\n" in source:
        # tree-sitter takes a line continuation for a space, where bash joins the two halves.
        found += _read_tree(source.replace("\\\n", ""))[0]
    return Script(found + (strict or []), plain=False)


def own_commands(source: str) -> list[Command]:
    """The commands that the shell runs in its own process, where they can change its state.

    An assignment counts as a command of one word when nothing comes after it.
    """
    data = source.encode(errors="replace")
    commands: list[Command] = []
    assignment: list[Command] = []
    pending = [_tree(data)]
    while pending:
        node = pending.pop()
        assignment = []
        if node.type in _APART:
            continue
        if node.type == "variable_assignment":
            assignment = [(data[node.start_byte : node.end_byte].decode(errors="replace"),)]
        elif node.type in _COMMAND_NODES:
            commands += filter(None, [_words(node, data)])
        else:
            pairs = pairwise([*node.children, node])
            waited = [each for each, after in pairs if each.is_named and after.type != "&"]
            pending += [each for each in reversed(waited) if each.type != "comment"]
    return commands + assignment


def value(word: str) -> str:
    """The word without its quoting."""
    return _PIECE.sub(_unquoted, word)


def expands(word: str) -> bool:
    """Whether bash may put file names or a home folder in the word's place."""
    return re.search(r"[*?\[]|(?:^|[=:])~", _PIECE.sub("_", word)) is not None


def spelling(word: str) -> str:
    """One spelling for all the ways to quote a word, so that a pattern sees what bash does."""
    if expands(word):
        return word
    text = value(word)
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else shlex.quote(text)


def spelled(command: Command) -> str:
    return " ".join(map(spelling, command))


def _unquoted(piece: re.Match[str]) -> str:
    text = piece[piece.lastgroup or 0]
    if piece.lastgroup == "double":
        return re.sub(r'\\([$`"\\])', r"\1", text)
    if piece.lastgroup == "coded":
        return re.sub(r"\\(?:x([0-9a-fA-F]{1,2})|([0-7]{1,3}))", _coded_character, text)
    return text


def _coded_character(code: re.Match[str]) -> str:
    return chr(int(code[1], 16) if code[1] else int(code[2], 8))


def _read_strictly(source: str) -> tuple[list[Command] | None, list[str]]:
    commands: list[list[str]] = [[]]
    operators = []
    position = 0
    while position < len(source):
        if not (token := _TOKEN.match(source, position)):
            return None, []
        if token.lastgroup == "word":
            commands[-1].append(token[0])
        elif token.lastgroup == "separator" and commands[-1]:
            commands.append([])
            operators.append(token[0].replace("\n", ";"))
        position = token.end()
    return [tuple(words) for words in commands if words], operators + [";"] * bool(commands[-1])


def _read_tree(source: str) -> tuple[list[Command], bool]:
    """The commands at any depth, and whether every node is of a plain kind."""
    data = source.encode(errors="replace")
    root, crowded = _tree(data), _crowded(data)
    commands, known, pending = [], not (root.has_error or crowded), [root]
    while pending:
        node = pending.pop()
        known = known and node.type in _PLAIN_NODES
        if node.type in _COMMAND_NODES and (words := _words(node, data)):
            commands.append(words)
        pending += reversed(node.named_children)
    return commands, known


def _crowded(data: bytes) -> bool:
    return data.count(b"|") > _MOST_PIPES


def _tree(data: bytes) -> "Node":
    """Fed in small pieces: that lets other threads run, and slow error recovery be cut short."""
    from tree_sitter import Parser

    data = data.replace(b"|", b";") if _crowded(data) else data
    deadline = time.thread_time() + PARSE_SECONDS

    def piece(offset: int, point: object) -> bytes:
        return data[offset : offset + 256] if time.thread_time() < deadline else b""

    root = Parser(_bash()).parse(piece).root_node
    if time.thread_time() >= deadline:
        raise ToolError("The command is too tangled to be checked.", "Write a simpler one.")
    return root


def _words(command: "Node", data: bytes) -> Command:
    words: list[str] = []
    for child in command.children:
        if child.type.endswith("_redirect") or (not words and child.type == "variable_assignment"):
            continue
        end = child.end_byte
        if child.type not in ("word", "raw_string") and b"(" in data[child.start_byte : end]:
            # Each level of nested substitutions would otherwise repeat all the levels inside it.
            end = min(end, child.start_byte + _LONGEST_NESTED_WORD)
        words.append(data[child.start_byte : end].decode(errors="replace"))
    return tuple(words)


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())
