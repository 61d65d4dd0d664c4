import random
import sqlite3
import time
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import DefinitionError, NotFoundError, SessionBusyError, StoreError
from agentdesk.domain.messages import SessionMessage
from agentdesk.engine.desk import Desk
from agentdesk.service.sessions import Sessions
from agentdesk.store import blobs, scrub, search
from tests.support.stored_sessions import attached, chat, exported, holders, texts


@pytest.fixture
def desk(workspace, monkeypatch):
    monkeypatch.setattr(search, "SHARD_SIZE", 16)
    return Desk.user()


@pytest.fixture
def sessions(desk):
    return Sessions(desk)


def asking(command="ls"):
    call = ToolCall(tool_name="shell", arguments={"command": command})
    return SessionMessage(role="assistant", requested_actions=[call])


def marked(hit):
    return [hit.snippet[start:stop] for start, stop in hit.ranges]


@pytest.mark.parametrize(
    ("text", "typed", "shown"),
    [
        ("我明天去北京开会", "北京", ["北京"]),
        ("我用python写", "pyth", ["pyth"]),
        ("ガラスを買った", "ガラス", ["ガラス"]),
        ("서울에서 만나요", "서울", ["서울"]),
        ("Un CAFÉ crème", "cafe CRE", ["CAFÉ", "crè"]),
        ("Die Straße", "STRASSE", ["Straße"]),
        ("ο δρόμος", "ΔΡΟΜΟΣ", ["δρόμος"]),
        ("मुझे हिन्दी पसंद है", "हिन्दी", ["हिन्दी"]),
        ("hmm🤔", "🤔", ["🤔"]),
        ("call read_file(x) NOT now", '"read_file(x) NOT', ["read_file(x", "NOT"]),
        ("one of the very best things", "of-the-very-best-thi", ["of the very best thi"]),
        ("one of the very best things", "of-the-very-be", ["of the very be"]),
        ("a => b", "=>", ["=>"]),
        ("é filler " * 500 + "needle \x1b[31m", "needle", ["needle"]),
    ],
)
def test_search_finds_and_marks_what_was_typed(desk, sessions, text, typed, shown):
    chat(desk, "other", "北 is north, 南京 a city")
    session = chat(desk, "first", text)
    (hit,) = sessions.search(typed)
    assert (hit.session_id, hit.title, hit.depth) == (session.id, "first", 1)
    assert marked(hit) == shown
    assert "\x1b" not in hit.snippet


def test_a_long_run_of_words_must_match_to_its_end(desk, sessions):
    chat(desk, "x", "a b c d e f", *["y"] * 40, "a b c d e g", *["y"] * 40, "a b c d e fine")
    assert [hit.depth for hit in sessions.search("a-b-c-d-e-f")] == [1, 83]


def test_any_characters_are_just_text(desk, sessions):
    chat(desk, "a b", 'NEAR("x") * ^ : - OR')

    @settings(max_examples=150, deadline=None, database=None)
    @given(st.text(st.characters() | st.sampled_from('"*^:-() ax\0\ud800')))
    def check(text):
        assert all(hit.snippet for hit in sessions.search(text))

    check()


def test_titles_come_first_then_whole_words_then_prefixes(desk, sessions):
    session = chat(desk, "x", "a cat " + "and more " * 50, "cat", "category")
    sessions.rename(session.id, "My cat")
    assert [hit.depth for hit in sessions.search("cat")] == [None, 2, 1, 3]
    assert [hit.depth for hit in sessions.search("cat ")] == [None, 2, 1]


def test_search_covers_side_branches_and_archives_but_not_deletions(desk, sessions):
    kept, gone = chat(desk, "x", "walrus", *["y"] * 40), chat(desk, "x", "walrus")
    kept.rewind(1)
    sessions.archive(kept.id)
    assert [hit.session_id for hit in sessions.search("walrus", 9, gone.id)] == [gone.id]
    sessions.delete(gone.id)
    assert [hit.session_id for hit in sessions.search("walrus")] == [kept.id]
    assert sessions.find(kept.id, "walrus") == []


def test_a_reply_is_indexed_only_once_its_writer_is_gone(desk, sessions):
    session = chat(desk, "x")
    with session.claim():
        reply = SessionMessage(role="assistant", text="walrus", incomplete=True)
        desk.store.messages.append(session.id, reply, streaming=True)
        assert sessions.search("walrus") == []
    assert len(sessions.search("walrus")) == 1


def test_find_gives_depths_whatever_the_case_and_accents(desk, sessions):
    assert sessions.find(chat(desk, "Résumé", "no", "a resume").id, "SUME") == [0, 2]


def test_a_title_cannot_be_blank(desk, sessions):
    with pytest.raises(DefinitionError):
        sessions.rename(chat(desk, "x").id, " \n")


