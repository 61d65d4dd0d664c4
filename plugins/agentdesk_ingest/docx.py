"""Word documents, as Markdown."""

import re
from collections import Counter
from io import BytesIO
from xml.etree import ElementTree
from zipfile import ZipFile

import mammoth

from agentdesk import Document, IngestSource, Section, too_large
from agentdesk_ingest.failures import empty
from agentdesk_ingest.markdown import Converter, parse
from agentdesk_ingest.notes import not_read
from agentdesk_ingest.package import limit_size, members, open_package

MAX_XML_MB = 64
"""Mammoth's tree takes tens of times the memory of the XML."""
MAX_ELEMENTS = 1_500_000

_STYLES = """
p[style-name='Title'] => h1:fresh
comment-reference => sup
"""
_UNREAD = {
    "picture": rb"<pic:pic[\s>]|<v:imagedata\s",
    "chart": rb"<cx?:chart\s",
    "diagram": rb"<dgm:relIds\s",
    "equation": rb"<m:oMath[\s>]",
    "embedded file": rb"<o:OLEObject\s|<w:altChunk\s",
}
_LATE_ROW = re.compile(rb'<w:gridBefore w:val="(\d\d?)".{0,2000}?</w:trPr>', re.DOTALL)
# A note's mark goes after the punctuation, so that the sentence can be searched for and quoted.
_MARK_BEFORE_STOP = re.compile(
    r'(<sup><a href="#(?:foot|end)note-[^>]*>\[\d+]</a></sup>)([.,;:!?])'
)
_SHARE_OF_MAMMOTH = 0.7


def read(source: IngestSource) -> Document:
    with open_package(source, "a Word document") as package:
        limit_size(source, package, ".xml", MAX_XML_MB)
        markup = mammoth.convert_to_html(
            _prepared(source, package),
            style_map=_STYLES,
            include_embedded_style_map=False,
            convert_image=mammoth.images.img_element(lambda image: {}),
        ).value
        margins = _margins(package)
        notes = not_read(_unread(package))
    source.progress(_SHARE_OF_MAMMOTH)
    page = parse(_MARK_BEFORE_STOP.sub(r"\2\1", markup))
    for link in page.find_all("a", href=re.compile(r"^#(footnote|endnote|comment)-ref-")):
        link.clear()  # the arrow that leads back from a note
    for notes_list in page.find_all("ol"):
        if notes_list.li and re.match("(foot|end)note-", str(notes_list.li.get("id"))):
            notes_list.insert_before(page.new_tag("p", string="Notes:"))
    converter = Converter(
        lambda done: source.progress(_SHARE_OF_MAMMOTH + done * (1 - _SHARE_OF_MAMMOTH))
    )
    body = converter.markdown(page)
    if not (body or margins or notes):
        raise empty(source)
    sections = [Section(body)]
    if margins:
        sections.append(Section(margins, "headers and footers"))
    return Document(sections, notes, incomplete=bool(notes) and not body)


def _prepared(source: IngestSource, package: ZipFile) -> BytesIO:
    """The XML parts, with empty cells where a row starts late: mammoth would shift it left."""
    with ZipFile(copy := BytesIO(), "w") as prepared:
        for name in dict.fromkeys(members(package, r".*\.(xml|rels)")):
            xml = package.read(name)
            if xml.count(b"<") - xml.count(b"</") > MAX_ELEMENTS:
                raise too_large(source, f"it has more than {MAX_ELEMENTS:,} XML elements")
            prepared.writestr(name, _LATE_ROW.sub(lambda m: m[0] + b"<w:tc/>" * int(m[1]), xml))
    return copy


def _margins(package: ZipFile) -> str:
    """The distinct lines of all headers and footers, which mammoth leaves out, bar page numbers."""
    lines = [
        "".join(_run_text(part) for part in paragraph.iterfind(".//{*}r/*")).strip()
        for name in members(package, r"word/(header|footer)\d*\.xml")
        for paragraph in ElementTree.fromstring(package.read(name)).iterfind(".//{*}p")
        if paragraph.find(".//{*}p") is None
    ]
    return "\n".join(line for line in dict.fromkeys(lines) if line and not line.isdigit())


def _run_text(part: ElementTree.Element) -> str:
    return {"t": part.text or "", "tab": " ", "br": " "}.get(part.tag.rpartition("}")[2], "")


def _unread(package: ZipFile) -> Counter[str]:
    counts: Counter[str] = Counter()
    for name in members(package, r"word/(document\d*|footnotes|endnotes)\.xml"):
        # A fallback repeats the shape before it for older programs.
        pieces = package.read(name).split(b"</mc:Fallback>")
        xml = b"".join(piece.partition(b"<mc:Fallback")[0] for piece in pieces)
        for thing, pattern in _UNREAD.items():
            counts[thing] += len(re.findall(pattern, xml))
    return counts
