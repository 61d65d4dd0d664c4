"""Characters that look like plainer ones, for which a model writes the plain one."""

import os
import unicodedata
from contextlib import suppress
from pathlib import Path

_ALIKE = {
    " ": "\u00a0\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))),
    "'": "\u2018\u2019\u201a\u201b\u02bc\u2032",
    '"': "\u201c\u201d\u201e\u201f\u2033",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
    "...": "\u2026",
    "": "\u00ad\u200b\u200e\u200f\u2060\ufeff",
}
_PLAIN = str.maketrans({char: plain for plain, chars in _ALIKE.items() for char in chars})


def plain(text: str) -> str:
    """Texts that look the same have the same plain form."""
    return text if text.isascii() else unicodedata.normalize("NFD", text).translate(_PLAIN)


def existing_spelling(path: Path) -> Path:
    """The path, with each name that is not there replaced by the only one that looks like it."""
    if os.path.lexists(path):
        return path
    found = Path(path.anchor)
    for name in path.parts[1:]:
        if not os.path.lexists(found / name):
            with suppress(OSError):
                alike = [each for each in os.listdir(found) if plain(each) == plain(name)]  # noqa: PTH208
                name = alike[0] if len(alike) == 1 else name
        found /= name
    return found