def test_a_fork_holds_the_branch_and_its_calls_are_history(desk, sessions):
    session = chat(desk, attached(desk, b"data"), asking(), "later")
    session.allow("shell")
    fork = desk.session(sessions.fork(session.id, session.messages()[1].id))
    assert texts(fork) == ["see this", ""]
    assert fork.last().requested_actions[0].state == "cancelled"
    assert [call.session_id for call in desk.store.calls.unsettled()] == [session.id]
    assert desk.store.sessions.rules(fork.id) == []
    sessions.delete(session.id)
    sessions.purge(session.id)
    assert desk.store.blobs.read(fork.messages()[0].files[0].id) == b"data"
    with pytest.raises(NotFoundError):
        sessions.fork(chat(desk, "x").id, fork.last().id)


def test_a_deletion_can_be_undone_until_it_is_purged(desk, sessions):
    session = chat(desk, "x", asking())
    sessions.delete(session.id)
    assert desk.store.sessions.newest() == desk.inbox.calls() == []
    sessions.purge_expired()
    sessions.undelete(session.id)
    sessions.purge(session.id)
    (call,) = desk.inbox.calls()
    sessions.delete(session.id)
    sessions.purge(session.id)
    assert desk.store.calls.state(call.id) is None
    with pytest.raises(NotFoundError):
        sessions.undelete(session.id)


def test_a_session_in_a_turn_is_not_deleted(desk, sessions):
    session = chat(desk, "x")
    with session.claim(), pytest.raises(SessionBusyError):
        sessions.delete(session.id)
    assert session.info.title == "x"


def test_a_purge_leaves_no_trace_and_spares_the_rest(desk, sessions, home):
    kept = chat(desk, "kept")
    gone = chat(desk, "qzxwalrus", asking("qzxwalrus"), attached(desk, b"qzxwalrus file"))
    desk.store.drafts.save_draft(gone.id, attached(desk, b"qzxwalrus draft"))
    for number in range(40):
        gone.append(SessionMessage(text=f"qzxwalrus {number} " * number * 20))
        kept.append(SessionMessage(text="penguin"))
    assert holders(home, b"xwalrus")
    sessions.delete(gone.id)
    sessions.purge(gone.id)
    assert holders(home, b"xwalrus") == holders(home, b"qzx") == []
    assert len(sessions.search("penguin")) == 40


def test_a_store_too_large_to_vacuum_keeps_no_moved_copies(desk, sessions, home, monkeypatch):
    monkeypatch.setattr(scrub, "_VACUUM_BYTES", 0)
    monkeypatch.setattr(search, "SHARD_SIZE", 8192)
    chance, tree = random.Random(1), desk.store.messages
    kept, *others = chats = [chat(desk, "x", asking()) for _ in range(25)]
    with desk.store.database.write():
        # Replies that grow side by side make SQLite move rows from page to page.
        empty = SessionMessage(role="assistant")
        replies = [(one.id, tree.append(one.id, empty, streaming=True)) for one in chats * 30]
        for final in (False, False, True):
            for session_id, reply in chance.sample(replies, len(replies)):
                reply.text += f"walrus{session_id} " * chance.randint(1, 12)
                tree.save(session_id, reply, final=final)
    before = exported(desk.store, kept.id)
    for gone in others[:12]:
        sessions.delete(gone.id)
        sessions.purge(gone.id)
        assert holders(home, f"walrus{gone.id}".encode()) == []
    assert exported(desk.store, kept.id) == before
    assert desk.store.database.value("PRAGMA integrity_check") == "ok"


def test_a_reader_in_the_way_is_reported_and_the_scrub_is_made_up(
    desk, sessions, home, monkeypatch
):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    session = chat(desk, "qzxwalrus")
    sessions.delete(session.id)
    with closing(sqlite3.connect(desk.database)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM messages").fetchall()
        with pytest.raises(StoreError, match="another program"):
            sessions.purge(session.id)
    sessions.purge_expired()
    assert holders(home, b"xwalrus") == []


def test_an_old_deletion_is_finished_later(desk, sessions, home):
    session = chat(desk, "qzxwalrus")
    desk.store.sessions.update(session.id, deleted_at=time.time() - 3600)
    sessions.purge_expired()
    assert holders(home, b"xwalrus") == []


def test_a_draft_that_comes_after_its_session_was_purged_is_no_error(desk, sessions):
    session = chat(desk, "x")
    sessions.delete(session.id)
    sessions.purge(session.id)
    desk.store.drafts.save_draft(session.id, SessionMessage(text="late"))
    assert desk.store.drafts.draft(session.id).text == ""


def test_a_blob_stays_while_it_is_in_a_draft_or_being_attached(desk, sessions, monkeypatch):
    drafted, attaching = attached(desk, b"drafted"), attached(desk, b"attaching")
    session = chat(desk, drafted, attaching)
    desk.store.drafts.save_draft(None, drafted)
    desk.store.blobs.put(b"attaching")
    paths = [desk.store.blobs.path(each.files[0].id) for each in (drafted, attaching)]
    sessions.delete(session.id)
    sessions.purge(session.id)
    assert [path.exists() for path in paths] == [True, True]
    monkeypatch.setattr(blobs, "HOLD_SECONDS", -1)
    sessions.purge_expired()
    assert [path.exists() for path in paths] == [True, False]


def test_a_huge_message_is_found(desk, sessions):
    session = chat(desk, "hay " * 50_000 + "needle")
    assert [hit.session_id for hit in sessions.search("needle", 5)] == [session.id]
