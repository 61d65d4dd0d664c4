"""Web pages, as Markdown of their content."""

import re

from bs4 import BeautifulSoup

from agentdesk import Document, IngestError, IngestSource, Section, too_large
from agentdesk_ingest.markdown import Converter, parse
from agentdesk_ingest.notes import not_read
from agentdesk_ingest.text import read_text

MAX_TAGS = 2_000_000


def read(source: IngestSource) -> Document:
    markup, notes = read_text(source)
    if markup.count("<") > MAX_TAGS:
        raise too_large(source, f"it has more than {MAX_TAGS:,} tags")
    page = parse(markup)
    converter = Converter(source.progress)
    mains = page.find_all("main", limit=2)
    text = converter.markdown(mains[0]) if len(mains) == 1 else ""
    text = text or converter.markdown(page)
    title = _title(page)
    if not text and not title:
        raise IngestError(
            f"{source.file_name} has no text.",
            "If scripts build the page, print it to PDF in a browser and attach that.",
        )
    notes += not_read({"picture": converter.pictures, "embedded frame": converter.frames})
    if only_title := not text:
        notes.append("The page has only a title. Its scripts, which may add more, were not run.")
    if title and not re.search(rf"^#+ {re.escape(title)}$", text[:2000], re.MULTILINE):
        text = f"# {title}\n\n{text}".strip()
    return Document([Section(text)], notes, incomplete=only_title)


def _title(page: BeautifulSoup) -> str:
    title = page.head.title if page.head else None
    return " ".join(title.get_text().split()) if title else ""
