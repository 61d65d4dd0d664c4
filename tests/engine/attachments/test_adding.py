import asyncio
import os

import psutil
import pytest

from agentdesk import (
    DefinitionError,
    Desk,
    IngestError,
    MessagePart,
    SessionFile,
    SessionMessage,
)
from agentdesk.engine.attachments import indexing, limits
from tests.support.command_line import write_plugin
from tests.support.desks import stop, until
from tests.support.documents import SCAN, long_pdf, pdf
from tests.support.web_server import Page, WebServer

PLUGIN = """
import os, time
from agentdesk import Document, Ingester, Section, hookimpl

def counted(source):
    print("noise")
    with open("reads", "a") as log:
        log.write(f"{os.getpid()}\\n")
    while source.file_name.startswith("slow"):
        source.progress(0)
        time.sleep(0.01)
    if source.file_name.startswith("crash"):
        os._exit(9)
    return Document([Section(str(1 / len(source.path.read_text().strip())))])

@hookimpl
def agentdesk_ingesters():
    return [Ingester("counted", (".own",), counted)]
"""


@pytest.fixture
def desk(home, workspace):
    write_plugin(home, PLUGIN)
    return Desk.user()


def made(name, content):
    with open(name, "wb") as file:  # noqa: PTH123
        file.write(content)
    return SessionFile(path=name)


def blobs(desk):
    return [path for path in desk.store.blobs.folder.rglob("*") if path.is_file()]


async def test_the_same_content_is_stored_and_read_once(desk, workspace):
    first = await desk.attachments.add(made("a.own", b"four"))
    second = await Desk.user().attachments.add(made("b.own", b"four"))
    assert (first.id, second.file_name) == (second.id, "b.own")
    assert await desk.attachments.preview(second) == "0.25"
    assert len((workspace / "reads").read_text().split()) == len(desk.attachments.stored()) == 1


@pytest.mark.parametrize("worker_bytes", [0, 10**9])
async def test_progress_rises_and_the_text_keeps_its_pages(desk, monkeypatch, worker_bytes):
    monkeypatch.setattr(indexing, "WORKER_BYTES", worker_bytes)
    seen = []
    file = await desk.attachments.add(made("a.pdf", long_pdf(20, {7: "Odd."})), seen.append)
    assert len(seen) > 10
    assert seen == sorted(seen)
    text = await desk.attachments.preview(file)
    assert text.index("[page 7]") < text.index("Odd.") < text.index("[page 8]")
    assert len(text) / 5 < file.tokens < len(text) / 3
    assert (await desk.attachments.preview(file, 2)).endswith("The file goes on.]")


async def test_cancelling_ends_the_worker(desk, workspace, monkeypatch):
    monkeypatch.setattr(indexing, "WORKER_BYTES", 0)
    task = asyncio.create_task(desk.attachments.add(made("slow.own", b"x")))
    log = workspace / "reads"
    pid = int(await until(lambda: log.exists() and log.read_text()))
    await stop(task)
    assert pid != os.getpid()
    assert not psutil.pid_exists(pid)
    assert desk.attachments.stored() == []


async def test_a_crash_of_the_worker_names_the_file(desk, monkeypatch):
    monkeypatch.setattr(indexing, "WORKER_BYTES", 0)
    with pytest.raises(IngestError, match=r"crash\.own ended in a crash"):
        await desk.attachments.add(made("crash.own", b"x"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.pdf", b"%PDF-1.4\nnothing", "damaged"),
        ("locked.pdf", pdf([""], locked=True), "password-protected"),
        ("thing.bin", bytes(range(256)) * 4, "binary"),
        ("blank.own", b" ", "ZeroDivisionError"),
    ],
    ids=["damaged", "locked", "binary", "plugin"],
)
async def test_a_bad_file_is_named_and_nothing_is_kept(desk, name, content, cause):
    session = desk.new_session()
    with pytest.raises(IngestError, match=f"{name}.*{cause}"):
        await session.add_message(SessionMessage(text="Look.", files=[made(name, content)]))
    assert (session.length(), blobs(desk)) == (0, [])


async def test_limits_refuse_before_anything_is_read(desk, workspace):
    small, big = made("small.own", b"x"), made("big.txt", b"")
    os.truncate("big.txt", limits.FILE_BYTES + 1)
    with pytest.raises(IngestError, match=r"big\.txt is too large.*256 MB"):
        await desk.attachments.add_all([small, big])
    os.truncate("big.txt", limits.FILE_BYTES)
    with pytest.raises(IngestError, match="at most 1,024 MB"):
        await desk.attachments.add_all([small, *[big] * 4])
    with pytest.raises(IngestError, match="at most 500 files"):
        await desk.attachments.add_all([small] * 501)
    os.mkfifo("pipe")
    with pytest.raises(IngestError, match="pipe or a device"):
        await desk.attachments.add(SessionFile(path="pipe"))
    assert not (workspace / "reads").exists()


async def test_a_url_and_a_part_go_with_the_next_message_only(desk):
    session = desk.new_session()
    with WebServer() as site:
        site.pages["/p"] = Page(b"<h1>Hello</h1>", "text/html")
        await session.add_file(SessionFile(url=f"{site.url}/p"))
    part = MessagePart(content_type="application/pdf", data=pdf([SCAN]))
    await session.add_message(SessionMessage(text="One.", parts=[part]))
    await session.add_message(SessionMessage(text="Two."))
    first, second = session.messages()
    page, scan = first.files
    assert await desk.attachments.preview(page) == "# Hello"
    assert (scan.file_name, len(scan.images)) == ("part-1.pdf", 1)
    assert first.parts == second.files == []


async def test_only_an_unused_file_can_be_removed(desk):
    file = await desk.attachments.add(made("scan.pdf", pdf([SCAN])))
    desk.store.drafts.save_draft(None, SessionMessage(files=[file]))
    with pytest.raises(DefinitionError, match=r"scan\.pdf is used"):
        desk.attachments.remove(file.id)
    desk.store.drafts.save_draft(None, SessionMessage())
    desk.attachments.remove(file.id)
    assert blobs(desk) == desk.attachments.stored() == []

    await desk.new_session().add_message(SessionMessage(files=[SessionFile(path="scan.pdf")]))
    await desk.new_session().add_message(SessionMessage(files=[desk.attachments.stored()[0].file]))
    assert [each.sessions for each in desk.attachments.stored()] == [2]
    with pytest.raises(DefinitionError, match="used by a session"):
        desk.attachments.remove(file.id)
