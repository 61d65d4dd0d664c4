"""HTML as Markdown, for web pages and for the formats that reach us as HTML."""

import re
from collections import Counter
from collections.abc import Callable

from bs4 import BeautifulSoup, Tag
from markdownify import ATX, MarkdownConverter

from agentdesk_ingest.failures import ExcessError
from agentdesk_ingest.tables import table

_NOT_CONTENT = {"head", "nav", "noscript", "script", "select", "style", "svg", "template"}
_NOT_CONTENT_ROLES = {"navigation", "search"}
_NOT_SHOWN = re.compile(r"display\s*:\s*none")
_MAX_SPAN = 100
_MAX_CELLS = 2_000_000
_TAGS_PER_REPORT = 500


def parse(markup: str) -> BeautifulSoup:
    # The doctype keeps Beautiful Soup from warning that the markup resembles XML or a file name.
    # Browsers show what follows the closing tags, and lxml would drop it.
    markup = re.sub(r"(?i)</(body|html)\s*>|<\?xml[^<>]*>", "", markup)
    return BeautifulSoup(f"<!doctype html>{markup}", "lxml", huge_tree=True)


class Converter(MarkdownConverter):
    """Tables and numbered lists are our own, as markdownify's take quadratic time."""

    def __init__(self, progress: Callable[[float], None] = lambda fraction: None) -> None:
        super().__init__(
            heading_style=ATX, bullets="-", escape_asterisks=False, escape_underscores=False
        )
        self.pictures = 0
        self.frames = 0
        self._progress = progress
        self._tags = self._tags_done = self._cells = 0
        self._items_done: Counter[int] = Counter()

    def markdown(self, root: Tag) -> str:
        self._tags += len(root.find_all(True)) + 1
        try:
            return self.convert_soup(root).strip()
        except RecursionError:  # tags left open nest without end
            return root.get_text("\n", strip=True)

    def process_tag(self, node: Tag, parent_tags: set[str]) -> str:
        self._tags_done += 1
        if self._tags_done % _TAGS_PER_REPORT == 0:
            self._progress(min(1, self._tags_done / self._tags))
        if not _is_content(node):
            return ""
        if node.name == "table":
            return self._table(node, parent_tags)
        text: str = super().process_tag(node, parent_tags)  # type: ignore[misc]
        return text

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        self.pictures += 1
        description = " ".join(str(el.get("alt", "")).split())
        return f"[picture: {description}]" if description else ""

    def convert_iframe(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        self.frames += 1
        return ""

    def convert_a(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if str(el.get("href", "")).startswith(("#", "data:", "javascript:")):
            return text
        return str(super().convert_a(el, text, parent_tags))  # type: ignore[misc]

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """Without the caret, ten squared would read as 102."""
        return f"^{text}" if re.match(r"[-−+]?\d", text) else text

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        bullet = "- "
        if el.parent and el.parent.name == "ol":
            bullet = f"{_number(el.parent, 'start') + self._items_done[id(el.parent)]}. "
            self._items_done[id(el.parent)] += 1
        item = re.sub(r"\n(?=.)", "\n" + " " * len(bullet), text.strip())
        return f"{bullet}{item}\n" if item else ""

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"\n\n{text.strip()}\n\n"

    convert_th = convert_tr = convert_table = convert_td

    def _table(self, node: Tag, parent_tags: set[str]) -> str:
        rows = [] if node.find("table") else list(filter(_is_content, node.find_all("tr")))
        cells = [row.find_all(["td", "th"]) for row in rows]
        if all(len(row) < 2 for row in cells) or node.get("role") == "presentation":
            return self._layout(node, parent_tags)
        grid = []
        covered_until: dict[int, int] = {}
        for index, row in enumerate(cells):
            texts: list[str] = []
            for cell in row:
                while covered_until.get(len(texts), 0) > index:
                    texts.append("")
                span = min(max(_number(cell, "colspan"), 1), _MAX_SPAN)
                columns = range(len(texts), len(texts) + span)
                covered_until |= dict.fromkeys(columns, index + _number(cell, "rowspan"))
                texts += [self.process_tag(cell, parent_tags), *[""] * (span - 1)]
            self._cells += len(texts)
            if self._cells > _MAX_CELLS:
                raise ExcessError(f"its tables span more than {_MAX_CELLS:,} cells")
            if "".join(texts).strip():
                grid.append(texts)
        caption = node.caption.get_text().strip() if node.caption else ""
        return "\n\n" + f"{caption}\n\n{table(grid)}".strip() + "\n\n"

    def _layout(self, node: Tag, parent_tags: set[str]) -> str:
        """A table that only arranges the page gives its cells as paragraphs."""
        return str(super().process_tag(node, parent_tags))  # type: ignore[misc]


def _is_content(tag: Tag) -> bool:
    if tag.name in ("html", "body"):  # some pages hide these until their scripts have run
        return True
    return not (
        tag.name in _NOT_CONTENT
        or tag.get("role") in _NOT_CONTENT_ROLES
        or tag.get("hidden") not in (None, "until-found")
        or _NOT_SHOWN.search(str(tag.get("style", "")))
    )


def _number(tag: Tag, attribute: str) -> int:
    value = str(tag.get(attribute, ""))
    return int(value) if value.isdecimal() and len(value) < 10 else 1
