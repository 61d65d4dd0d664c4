"""PDF files: a section for each page, and an image of each page whose text cannot be had."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from ctypes import c_float
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from agentdesk import Document, IngestSource, Section, too_large
from agentdesk_ingest.failures import empty, parsing, protected
from agentdesk_ingest.notes import numbered
from agentdesk_ingest.pdf_text import page_text

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PAGES = 50_000
MAX_PAGE_IMAGES = 20

_STAMP_LENGTH = 200
"""A scan may carry this many characters of real text, such as a page number or a scanner's mark."""


@dataclass(frozen=True, slots=True)
class _Page:
    text: str
    has_pictures: bool
    is_scan: bool
    image: "Image | None"


def read(source: IngestSource) -> Document:
    sections = []
    scans: list[int] = []
    blank: list[int] = []
    damaged: list[int] = []
    illustrated: list[int] = []
    with _open(source) as (document, count, attachments):
        for number in range(1, count + 1):
            source.progress((number - 1) / count)
            try:
                page = _read_page(document, number - 1, render=len(scans) < MAX_PAGE_IMAGES)
            except pdfium.PdfiumError:
                damaged.append(number)
                if len(damaged) == count:
                    raise
                continue
            if page.is_scan:
                scans.append(number)
            elif not page.text:
                blank.append(number)
            elif page.has_pictures:
                illustrated.append(number)
            sections.append(_section(page, number))
    if len(blank) == count and not attachments:
        raise empty(source)
    findings = [
        (scans, "Scanned, or with no text to read: {}."),
        (scans[:MAX_PAGE_IMAGES], "A model that sees is given pictures of {}."),
        (scans[MAX_PAGE_IMAGES:], f"Left out, past the limit of {MAX_PAGE_IMAGES} pictures: {{}}."),
        (blank, "Blank, with no text: {}."),
        (damaged, "Damaged and not read: {}."),
        (illustrated, "Not read: the pictures on {}."),
    ]
    notes = [note.format(numbered("page", pages)) for pages, note in findings if pages]
    notes += ["Not read: files attached to the PDF."] * bool(attachments)
    return Document(sections, notes, incomplete=bool(damaged or scans[MAX_PAGE_IMAGES:]))


@contextmanager
def _open(source: IngestSource) -> Iterator[tuple[Any, int, int]]:
    """The document, with its counts of pages and of attached files."""
    with parsing(source, "a PDF", pdfium.PdfiumError):
        try:
            document = pdfium.PdfDocument(source.path)
            counts = len(document), document.count_attachments()
        except pdfium.PdfiumError as error:
            if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
                raise protected(source) from error
            raise
        try:
            if counts[0] > MAX_PAGES:
                raise too_large(source, f"it has {counts[0]:,} pages; the limit is {MAX_PAGES:,}")
            yield document, *counts
        finally:
            document.close()


def _read_page(document: Any, index: int, *, render: bool) -> _Page:
    _flatten(document, index)
    with closing(document[index]) as page:
        with closing(page.get_textpage()) as characters:
            text = page_text(characters)
        width, height = page.get_size()
        objects = raw.FPDFPage_CountObjects(page.raw)
        covered = sum(_picture_area(raw.FPDFPage_GetObject(page.raw, n)) for n in range(objects))
        is_scan = (
            (objects > 0 and not text)
            or (len(text) < _STAMP_LENGTH and covered > width * height / 2)
            or _is_garbled(text)
        )
        image = _render(page) if is_scan and render else None
    return _Page(text, covered > 0, is_scan, image)


def _flatten(document: Any, index: int) -> None:
    """Make a filled form's answers part of the page, in memory, so that they are read with it."""
    if document.get_formtype() != raw.FORMTYPE_NONE:
        with closing(document[index]) as page:
            raw.FPDFPage_Flatten(page.raw, raw.FLAT_NORMALDISPLAY)


def _picture_area(thing: Any) -> float:
    """The area of a page object that is an image or holds one."""
    if not _holds_picture(thing):
        return 0
    left, bottom, right, top = edges = [c_float() for _ in range(4)]
    raw.FPDFPageObj_GetBounds(thing, *edges)
    return (right.value - left.value) * (top.value - bottom.value)


def _holds_picture(thing: Any) -> bool:
    kind = raw.FPDFPageObj_GetType(thing)
    if kind != raw.FPDF_PAGEOBJ_FORM:
        return bool(kind == raw.FPDF_PAGEOBJ_IMAGE)
    count = raw.FPDFFormObj_CountObjects(thing)
    return any(_holds_picture(raw.FPDFFormObj_GetObject(thing, n)) for n in range(count))


def _is_garbled(text: str) -> bool:
    """A font that does not say which letters it draws yields control or private characters."""
    sample = "".join(text[:400].split())
    return not sample.isprintable() and sum(map(str.isprintable, sample)) < len(sample) * 0.6


def _render(page: Any) -> "Image":
    from agentdesk_ingest.image import LONGEST_SIDE

    with closing(page.render(scale=(LONGEST_SIDE - 1) / max(page.get_size()))) as bitmap:
        image: Image = bitmap.to_pil().convert("RGB")
    return image


def _section(page: _Page, number: int) -> Section:
    if page.image is None:
        return Section(page.text, f"page {number}")
    from agentdesk_ingest.image import encode

    return Section(page.text, f"page {number}", (encode(page.image),))
