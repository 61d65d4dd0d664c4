"""What a program printed, as a terminal would be left showing it."""

import re

_HEIGHT = 200
"""The last rows, which the cursor can reach."""
_WIDTH = 4000
"""The cursor cannot go back over a longer row, which keeps the work linear."""
_MOST_PADDING = 120

_LOOKS = re.compile(
    r"""\x1b (?: \[ (?! [0-9;]{0,9} [A-HJKfsu] ) [0-?]*+ [ -/]*+ [@-~]  # colours and modes
               | [\]PX^_] [^\x07\x1b\n]*+ (?: \x07 | \x1b\\ )           # titles and links
               | [ -/]++ [0-~] | [=>c] )                                # character sets, resets
    """,
    re.VERBOSE,
)
_MOVE = re.compile(r"[\r\x08]|\x1b(?:\[([0-9;]{0,9})([A-HJKfsu])|([78M]))")
_SAME_AS = {"\r": "G", "\b": "D", "7": "s", "8": "u", "M": "A", "f": "H"}


def as_shown(text: str) -> str:
    """`text` without escape codes, and with only the last state of whatever is drawn over.

    Text that has no such codes, and no carriage return but in CRLF, comes back unchanged.
    """
    if "\x1b" in text:
        text = _LOOKS.sub("", text)
    if not ("\x1b" in text or "\b" in text or text.count("\r") > text.count("\r\n")):
        return text
    text = text.replace("\r\n", "\n")
    screen, done = _Screen(), 0
    for move in _MOVE.finditer(text):
        if done < move.start():
            screen.write(text[done : move.start()])
        code = move[2] or move[3] or move[0]
        screen.obey(_SAME_AS.get(code, code), move[1] or "")
        done = move.end()
    screen.write(text[done:])
    return str(screen)


class _Screen:
    """Rows of text and a cursor. Unlike a terminal emulator, it wraps and drops nothing."""

    def __init__(self) -> None:
        self._scrolled: list[str] = []
        self._rows = [""]
        self._row = self._column = 0
        self._saved = (0, 0)

    def write(self, text: str) -> None:
        *lines, last = text.split("\n", len(self._rows) - self._row)
        for line in lines:
            self._put(line)
            self._row, self._column = self._row + 1, 0
        if self._row < len(self._rows):
            self._put(last)
        else:
            # Only the rows within reach are split, so the first of these may be many lines.
            self._rows += last.rsplit("\n", _HEIGHT)
            self._row, self._column = len(self._rows) - 1, len(self._rows[-1])
            self._scroll(len(self._rows) - _HEIGHT)
        if len(text) > _WIDTH:
            above = enumerate(self._rows[: self._row], 1)
            self._scroll(max((count for count, row in above if len(row) > _WIDTH), default=0))
        if self._column > _WIDTH:
            self._scroll(self._row)
            self._scrolled.append(self._rows[0])
            self._rows[0], self._column = "", 0

    def obey(self, code: str, arguments: str) -> None:
        """Carry out the ANSI control sequence that ends in the letter `code`."""
        first, second, *_ = [int(each or 0) for each in f"{arguments};".split(";")]
        row, column, count = self._row, self._column, first or 1
        match code:
            case "G":
                column = count - 1
            case "J" | "K":
                self._erase(first, other_rows=code == "J")
            case "A" | "F":
                row, column = row - count, column if code == "A" else 0
            case "B" | "E":
                row, column = row + count, column if code == "B" else 0
            case "C" | "D":
                column += count if code == "C" else -count
            case "H":
                row, column = count - 1, second - 1
            case "s":
                self._saved = row, column
            case "u":
                row, column = self._saved
        self._row, self._column = max(0, min(row, len(self._rows) - 1)), max(0, column)

    def _put(self, text: str) -> None:
        if text:
            old = self._rows[self._row]
            start = old[: self._column].ljust(min(self._column, _MOST_PADDING))
            self._column = len(start) + len(text)
            self._rows[self._row] = start + text + old[self._column :].rstrip(" ")

    def _erase(self, part: int, other_rows: bool) -> None:
        """`part` is 0 from the cursor on, 1 up to the cursor, and 2 for both."""
        old = self._rows[self._row]
        after = old[self._column + 1 :] if part == 1 else ""
        self._rows[self._row] = (
            old[: self._column] if part == 0 else after and after.rjust(len(old))
        )
        if other_rows and part != 1:
            self._rows = self._rows[: self._row + 1] if part == 0 else [""]

    def _scroll(self, count: int) -> None:
        if count > 0:
            self._scrolled.append("\n".join(self._rows[:count]) + "\n")
            del self._rows[:count]
            self._row -= count
            self._saved = self._saved[0] - count, self._saved[1]

    def __str__(self) -> str:
        return "".join(self._scrolled) + "\n".join(self._rows)
