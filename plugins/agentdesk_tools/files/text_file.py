"""Changing a file's text while keeping its encoding, byte order mark and line endings."""

import codecs
import re
from bisect import bisect_left
from dataclasses import dataclass
from typing import Self

from agentdesk import ToolError, decode_with_notes

# UTF-32's mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_UNREADABLE = "([\udc80-\udcff]{1,3}|\ufffd)"
"""What a model was shown as a replacement mark."""


@dataclass(frozen=True, slots=True)
class TextFile:
    """A text file. A byte that its encoding lacks is held as a lone surrogate, and so is kept."""

    text: str = ""
    encoding: str = "utf-8"
    mark: bytes = b""
    note: str = ""
    """Says that the encoding is a guess, if it is."""

    @classmethod
    def decode(cls, data: bytes) -> Self | None:
        """None unless the bytes are text that can be written back exactly as it was."""
        if not (found := decode_with_notes(data)):
            return None
        encoding = found.encoding
        mark = next((each for each in _MARKS if data.startswith(each)), b"")
        if mark:
            encoding = _MARKS[mark]
        elif data.isascii() and data.decode(encoding, "replace") == data.decode():
            encoding = "utf-8"
        body = data[len(mark) :]
        try:
            text = body.decode(encoding, "surrogateescape")
            is_exact = text.encode(encoding, "surrogateescape") == body
        except UnicodeError:
            return None
        return cls(text, encoding, mark, " ".join(found.notes)) if is_exact else None

    def encode(self, text: str) -> bytes:
        try:
            return self.mark + text.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file's encoding, {self.encoding}, cannot hold {text[error.start]!r}.",
                "Write it without that character.",
            ) from None

    def with_line_endings(self, text: str) -> str:
        """`text` with the line ending that most of this file's lines have."""
        if "\n" not in self.text:
            return text
        windows = self.text.count("\r\n") * 2 > self.text.count("\n")
        return _unix(text).replace("\n", "\r\n") if windows else _unix(text)

    def replaced(self, old: str, new: str, everywhere: bool) -> str:
        """The text with `old` replaced, whichever line endings either has."""
        from agentdesk_tools.files.matching import near_edit, nearest_lines

        if not old:
            return self.appended(new)
        if old != new and old.replace("\r", "") == new.replace("\r", ""):
            return self._with_new_endings(old, new, everywhere)
        text, old = _unix(self.text), _unix(old)
        if old not in text and "\ufffd" in old:
            old, new = _with_stray_bytes(text, old, new)
        if old not in text:
            if not (edit := near_edit(text, old, _unix(new))):
                raise ToolError("old_text is not in the file.", nearest_lines(text, old))
            (old, new), everywhere = edit, False
        starts = _starts(text, old)
        if not everywhere and text.find(old, starts[0] + 1) >= 0:
            raise ToolError(
                f"old_text is in the file {max(len(starts), 2)} times.",
                "To change them all, call again with replace_all true. For one, include more text.",
            )
        # Where each dropped carriage return was, to find the same places in the real text.
        dropped = [found.start() - n for n, found in enumerate(re.finditer("\r\n", self.text))]
        kept, position = [], 0
        for start in starts:
            kept.append(self.text[position : start + bisect_left(dropped, start)])
            position = start + len(old) + bisect_left(dropped, start + len(old))
        return self.with_line_endings(new).join([*kept, self.text[position:]])

    def appended(self, more: str) -> str:
        """The text with `more` as its last lines."""
        is_open = self.text and not self.text.endswith("\n") and not more.startswith(("\n", "\r\n"))
        end = "\n" * (self.text.endswith("\n") and not more.endswith("\n"))
        return (
            self.text + self.with_line_endings("\n" * bool(is_open) + more + end)
            if more
            else self.text
        )

    def _with_new_endings(self, old: str, new: str, everywhere: bool) -> str:
        """For an edit that is about the line endings themselves, and so is taken literally."""
        pattern = r"(?<!\r)" * old.startswith("\n") + re.escape(old)
        changed, count = re.subn(pattern, lambda _: new, self.text)
        if not count:
            raise ToolError("The file has no such line endings.")
        if count > 1 and not everywhere:
            raise ToolError(f"old_text is in the file {count} times.", "Set replace_all to true.")
        return changed


def _with_stray_bytes(text: str, old: str, new: str) -> tuple[str, str]:
    """The edit with the file's own bytes in place of the replacement marks that stood for them."""
    if not (found := re.search(_UNREADABLE.join(map(re.escape, old.split("\ufffd"))), text)):
        return old, new
    strays = iter(found.groups())
    return found[0], re.sub("\ufffd", lambda mark: next(strays, mark[0]), new)


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n")


def _starts(text: str, part: str) -> list[int]:
    starts, start = [], text.find(part)
    while start >= 0:
        starts.append(start)
        start = text.find(part, start + len(part))
    return starts
