"""Choosing a reader. A file's first bytes count for more than its name."""

import re
from functools import partial
from importlib import import_module

from agentdesk import Document, IngestError, IngestSource, too_large
from agentdesk_ingest.failures import ExcessError, empty, protected

_IMAGE = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*|....ftypavi[fs]",
    re.DOTALL,
)
_PDF = re.compile(rb"\s*%PDF-\d\.\d[ \t]*[\r\n%]")
_ZIP = b"PK\x03\x04"
_OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|table)[\s>]", re.IGNORECASE)
_TABBED = re.compile(rb"[^\n\t]*\t")
_OFFICE_FOLDERS = {"word": "docx", "xl": "xlsx", "ppt": "pptx"}
_PLAIN = ("text", "csv")
"""Reading these takes time and memory in step with the file's size, so they need no worker."""


def read(source: IngestSource, named: str) -> Document:
    """`named` is the format that the file's suffix claims."""
    from agentdesk import in_worker

    source.progress(0)
    kind = _recognise(source, named)
    parse = partial(_parse, kind, named)
    document = parse(source) if kind in _PLAIN else in_worker(parse, source)
    source.progress(1)
    return document


def _parse(kind: str, named: str, source: IngestSource) -> Document:
    if kind == "zip":
        kind = _inside_zip(source)
    elif kind == "ole":
        kind = _inside_ole(source, named)
    try:
        document: Document = import_module(f"agentdesk_ingest.{kind}").read(source)
    except ExcessError as excess:
        raise too_large(source, str(excess)) from None
    return document


def _recognise(source: IngestSource, named: str) -> str:
    with source.path.open("rb") as file:
        head = file.read(1024)
    if not head:
        raise empty(source)
    if _PDF.match(head):
        return "pdf"
    if _IMAGE.match(head):
        return "image"
    if head.startswith(_ZIP):
        return "zip"
    if head.startswith(_OLE):
        return "ole"
    # Many web applications export a page or tab-separated text under Excel's suffix.
    if named == "xls" and _PAGE.match(head):
        return "html"
    if named == "xls" and _TABBED.match(head):
        return "csv"
    return named


def _inside_zip(source: IngestSource) -> str:
    from agentdesk_ingest.package import open_package

    with open_package(source, "a whole zip file") as package:
        names = package.namelist()
    if {"mimetype", "content.xml"} <= set(names):
        raise IngestError(
            f"{source.file_name} is an OpenDocument file, which cannot be read.",
            "Save it as .docx, .xlsx, .pptx or PDF.",
        )
    if "xl/workbook.bin" in names:
        raise IngestError(
            f"{source.file_name} is a binary Excel workbook, which cannot be read.",
            "Save it as .xlsx.",
        )
    folders = {name.partition("/")[0] for name in names if name.endswith(".xml")}
    for folder, format_name in _OFFICE_FOLDERS.items():
        if folder in folders:
            return format_name
    raise IngestError(
        f"{source.file_name} is a zip archive that holds no Word, Excel or PowerPoint document.",
        "Unpack it and attach the files, or export it as PDF.",
    )


def _inside_ole(source: IngestSource, named: str) -> str:
    data = source.path.read_bytes()

    def has_stream(name: str) -> bool:
        # A directory entry is the name, padded to 64 bytes, and then the name's length.
        stored = f"{name}\0".encode("utf-16-le")
        return stored.ljust(64, b"\0") + bytes([len(stored), 0]) in data

    if "EncryptedPackage".encode("utf-16-le") in data:
        raise protected(source)
    if named != "xls" and (has_stream("WordDocument") or has_stream("PowerPoint Document")):
        raise IngestError(
            f"{source.file_name} is a Word or PowerPoint 97-2003 file, which cannot be read.",
            "Save it as .docx, .pptx or PDF.",
        )
    return "xls" if has_stream("Workbook") or has_stream("Book") else named
