"""Making untrusted text safe to store and to show.

The replacements work a character at a time, so a stream may be cut anywhere.
"""

import json
import re
import unicodedata
from collections.abc import Iterator

_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_NOT_PLAIN = re.compile("[^\t\n -~]")
# Letters, marks and symbols by category, which nevertheless draw nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which neither UTF-8 nor SQLite can hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Text for a terminal: of the control characters, only tab and line feed still act."""
    return _CONTROL.sub(_picture, text)


def revealed(text: str) -> str:
    """Text for an approval: every character that cannot be seen is spelled out."""
    return _NOT_PLAIN.sub(_spelling, text)


def one_line(text: str, limit: int = 80) -> str:
    """The start of `text` as a printable line of at most `limit` characters."""
    line = printable(" ".join(text.lstrip()[: limit * 8].split()))
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def abridged(text: str, limit: int, advice: str = "") -> str:
    """About `limit` characters of `text`: its start and its end, with a note of the cut."""
    if len(text) <= limit:
        return text
    head, tail = limit * 2 // 3, limit // 3
    note = ". ".join(filter(None, ["the middle of this long output is left out", advice]))
    return f"{text[:head]}\n[… {note} …]\n{text[-tail:]}"


def without_key(text: str, key: str | None) -> str:
    """`text` with the key hidden, also where it stands inside JSON."""
    if not key:
        return text
    # A placeholder such as "x" is hidden only where it stands alone.
    edge = r"\b" if len(key) < 8 and key.isalnum() else ""
    spellings = {key, json.dumps(key)[1:-1], key.replace("/", r"\/")}
    return re.sub("|".join(edge + re.escape(s) + edge for s in spellings), "[key]", text)


def fold(text: str) -> str:
    """Text for comparing, whatever its case and accents."""
    if text.isascii():
        return text.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()


def folded_matches(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """The ranges of `text` in which its folded form matches."""
    if text.isascii():
        yield from (match.span() for match in pattern.finditer(text.lower()))
        return
    pieces = [fold(char) for char in text]
    origins = [index for index, piece in enumerate(pieces) for _ in piece] + [len(text)]
    for match in pattern.finditer("".join(pieces)):
        yield origins[match.start()], max(origins[match.end()], origins[match.end() - 1] + 1)


def _picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code == 0x0D:
        return ""
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def _spelling(match: re.Match[str]) -> str:
    char = match[0]
    hidden = unicodedata.category(char)[0] in "CZ" or _BLANK.match(char)
    return f"‹U+{ord(char):04X}›" if hidden else char
