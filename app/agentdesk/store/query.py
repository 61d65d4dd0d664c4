"""What counts as a word, and what the user typed as something to match, rank and show."""

import re
import unicodedata

from agentdesk.domain.text import fold, folded_matches, printable, well_formed

# Emoji, and scripts that put no spaces between words: Thai and Lao, Myanmar, Khmer, kana, Han and
# Hangul. Each such character is a word, so that a phrase finds any run of them.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U0001f000-\U0001faff\U00020000-\U0003ffff"
)
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # `\w` leaves out their vowel signs
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]+|[{_INDIC}])+")
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f][^!-~]*")
QUERY_LIMIT = 300
_SIEVE_WORDS = 4
_WINDOW = 200
_LEAD = 30
_SNIPPET = 160


def words_of(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFC", fold(text)))


def indexable(text: str) -> str:
    """The text in a form that SQLite's `ascii` tokenizer splits into the same words."""
    return text if text.isascii() else _BEYOND_ASCII.sub(_split_up, text)


def _split_up(run: re.Match[str]) -> str:
    """The letter at each end shows whether the run joins the text there, or parts from it."""
    return " ".join(words_of(f"a{run[0]}a"))[1:-1]


class Query:
    """A search, as the user typed it.

    Every term must occur. The last may be the start of a word, unless something follows it.
    """

    def __init__(self, text: str) -> None:
        text = well_formed(text).replace("\0", " ").lstrip()[:QUERY_LIMIT]
        self.literal = text.strip()
        self._folded = fold(self.literal)
        terms = [words for term in text.split() if (words := words_of(term))]
        whole = _phrases(terms)
        self.expressions = [whole] if terms else []
        """For FTS5: whole words, then with the last as a prefix. Empty if there is no word."""
        if terms and fold(text).endswith(fold(terms[-1][-1])):
            self.expressions.append(f"{whole}*")
        self.sieve = ""
        """If a term is a run of words: a cheaper expression that every match matches too."""
        if any(len(words) > 1 for words in terms):
            is_open = len(self.expressions) > 1 and len(terms[-1]) <= _SIEVE_WORDS
            self.sieve = _phrases([words[:_SIEVE_WORDS] for words in terms]) + (
                "*" if is_open else ""
            )
        patterns = [_pattern(words) for words in terms] or [re.escape(self._folded)]
        self.clue = fold(max((words[0] for words in terms), key=len, default=""))
        """Whatever matches holds this, once it is folded."""
        self._each = [re.compile(pattern) for pattern in patterns]
        self._any = re.compile("|".join(sorted(patterns, key=len, reverse=True)))

    def matches(self, text: str) -> bool:
        folded = fold(text)
        return self.clue in folded and all(pattern.search(folded) for pattern in self._each)

    def score(self, text: str) -> tuple[bool, float]:
        """Greater is better: the text as it was typed, then many matches in little text."""
        count = len(self._any.findall(folded := fold(text[:2000])))
        return self._folded in folded, count / (count + 0.5 + len(text) / 400)

    def snippet(self, text: str) -> tuple[str, tuple[tuple[int, int], ...]]:
        """A printable line around the first match, and the ranges of it that match."""
        start = max(self._first(text) - _LEAD, 0)
        stop = start + _SNIPPET
        line = printable(" ".join(text[start:stop].split()))
        line = ("…" if start > 0 else "") + line + ("…" if stop < len(text) else "")
        return line, tuple(folded_matches(self._any, line))

    def _first(self, text: str) -> int:
        """Folding moves offsets, so they are worked out only for the stretch that matches."""
        for start in range(0, len(text), _WINDOW):
            before = max(start - 1, 0)
            stretch = text[before : start + _WINDOW + len(self.literal)]
            if self._any.search(fold(stretch)):
                for begin, _ in folded_matches(self._any, stretch):
                    if before + begin >= start:
                        return before + begin
        return 0


def _phrases(terms: list[list[str]]) -> str:
    return " ".join(f'"{" ".join(words)}"' for words in terms)


def _pattern(words: list[str]) -> str:
    edge = "(?<![a-z0-9])" if words[0].isascii() else ""
    return edge + r"[\W_]*".join(re.escape(fold(word)) for word in words)
