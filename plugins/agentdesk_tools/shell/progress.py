"""Reading a job's progress from what it prints."""

import re

from agentdesk import ToolContext, as_shown

_PERCENT = re.compile(r"(?<![\w.])(\d{1,3}(?:\.\d{1,6})?) ?%")
# Not part of a date or a path.
_COUNT = re.compile(r"(?<![\w./])(\d{1,12})(?: ?/ ?| of )(\d{1,12})(?![\w/]|\.\d)")
_TAIL = 2000


class ProgressReader:
    """Reports the latest line that shows a percentage, or a count such as 3/10."""

    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._open_line = ""

    def feed(self, text: str) -> None:
        lines = re.split(r"[\r\n]", (self._open_line + text)[-_TAIL:])
        self._open_line = lines[-1]
        for line in map(as_shown, reversed(lines)):
            if (fraction := _fraction(line)) is not None:
                self._context.progress(fraction, line.strip())
                return


def _fraction(line: str) -> float | None:
    if (percent := _PERCENT.search(line)) and float(percent[1]) <= 100:
        return float(percent[1]) / 100
    if (count := _COUNT.search(line)) and int(count[1]) <= int(count[2]) > 0:
        return int(count[1]) / int(count[2])
    return None
