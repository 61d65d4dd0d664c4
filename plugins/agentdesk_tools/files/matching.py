"""Finding the place of an edit whose `old_text` is not quite what the file holds."""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher, get_close_matches
from functools import partial

from agentdesk_tools.files.lookalikes import plain

_MOST_QUOTED = 2_000
_MOST_LINES = 20_000
"""Of a file, that are searched for one like a line of `old_text`."""


def near_edit(text: str, old: str, new: str) -> tuple[str, str] | None:
    """The edit in the file's own characters, if it fits just one place when looks are ignored."""
    return (
        _by_typography(text, old, new)
        or _by_lines(text, old, new)
        or _by_blank_lines(text, old, new)
    )


def nearest_lines(text: str, old: str) -> str:
    """What the file really has where `old` was probably meant to be, or all of a short file."""
    lines, wanted = text.split("\n"), old.strip().split("\n")
    if len(text) <= _MOST_QUOTED // 4:
        return f"Copy it exactly. The whole file is:\n{text}"
    keys = [_key(line)[:300] for line in lines[:_MOST_LINES]]
    for place in sorted(range(len(wanted)), key=lambda n: -len(wanted[n].strip()))[:3]:
        key = _key(wanted[place])[:300]
        holding = [each for each in keys if key and key in each]
        for found in holding[:1] or get_close_matches(key, filter(None, keys), 1):
            first = max(keys.index(found) - place, 0)
            near = "\n".join(lines[first : first + len(wanted)])[:_MOST_QUOTED]
            return f"Copy it exactly. From line {first + 1} the file has:\n{near}"
    return "Use read_file, then copy the text exactly."


def _by_typography(text: str, old: str, new: str) -> tuple[str, str] | None:
    flat, wanted = plain(text), plain(old)
    start = flat.find(wanted)
    if not wanted or start < 0 or flat.find(wanted, start + 1) >= 0:
        return None
    # Only the lines of the match are taken apart, since that goes a character at a time.
    first = flat.count("\n", 0, start)
    lines = "\n".join(text.split("\n")[first : first + wanted.count("\n") + 1])
    origins = [n for n, char in enumerate(lines) for _ in plain(char)] + [len(lines)]
    start -= flat.rfind("\n", 0, start) + 1
    real = lines[origins[start] : origins[start + len(wanted)]]
    return (real, _keeping_spelling(real, new)) if plain(real) == wanted else None


def _keeping_spelling(real: str, new: str) -> str:
    """`new`, in which the words that it shares with `real` are spelled as they are there."""
    before, after = (re.findall(r"\s|\S+", text) for text in (real, new))
    matcher = SequenceMatcher(None, list(map(plain, before)), list(map(plain, after)))
    for old_start, new_start, size in matcher.get_matching_blocks():
        after[new_start : new_start + size] = before[old_start : old_start + size]
    return "".join(after)


def _by_lines(text: str, old: str, new: str) -> tuple[str, str] | None:
    """For whole lines that differ in their indentation or in the spaces at their ends."""
    if old.endswith("\n") != new.endswith("\n") and new:
        return None
    lines, wanted = text.split("\n"), old.removesuffix("\n").split("\n")
    keys, sought = (
        "".join(f"\n{plain(each).strip()}" for each in part) + "\n" for part in (lines, wanted)
    )
    start = keys.find(sought)
    if not old.strip() or start < 0 or keys.find(sought, start + 1) >= 0:
        return None
    first = keys.count("\n", 0, start)
    found = lines[first : first + len(wanted)]
    real = "\n".join(found)
    real += "\n" * (old.endswith("\n") and first + len(wanted) < len(lines))
    indents = {(_indent(a), _indent(b)) for a, b in zip(wanted, found, strict=True) if b.strip()}
    for convert in _conversions(indents):
        if all(convert(given) == true for given, true in indents):
            moved = [(convert(_indent(line)), line.lstrip(" \t")) for line in new.split("\n")]
            if all(indent is not None for indent, rest in moved if rest):
                indented = "\n".join(f"{indent}{rest}" if rest else "" for indent, rest in moved)
                return real, _keeping_spelling(real, indented)
    return None


def _by_blank_lines(text: str, old: str, new: str) -> tuple[str, str] | None:
    """For lines that are right, but without the blank ones between them."""
    lines = [line for line in old.split("\n") if line.strip()]
    pattern = r"\n(?:[ \t]*\n)*".join(map(re.escape, lines))
    found = re.findall(pattern, text) if len(lines) > 1 else []
    if len(found) != 1 or old.startswith("\n") or old.endswith("\n") != new.endswith("\n"):
        return None
    # An edit that only adds to those lines leaves them as they are.
    return found[0], new.removesuffix("\n").replace(old.removesuffix("\n"), found[0], 1)


def _conversions(indents: set[tuple[str, str]]) -> Iterator[Callable[[str], str | None]]:
    """The ways in which the model's indentation may stand for the file's."""
    yield dict(indents).get
    given, true = min(indents, key=lambda pair: len(pair[0]))
    unit = "\t" if any("\t" in true for _, true in indents) else " "

    def convert(indent: str, theirs: str, ours: str) -> str | None:
        levels, rest = divmod(len(indent) - len(given), len(theirs))
        size = len(true) + levels * len(ours)
        return None if rest or size < 0 or indent.strip(theirs) else unit * size

    if unit == "\t":
        steps = [("\t", "\t"), ("    ", "\t"), ("  ", "\t"), (" " * 8, "\t")]
    else:
        steps = [(" ", " "), ("\t", "    "), ("\t", "  "), ("  ", "    "), ("    ", "  ")]
    for theirs, ours in steps:
        yield partial(convert, theirs=theirs, ours=ours)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _key(line: str) -> str:
    return "".join(plain(line).lower().split())
