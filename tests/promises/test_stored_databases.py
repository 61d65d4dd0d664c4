"""Each database that a release has written opens whole, and can be worked in."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from agentdesk import Desk
from agentdesk.domain.calls import CallState
from agentdesk.service.sessions import Sessions
from agentdesk.store import schema
from agentdesk.store.blobs import blobs_folder
from tests.support.command_line import agentdesk, write_agent, write_plugin
from tests.support.desks import PROBES
from tests.support.plans import echo
from tests.support.stored_sessions import holders

STORED = sorted((Path(__file__).parents[1] / "data").glob("format-*.db"))
SCRIPTS = sorted(schema.MIGRATIONS.glob("*.sql"))
each_stored = pytest.mark.parametrize("stored", STORED, ids=lambda path: path.stem)


def unchanged(stored):
    return closing(sqlite3.connect(f"{stored.as_uri()}?immutable=1", uri=True))


def layout(connection):
    query = "SELECT name, sql FROM sqlite_schema WHERE name NOT GLOB 'message_index_*'"
    return dict(connection.execute(query))


def leaves(value, *path):
    """Each plain value in a JSON value, with the path to it."""
    if not isinstance(value, dict | list):
        return {(path, value)}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for key, item in items for leaf in leaves(item, *path, key)}


@pytest.fixture
def desk(stored, home, server):
    desk = Desk.user()
    shutil.copyfile(stored, desk.database)
    shutil.copytree(blobs_folder(stored), blobs_folder(desk.database))
    write_plugin(home, PROBES)
    write_agent(home, server, "tester", model="test-model", tools=["act"])
    server.always(echo)
    return desk


def test_every_format_has_a_stored_database():
    assert {path.stem for path in STORED} == {f"format-{n + 1}" for n in range(len(SCRIPTS))}


@each_stored
def test_a_migration_is_never_edited(stored):
    with unchanged(stored) as written, closing(sqlite3.connect(":memory:")) as made:
        (version,) = written.execute("PRAGMA user_version").fetchone()
        for script in SCRIPTS[:version]:
            made.executescript(script.read_text("utf-8"))
        assert layout(made) == layout(written), "Leave old migrations alone, and add a new one."
        for table, statement in layout(written).items():
            if str(statement).startswith("CREATE TABLE"):
                assert written.execute(f"SELECT 1 FROM {table}").fetchone(), f"{table} is empty."


@each_stored
def test_it_opens_whole(stored, desk):
    store = desk.store
    ids = [row[0] for row in store.database.rows("SELECT id FROM sessions")]
    messages = [each for session_id in ids for each in store.messages.everything(session_id)]
    with unchanged(stored) as written:
        texts = dict(written.execute("SELECT id, text FROM messages"))
    assert {each.id: each.text for each in messages} == texts
    calls = [call for each in messages for call in each.requested_actions]
    assert {call.state for call in calls} == set(CallState)
    assert any(store.file_changes.can_undo(call.id) for call in calls)
    for session_id in ids:
        assert json.loads(agentdesk("sessions", "export", session_id).stdout)["messages"]

    session = desk.session(store.sessions.listed()[0].session_id)
    question, answer, *rest = session.messages()
    assert (session.siblings(answer), answer.reasoning) == ((2, 2), "It says so.")
    assert store.blobs.read(question.files[0].id).decode() == "The walrus sleeps in 北京."
    assert "They spoke of a walrus." in [each.text for each in rest if each.kind == "summary"]
    assert any("Where is the walrus?" in turn.text for turn in session.wire.turns_of(answer))
    assert store.sessions.rules(session.id) == ["write_file"]
    assert store.blobs.read(store.drafts.draft(session.id).files[0].id) == b"Awake."
    assert len(store.files.stored()) == 2
    assert [hit.message_id for hit in Sessions(desk).search("北京")] == [answer.id]
    assert [each.title for each in store.sessions.listed(archived=True)] == ["Imported"]


@pytest.mark.parametrize("stored", STORED[1:], ids=lambda path: path.stem)
def test_what_format_2_brought_is_read(stored, desk):
    session = desk.session(desk.store.sessions.listed()[0].session_id)
    prompt, _, nudge, _ = session.messages()[-4:]
    assert (prompt.notes[0].text, nudge.kind) == ("Monday", "nudge")
    assert (session.parameters, session.parameters.lacking) == ({"user": 7}, {"token"})
    assert desk.store.output_schemas.current(session.id) == {"type": "object"}


@pytest.mark.parametrize("stored", STORED[:1], ids=lambda path: path.stem)
def test_an_upgrade_orders_sessions_by_use_and_not_by_the_clock(desk):
    with closing(sqlite3.connect(desk.database)) as old, old:
        old.execute("UPDATE sessions SET updated_at = 4e9 WHERE pinned")
        old.execute("UPDATE sessions SET updated_at = 1 WHERE archived")
    assert desk.last_session().info.title == "One call in each state."


@pytest.mark.parametrize("stored", STORED[:1], ids=lambda path: path.stem)
def test_deleted_text_does_not_live_on_in_the_copy_from_before_the_upgrade(desk, home):
    session_id = desk.store.sessions.listed()[0].session_id
    assert "agentdesk.db.format-1.bak" in holders(home, b"walrus")
    agentdesk("sessions", "delete", session_id)
    assert holders(home, b"Where is the walrus") == []


@each_stored
def test_every_stored_field_is_read(stored, desk):
    store = desk.store
    readers = {"messages": store.messages.get, "calls": store.calls.get}
    for table, read in (readers | {"plan_runs": store.plans.order}).items():
        with unchanged(stored) as written:
            for key, data in written.execute(f"SELECT id, data FROM {table}"):
                assert leaves(json.loads(data)) <= leaves(read(key).model_dump(mode="json"))


@each_stored
def test_work_goes_on_in_it(desk, server, workspace):
    store = desk.store
    store.database.change("UPDATE sessions SET workspace = ?", str(workspace))
    for table in ("calls", "plan_runs"):
        moved = json.dumps(str(workspace))[:-1]
        store.database.change(f"UPDATE {table} SET data = replace(data, '\"/workspace', ?)", moved)
    talk, calls = (each.session_id for each in store.sessions.listed())
    assert agentdesk("run", "-s", talk, "And now?").stdout == "And now?\n"
    assert "They spoke of a walrus." in server.requests[-1].raw.decode()

    assert [each.text for each in store.drafts.queue(calls).values()] == ["Queued"]
    first, *others = desk.inbox.calls()
    desk.inbox.approve(first.id)
    for call in others:
        desk.inbox.cancel(call.id)
    agentdesk("resume", calls)
    assert (workspace / "effects").read_text() == "awaiting_approval\n"

    asked, (run,) = len(server.requests), store.plans.newest()
    assert json.loads(agentdesk("plan", "resume", run.run_id).stdout) == {"a": "alpha", "b": "beta"}
    assert (len(server.requests), server.rejected) == (asked + 1, [])
