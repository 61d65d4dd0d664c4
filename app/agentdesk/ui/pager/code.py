"""Highlighted code, a piece at a time. Pygments is imported for the first piece that needs it."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from agentdesk.domain.text import printable
from agentdesk.ui.pager.lines import Line, Span, wrap

if TYPE_CHECKING:
    from pygments.lexer import Lexer

CHAIN = 6
"""The most pieces that are lexed to learn the state in which the last of them starts."""

_LOOKS = {
    "Comment": "comment",
    "Comment.Preproc": "keyword",
    "Generic.Deleted": "error",
    "Generic.Emph": "italic",
    "Generic.Error": "error",
    "Generic.Heading": "bold",
    "Generic.Inserted": "success",
    "Generic.Prompt": "muted",
    "Generic.Strong": "bold",
    "Generic.Subheading": "primary",
    "Keyword": "keyword",
    "Keyword.Constant": "constant",
    "Keyword.Type": "constant",
    "Literal.Number": "constant",
    "Literal.String": "string",
    "Name.Attribute": "constant",
    "Name.Builtin": "constant",
    "Name.Class": "bold",
    "Name.Decorator": "constant",
    "Name.Function": "bold",
    "Name.Tag": "keyword",
    "Operator.Word": "keyword",
}
_LONGEST_LINE = 1000
"""Some lexers take quadratic time over a line, so minified code is left plain."""
_MARGIN = Span("  ")
_WRAPPED = Span("↪ ", "faint")
# Some lexers only know a comment by its end, which may lie in the next piece.
_COMMENT_ENDS = "\n*/ -->\n"


class Code(NamedTuple):
    """A few kilobytes of printable code."""

    text: str
    language: str
    before: "Code | None" = None
    """The piece that it continues."""


def highlight(code: str, language: str) -> list[Line]:
    """One unwrapped line for each line of `code`. An unknown language is left plain."""
    text = printable(code).expandtabs(4)
    return wrap(_spans(text, language), len(text) * 2, words=False)


def code_lines(code: Code, width: int, joint: str = "\n") -> list[Line]:
    """The piece wrapped to `width`, with a mark before each line that continues another."""
    lead = _lead(code.before) if code.before and _lexer(code.language) else ""
    spans = _spans(lead + code.text.expandtabs(4), code.language, skip=len(lead))
    lines = wrap(spans, width - 3, words=False)
    lines[0] = lines[0]._replace(joint=joint)
    return [
        Line((_MARGIN if line.joint else _WRAPPED, *line.spans), 2, line.joint) for line in lines
    ]


def _spans(text: str, language: str, skip: int = 0) -> list[Span]:
    lexer = _lexer(language) if max(map(len, text.split("\n"))) <= _LONGEST_LINE else None
    tokens = list(lexer.get_tokens_unprocessed(text + _COMMENT_ENDS)) if lexer else []
    # A few lexers drop or reorder text, and what is shown must be what was written.
    if not "".join([token[2] for token in tokens]).startswith(text):
        return [Span(text[skip:])]
    spans = []
    start = at = 0
    look = ""
    for _, kind, value in tokens:
        if at >= len(text):
            break
        if (new := _look(kind)) != look:
            if at > skip:
                spans.append(Span(text[max(start, skip) : at], look))
            start, look = at, new
        at += len(value)
    return [*spans, Span(text[max(start, skip) :], look)]


@lru_cache(256)
def _lead(code: Code) -> str:
    """A few lines that leave a lexer as `code` leaves it: those that open what is still open."""
    text = (_lead(code.before) if code.before else "") + code.text.expandtabs(4) + "\n"
    opened: list[tuple[int, str, str]] = []
    row, inside = "", False
    for span in _spans(text, code.language):
        *ends, rest = span.text.split("\n")
        for end in ends:
            row += end
            if inside:
                opened[-1] = (*opened[-1][:2], row + "\n")
            elif row.strip():
                depth = len(row) - len(row.lstrip())
                opened = [*(line for line in opened if line[0] < depth), (depth, row + "\n", "")]
            row, inside = "", bool(opened) and span.look in ("string", "comment")
        row += rest
    return "".join(first + last for _, first, last in opened)[-2000:]


@cache
def _look(kind: tuple[str, ...]) -> str:
    names = (".".join(kind[:length]) for length in range(len(kind), 0, -1))
    return next((_LOOKS[name] for name in names if name in _LOOKS), "")


@lru_cache(64)
def _lexer(language: str) -> "Lexer | None":
    if language in ("", "text"):
        return None
    from pygments.lexers import get_all_lexers, get_lexer_by_name

    # Asking for an unknown name would search every installed distribution for plugins.
    name = language.lower()
    known = any(name in aliases for _, aliases, _, _ in get_all_lexers(plugins=False))
    return get_lexer_by_name(name) if known else None
