"""The text of one Markdown block as spans."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

from agentdesk.domain.text import printable
from agentdesk.ui.pager.lines import Link, Span

References = tuple[tuple[str, str], ...]
"""The label and address of link definitions."""

# Every level of nesting multiplies what a run of opening brackets costs.
_PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": 4}).enable("strikethrough")
_MOST_UNCLOSED = 50
"""Links. The parser reads far ahead for each, so a block with more is shown as it stands."""
_LOOKS = {"strong": "bold", "em": "italic", "s": "strike"}
_MARKUP = re.compile(r"[*_`~\[\\<&]| \n|\n ")
_CLICKABLE = re.compile(r"(https?://|mailto:)[!-~]+\Z", re.IGNORECASE)
_BARE_URL = re.compile(r"(https?://(?:\([\w%-]*\)|[!#-&*-;=?-Z_a-z~])+(?<![.,;:!?*]))")


@lru_cache(256)  # A new width wraps the same spans again.
def inline_spans(text: str, look: str = "", references: References = ()) -> Sequence[Span]:
    if not _MARKUP.search(text) or text.count("](") - text.count(")") > _MOST_UNCLOSED:
        return tuple(_with_links(text, look))
    env = {"references": {label: {"href": href, "title": ""} for label, href in references}}
    return tuple(_spans(_PARSER.inline.parse(text, _PARSER, env, []), look))


def _spans(tokens: Sequence[Token], base: str) -> Iterator[Span]:
    looks = [base]
    href: str | None = None
    label = ""
    for token in tokens:
        look = looks[-1]
        # An entity can spell a character that the source was cleared of.
        text = "\n" if token.type.endswith("break") else printable(token.content)
        if token.type == "link_open":
            href, label = str(token.attrs["href"]), ""
            looks.append(f"{look} link" if _link(href) else look)
        elif token.type == "link_close":
            looks.pop()
            yield from _address(href or "", label)
            href = None
        elif token.nesting > 0:
            looks.append(f"{look} {_LOOKS[token.tag]}")
        elif token.nesting < 0:
            looks.pop()
        elif token.type == "image":
            yield Span(f"[image: {text}]" if text else "[image]", f"{look} muted")
            yield from _address(str(token.attrs["src"]), "")
        else:
            if token.type == "code_inline":
                look += " literal"
            if href is None:
                yield from _with_links(text, look)
            else:
                label += text
                yield Span(text.expandtabs(4), look, _link(href))


def _with_links(text: str, look: str) -> Iterator[Span]:
    for index, piece in enumerate(_BARE_URL.split(text.expandtabs(4))):
        link = _link(piece) if index % 2 else None
        yield Span(piece, f"{look} link" if link else look, link)


def _address(href: str, label: str) -> Iterator[Span]:
    """A link's real address follows its text, so that the text cannot pass for another."""
    if href and href not in (label, f"mailto:{label}"):
        shown = "data:…" if href.startswith("data:") else printable(href)
        yield Span(" ")
        yield Span(f"({shown})", "muted", _link(href))


def _link(href: str) -> Link | None:
    return Link(href) if _CLICKABLE.match(href) else None
