import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdesk import Desk, Document, Section, SessionFile, SessionMessage
from agentdesk.engine.attachments.chunking import PASSAGE_BYTES, split, whole_text
from agentdesk.service.sessions import Sessions
from tests.support.command_line import agentdesk
from tests.support.documents import SCAN, long_pdf, pdf

FACTS = {12: "The lighthouse keeper was named Orsolya.", 31: "Zebras crossed the frozen river."}
BIG = long_pdf(40, FACTS)
FILLER = "Nothing much happened on that day, and nobody wrote it down.\n" * 400


async def count(text):
    return len(text) // 3


@pytest.fixture
def session(workspace):
    return Desk.user().new_session()


async def fit_files(session, message, budget, count):
    """What a turn does with a message's files."""
    attachments = session.desk.attachments
    fitted = await attachments.with_excerpts(session.id, session.emit, message, budget, count)
    if fitted is not message:
        session.update(fitted)
    return fitted


async def ask(session, text, budget=900, **contents):
    files = []
    for name, content in contents.items():
        path = Path(name.replace("_", "."))
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        files.append(SessionFile(path=path))
    message = await session.add_message(SessionMessage(text=text, files=files))
    delivered = await fit_files(session, message, budget, count)
    assert delivered == session.last()
    assert await count("".join(file.text for file in delivered.files)) <= budget
    return delivered.files


@given(st.lists(st.tuples(st.text("a .\n|é北", max_size=9), st.integers(0, 400), st.booleans())))
def test_passages_join_up_to_the_whole_text(parts):
    document = Document([Section(text * times, "page 1" * named) for text, times, named in parts])
    passages = list(split(document))
    assert whole_text(passages) == document.text
    assert all(0 < len(each.text.encode()) <= PASSAGE_BYTES for each in passages)


async def test_what_fits_goes_in_whole_and_is_not_sent_again(session):
    (file,) = await ask(session, "Read.", a_txt="Short.")
    assert (file.delivery, file.text) == ("whole", "Short.")
    assert await ask(session, "Short?") == session.desk.attachments.tools_for(session.id) == []


async def test_each_question_gets_its_own_passages_and_keeps_them(session):
    note, log = await ask(session, "Who kept it? Name the keeper.", a_txt="Hi.", b_pdf=BIG)
    assert (note.delivery, log.delivery, log.places) == ("whole", "passages", ["page 12"])
    assert "[b.pdf, page 12]" in log.text
    assert "Orsolya" in log.text
    (later,) = await ask(session, "Where did a zebra cross?")
    assert (later.recalled, later.places) == (True, ["page 31"])
    first = session.messages()[0]
    assert first.files == [note, log]
    assert await fit_files(session, first, 10**6, None) is first
    assert (await ask(session, "What is on page 9?"))[0].places[0] == "page 9"


async def test_a_question_that_matches_nothing_gets_the_beginning(session):
    (file,) = await ask(session, 'Summarise it: "b.pdf" AND (*', b_pdf=BIG)
    assert (file.delivery, file.places) == ("beginning", ["page 1"])
    assert "only its beginning" in file.text


@pytest.mark.parametrize(
    ("fact", "question"),
    [("明年的会议在北京举行。", "北京有什么？"), ("Le Café ouvre à midi.", "CAFE?")],
)
async def test_any_script_is_found_with_its_lines(session, fact, question):
    (file,) = await ask(session, question, a_txt=f"{FILLER}{fact}\n{FILLER}")
    assert fact in file.text
    first, last = map(int, file.places[0].removeprefix("lines ").split("-"))
    assert first <= 401 <= last < first + 20


async def test_a_row_comes_with_its_header(session):
    rows = "".join(f"item{n},{n * 7}\n" for n in range(3000))
    (file,) = await ask(session, "item2500?", a_csv=f"name,price\n{rows}")
    assert file.text.index("| name | price |") < file.text.index("| item2500 | 17500 |")


async def test_among_many_files_the_one_that_matches_is_sent(session):
    contents = {f"f{n}_txt": f"File {n}.\n{FILLER[:3000]}" for n in range(40)}
    files = await ask(session, "The walrus?", **contents, w_txt=f"{FILLER[:3000]} A walrus.")
    assert [file.delivery for file in files] == ["none"] * 40 + ["passages"]
    assert "not shown (40): f0.txt" in files[-1].text


async def test_pictures_are_capped_with_a_note(session):
    (file,) = await ask(session, "Read.", 2500, a_pdf=pdf([SCAN] * 3))
    assert len(file.images) == 2
    assert "pages 1-3" in file.notes[0].replace("–", "-")
    assert file.notes[-1].startswith("Pictures left out: its last 1.")


async def test_an_edit_is_decided_anew_and_a_left_branch_is_forgotten(session):
    files = await ask(session, "The keeper?", b_pdf=BIG)
    session.rewind(0)
    assert await ask(session, "Zebras?") == []
    edited = await session.add_message(SessionMessage(text="Zebras?", files=files))
    (file,) = (await fit_files(session, edited, 900, count)).files
    assert file.places == ["page 31"]


async def test_a_lost_file_does_not_stop_the_session(session):
    (file,) = await ask(session, "The keeper?", b_pdf=BIG)
    for path in session.store.blobs.path(file.id).parent.iterdir():
        path.unlink()
    events = []
    session.subscribe(events.append)
    assert await ask(session, "Zebras?") == []
    assert "b.pdf is no longer stored" in events[-1].text


async def test_a_copy_is_usable_and_the_last_deletion_leaves_nothing(session, home):
    await ask(session, "The keeper?", a_pdf=pdf([SCAN]), b_pdf=BIG)
    desk, sessions = session.desk, Sessions(session.desk)
    Path("export.json").write_text(agentdesk("sessions", "export", session.id).stdout)
    assert len(json.loads(Path("export.json").read_text())["attachments"]) == 3
    fork = desk.session(sessions.fork(session.id))
    for each in (session, fork):
        assert (await ask(each, "Zebras?"))[0].places == ["page 31"]
        sessions.delete(each.id)
        sessions.purge(each.id)
    left = {path: path.read_bytes().lower() for path in home.rglob("*") if path.is_file()}
    assert not [path for path in left if desk.store.blobs.folder in path.parents]
    assert not [path for path, data in left.items() if b"orsolya" in data or b"b.pdf" in data]

    imported = desk.session(agentdesk("sessions", "import", "export.json").stdout.strip())
    assert (await ask(imported, "Zebras?"))[0].places == ["page 31"]
    assert {each.file.file_name for each in desk.attachments.stored()} == {"a.pdf", "b.pdf"}


async def test_a_later_message_gets_the_beginning_only_if_it_is_about_the_file(session):
    await ask(session, "The keeper?", b_pdf=BIG, c_txt=FILLER)
    for unrelated in ("Thanks for that!", "Tell me a joke about owls.", "Is Lima in Peru?"):
        assert await ask(session, unrelated) == []
    english = "Summarise it.", "What is it about?", "Translate the document.", "Translate it."
    european = "¿De qué trata el documento?", "Worum geht es in der Datei?", "О чём этот файл?"
    for about in (*english, *european, "请总结", "这个文件讲什么", "このファイルは何", "문서 내용"):
        files = await ask(session, about, 3000)
        assert [file.delivery for file in files] == ["beginning"] * 2
    assert [file.file_name for file in await ask(session, "Translate c.txt")] == ["c.txt"]
    assert [file.file_name for file in await ask(session, "Summarise.", d_txt="Hi.")] == ["d.txt"]
