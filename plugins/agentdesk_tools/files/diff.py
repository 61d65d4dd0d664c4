"""A unified diff, in time that does not explode with the size of the file."""

import io
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

_CONTEXT = 3
_MOST_COMPARISONS = 4_000_000
"""Past this product of the changed parts' lengths, one is shown as replacing the other."""

Step = tuple[str, int, int, int, int]


def unified_diff(before: str, after: str) -> str:
    """The hunks alone: the pane has few rows, and its title names the file."""
    texts = [text.replace("\r\n", "\n") for text in (before, after)]
    if texts[0] == texts[1]:  # Carriage returns show only where they are all that changes.
        texts = [before, after]
    old, new = (list(io.StringIO(text)) for text in texts)
    start = max(_shared(old, new) - _CONTEXT, 0)
    old, new = old[start:], new[start:]
    end = max(_shared(old[::-1], new[::-1]) - _CONTEXT, 0)
    old, new = old[: len(old) - end], new[: len(new) - end]
    lines = []
    for steps in _hunks(old, new):
        first, last = steps[0], steps[-1]
        spans = _span(start + first[1], start + last[2]), _span(start + first[3], start + last[4])
        lines.append(f"@@ -{spans[0]} +{spans[1]} @@\n")
        for kind, old_from, old_to, new_from, new_to in steps:
            lines += _marked(" " if kind == "equal" else "-", old[old_from:old_to])
            lines += _marked("+", [] if kind == "equal" else new[new_from:new_to])
    return "".join(lines)


def _hunks(old: list[str], new: list[str]) -> Sequence[Sequence[Step]]:
    if len(old) * len(new) <= _MOST_COMPARISONS:
        return list(SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT))
    if len(old) != len(new):
        return [[("replace", 0, len(old), 0, len(new))]]
    # Replacements within lines leave every line in its place.
    changed = [n for n in range(len(old)) if old[n] != new[n]]
    return [[("replace", n, n + 1, n, n + 1)] for n in changed]


def _shared(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(old), len(new)))


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield mark + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n")
