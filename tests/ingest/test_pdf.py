from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import pytest
from PIL import Image

from agentdesk import IngestError, IngestSource
from agentdesk_ingest.pdf import read as read_here
from tests.support.documents import LOGO, SCAN, long_pdf, pdf, pdf_text


def test_each_page_is_a_labelled_section(read):
    document = read("a.pdf", long_pdf(30, {17: "The code is (teal)."}))
    assert len(document.sections) == 30
    assert [each.label for each in document.sections if "(teal)" in each.text] == ["page 17"]
    assert document.notes == []


@pytest.mark.parametrize("across", [True, False])
def test_two_columns_are_read_one_after_the_other(text_of, across):
    left = [(f"The left column goes on in line {n}", 72, 700 - 14 * n) for n in range(8)]
    right = [(f"The right column goes on in line {n}", 320, 700 - 14 * n) for n in range(6)]
    drawn = sorted(left + right, key=lambda line: -line[2]) if across else left + right
    page = pdf_text("Title") + "".join(pdf_text(*line) for line in drawn)
    assert text_of("a.pdf", pdf([page])).split("\n") == ["Title"] + [x[0] for x in left + right]


def test_a_table_without_borders_keeps_its_empty_cells(text_of):
    rows = [("Item", "In", "Out"), ("tea", "", "4"), ("rice", "7", ""), ("", "1", "2")]
    page = "".join(
        pdf_text(cell, 72 + 100 * x, 700 - 14 * y)
        for y, row in enumerate(rows)
        for x, cell in enumerate(row)
        if cell
    )
    assert text_of("a.pdf", pdf([page])).endswith("| tea |  | 4 |\n| rice | 7 |  |\n|  | 1 | 2 |")


def test_a_word_broken_across_lines_is_joined(text_of):
    page = pdf_text("a hyphen-\nated word in Baden-\nBaden")
    assert text_of("a.pdf", pdf([page])) == "a hyphenated word in Baden-Baden"


def test_scanned_pages_are_named_and_pictured(read):
    pages = [pdf_text("Typed") + LOGO, SCAN, SCAN + " " + pdf_text("Stamp 3"), ""]
    document = read("a.pdf", pdf(pages))
    assert [len(each.images) for each in document.sections] == [0, 1, 1, 0]
    assert document.notes == [
        "Scanned, or with no text to read: pages 2-3.",
        "A model that sees is given pictures of pages 2-3.",
        "Blank, with no text: page 4.",
        "Not read: the pictures on page 1.",
    ]
    picture = Image.open(BytesIO(document.sections[1].images[0].data)).convert("L")
    assert picture.getpixel((5, 5)) < 50 < 200 < picture.getpixel((picture.width - 5, 5))


def test_scans_past_the_cap_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr("agentdesk_ingest.pdf.MAX_PAGE_IMAGES", 1)
    (path := tmp_path / "a.pdf").write_bytes(pdf([SCAN] * 3))
    document = read_here(IngestSource(path, path.name))
    assert [len(each.images) for each in document.sections] == [1, 0, 0]
    assert document.notes[-1].endswith("pictures: pages 2-3.")


def test_a_damaged_page_does_not_cost_the_others(read):
    content = pdf([pdf_text("one"), pdf_text("two")]).replace(b"[5 0 R", b"[0 0 R")
    document = read("a.pdf", content)
    assert [(each.label, each.text) for each in document.sections] == [("page 2", "two")]
    assert document.notes == ["Damaged and not read: page 1."]


def test_a_password_is_reported_as_such(read):
    with pytest.raises(IngestError, match=r"a\.pdf is password-protected"):
        read("a.pdf", pdf([pdf_text("x")], locked=True))


def test_several_threads_may_read_at_once(read):
    content = long_pdf(40)
    with ThreadPoolExecutor(4) as pool:
        documents = list(pool.map(lambda n: read(f"{n}.pdf", content), range(8)))
    assert documents == [read("alone.pdf", content)] * 8
