"""Small files that ask a parser for too much."""

import os
from pathlib import Path

import psutil
import pytest

import agentdesk
from agentdesk import IngestError, IngestSource, MessagePart
from tests.support.documents import docx, image, pdf, pdf_text, xlsx
from tests.support.scripted_server import Call


def repeated_string(rows):
    return xlsx(lambda book: book.add_worksheet().write_column(0, 0, ["word " * 6000] * rows))


@pytest.fixture
def limit(monkeypatch):
    """Lowers limits, so that a test need not take a gigabyte."""

    def limit(**lower):
        from agentdesk.system.worker import Limits

        usual = Limits.for_size(0)
        monkeypatch.setattr(Limits, "for_size", lambda size: usual._replace(**lower))

    return limit


async def test_read_file_refuses_a_workbook_that_yields_too_much(chat, server, workspace):
    (workspace / "a.xlsx").write_bytes(repeated_string(800))
    server.reply(Call("read_file", path="a.xlsx"))
    server.reply(lambda request: request.text)
    answer = (await chat.say()).messages[0].text
    assert "a.xlsx is too large: it yields over 20 million characters" in answer


def test_too_much_memory_is_refused_and_the_next_file_is_read(read, text_of, limit):
    limit(memory=120 * 2**20)
    with pytest.raises(IngestError, match=r"a\.pdf is too large: .* 120 MB of memory"):
        read("a.pdf", pdf(["0 0 m 1 1 l S\n" * 1_000_000]))
    assert text_of("b.pdf", pdf([pdf_text("Fine.")])) == "Fine."


def test_too_much_time_is_refused(read, limit):
    limit(seconds=0.2)
    with pytest.raises(IngestError, match=r"a\.docx is too large: .* seconds"):
        read("a.docx", docx(f"<w:p>{'<w:r/>' * 500_000}</w:p>"))


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.docx", lambda: docx("<w:p/>" * 1_500_000), "1,500,000 XML elements"),
        (
            "a.html",
            lambda: f"<table><tr>{'<td colspan=100 rowspan=999>' * 500}{'<tr><td>x' * 50}",
            "2,000,000 cells",
        ),
    ],
    ids=["paragraphs", "spans"],
)
def test_what_can_be_counted_is_refused_by_its_count(read, name, make, cause):
    with pytest.raises(IngestError, match=f"{name} is too large: .*{cause}"):
        read(name, make())


def test_a_picture_arrives_as_a_message_part(read):
    assert type(read("a.png", image()).sections[0].images[0]) is MessagePart


class Program:
    """Python source for the worker to run, since it cannot import a test module."""

    def __init__(self, source):
        self._source = source

    def __reduce__(self):
        return eval, (f"lambda source: {self._source}",)


def test_a_worker_is_used_again_until_it_crashes_or_is_cancelled():
    def run(source, **options):
        return agentdesk.in_worker(
            Program(source), IngestSource(Path(__file__), "a.odd", **options)
        )

    def cancel(fraction):
        raise TimeoutError

    pid = "__import__('os').getpid()"
    first = run(pid)
    assert first == run(pid) != os.getpid()
    with pytest.raises(TimeoutError):
        run("__import__('time').sleep(60)", progress=cancel)
    assert not psutil.pid_exists(first)
    with pytest.raises(IngestError, match=r"a\.odd ended in a crash"):
        run("__import__('os').abort()")
