"""Delimited text as spreadsheets save it, with any separator and perhaps a title."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import dropwhile, islice

# The comma is last, and so loses a tie, because it also occurs inside numbers and sentences.
_SEPARATORS = "\t;|,"
_DECLARATION = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_LINE = re.compile(r".+\n?|\n")
_NUMBER = re.compile(r"[-+]?[\d. ]+")
_SAMPLE_ROWS = 200
_LINES_PER_REPORT = 5000


class DelimitedText:
    """A table in text, such as CSV.

    The shape is judged from the first rows.
    """

    def __init__(self, text: str) -> None:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        declared = _DECLARATION.match(text)
        self.text = text[declared.end() :] if declared else text
        """Without a first line that declares the separator."""
        self._first_line = 2 if declared else 1
        samples = {each: self._sample(each) for each in (declared[1] if declared else _SEPARATORS)}
        separator = max(samples, key=lambda each: _shape(samples[each])[0])
        sample = samples[separator]
        _, width = _shape(sample)
        if width == 1 and not declared:
            separator = ","
        start = _header_index(sample, width) if width > 1 else 0
        if start and separator == "," and all(map(_NUMBER.fullmatch, sample[start])):
            separator, width, start = ";", 1, 0  # Decimal commas, under a header of one word.
        self.is_table = width > 1
        """It has several columns."""
        self.title_rows = start
        """How many of `rows` stand above the header."""
        self._separator = separator
        self._ends_with_separator = self.is_table and not any(row[-1] for row in sample[start:])

    def rows(self, progress: Callable[[float], None] = lambda done: None) -> Iterator[list[str]]:
        """Those that hold something. A `ValueError` names the line of one that is malformed."""
        for row in self._rows(self._separator, progress):
            yield row[:-1] if self._ends_with_separator and not row[-1] else row

    def _sample(self, separator: str) -> list[list[str]]:
        rows: list[list[str]] = []
        with suppress(ValueError):  # The rows so far are the evidence.
            rows += islice(self._rows(separator, lambda done: None), _SAMPLE_ROWS)
        return rows

    def _rows(self, separator: str, progress: Callable[[float], None]) -> Iterator[list[str]]:
        def lines() -> Iterator[str]:
            for number, line in enumerate(_LINE.finditer(self.text)):
                if number % _LINES_PER_REPORT == 0:
                    progress(line.start() / len(self.text))
                yield line[0]

        # Strictness keeps a stray quotation mark from swallowing the rows after it.
        reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
        done = 0
        try:
            for row in reader:
                done = reader.line_num
                if any(cells := [cell.strip() for cell in row]):
                    yield cells
        except csv.Error as error:
            why = "a stray quotation mark"
            if "limit" in str(error):
                why += f", or a value of more than {csv.field_size_limit():,} characters"
            raise ValueError(f"line {done + self._first_line} has {why}") from None


def _shape(rows: list[list[str]]) -> tuple[int, int]:
    """How well the rows agree on a width above one, and that width."""
    table = list(dropwhile(lambda row: len(row) == 1, rows))
    widths = Counter(map(len, table))
    titles, strays = len(rows) - len(table), widths.pop(1, 0)
    # A list in one column may hold the sign here and there.
    if widths.total() <= max(strays, titles / 4, bool(titles)):
        return 0, 1
    return max((count, width) for width, count in widths.items())


def _header_index(rows: list[list[str]], width: int) -> int:
    """A title is a leading row with a single value, or with too few cells to be the header."""
    for index, row in enumerate(rows):
        if len(row) * 2 > width and (sum(map(bool, row)) > 1 or not row[0]):
            return index
    return 0
