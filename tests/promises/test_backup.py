import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from agentdesk import SessionFile, SessionMessage
from agentdesk.domain.folders import Folders
from agentdesk.store import restore, schema
from agentdesk.store.backup import MARK
from agentdesk.system.threads import in_thread
from tests.support.apps import running_app
from tests.support.command_line import agentdesk, as_json
from tests.support.desks import until
from tests.support.scripted_server import Call


@pytest.fixture
async def saved(chat, server):
    """A backup of one turn with a file, after which the session went on."""
    server.always("Fine.")
    (chat.workspace / "notes.txt").write_text("The walrus sleeps.")
    await chat.session.add_file(SessionFile(path=chat.workspace / "notes.txt"))
    await chat.say("Before.")
    agentdesk("backup", "saved.zip")
    await chat.say("After.")
    return chat.workspace / "saved.zip"


def repacked(path, changes):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = MARK
        for name, data in (entries | changes(entries)).items():
            archive.writestr(name, data)


def test_a_backup_is_private_and_holds_all_but_what_can_be_fetched_or_rebuilt(saved, chat, home):
    (home / "models").mkdir()
    (home / "models" / "big.gguf").touch()
    agentdesk("backup", "saved.zip")
    (blob_id,) = chat.desk.store.blobs.ids()
    with zipfile.ZipFile(saved) as archive:
        assert set(archive.namelist()) == {
            *("agentdesk.db", f"attachments/{blob_id}", "config/config.toml"),
            *("config/agents/tester.toml", "config/plugins/probes.py"),
        }
    assert not saved.stat().st_mode & 0o077
    assert {path.name for path in chat.workspace.iterdir()} == {"notes.txt", "saved.zip"}


def test_a_backup_replaces_no_other_file(saved, chat):
    assert "not a backup" in agentdesk("backup", "notes.txt", status=1).stderr
    assert (chat.workspace / "notes.txt").read_text() == "The walrus sleeps."
    assert "Cannot write" in agentdesk("backup", "absent/saved.zip", status=1).stderr


def test_a_backup_moves_everything_to_a_new_home(saved, chat, server, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTDESK_HOME", str(tmp_path / "new"))
    assert "tester.toml" in agentdesk("restore", "saved.zip").stderr
    agentdesk("run", "-c", "Again.")
    assert "The walrus sleeps." in server.requests[-1].raw.decode()
    assert agentdesk("sessions", "search", "Before").stdout
    chat.restart()
    assert chat.desk.store.blobs.read(chat.desk.store.blobs.ids()[0]) == b"The walrus sleeps."
    assert not any(path.stat().st_mode & 0o077 for path in (tmp_path / "new").glob("agent*"))


def test_a_restore_can_be_undone_and_keeps_files_that_differ(saved, chat, home):
    chat.configure(prompt="Mine.")
    said = agentdesk("restore", "saved.zip").stderr
    assert chat.texts() == ["Before.", "Fine."]
    assert chat.desk.agents.get("tester").prompt == "Mine."
    (other,) = home.glob("restores/*/from-backup/agents/tester.toml")
    (before,) = home.glob("restores/*/before.zip")
    assert str(other) in said
    assert str(before) in said
    agentdesk("restore", str(before))
    assert chat.texts() == ["Before.", "Fine.", "After.", "Fine."]


def test_what_is_written_or_started_during_a_restore_is_not_lost(saved, chat, home, monkeypatch):
    folders, take_over = Folders(home, home), restore._take_over
    sessions = chat.desk.store.sessions

    def meanwhile(act):
        monkeypatch.setattr(restore, "_take_over", lambda *args: (act(), take_over(*args)))

    meanwhile(lambda: sessions.claim(chat.session.id))
    assert "is running" in agentdesk("restore", "saved.zip", status=1).stderr
    assert "After." in chat.texts()
    sessions.release(chat.session.id)
    meanwhile(lambda: sessions.update(chat.session.id, title="At the last moment"))
    restore.restore(folders, restore.restore(folders, saved).saved.rename("undo.zip"))
    with zipfile.ZipFile("undo.zip") as archive:
        assert b"At the last moment" in archive.read("agentdesk.db")


@pytest.mark.parametrize("start", [0, 4096, None])
def test_a_restore_works_over_a_damaged_or_missing_database(saved, chat, home, start):
    path = chat.desk.database
    chat.desk.store.database.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    if start is None:
        path.unlink()
    else:
        whole = path.read_bytes()
        path.write_bytes(spoiled := whole[:start] + b"\xff" * (len(whole) - start))
        chat.desk.store.database.rows("SELECT 1")
    agentdesk("restore", "saved.zip")
    kept = [each.read_bytes() for each in home.glob("restores/*/damaged/agentdesk.db")]
    assert kept == ([] if start is None else [spoiled])
    chat.desk.store.sessions.update(chat.session.id, title="Through the old connection")
    assert [each["title"] for each in as_json("sessions", "list")] == ["Through the old connection"]
    assert chat.texts() == ["Before.", "Fine."]


def _of_format(number):
    def change(entries):
        data = entries["agentdesk.db"]
        return {"agentdesk.db": data[:60] + number.to_bytes(4, "big") + data[64:]}

    return change


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (lambda _: {"config/agents/../../escaped": b""}, "does not belong"),
        (lambda _: {"config/agents/..\\escaped": b""}, "does not belong"),
        (lambda _: {"data/models/escaped": b""}, "does not belong"),
        (lambda _: {"attachments/../escaped": b""}, "is damaged"),
        (lambda all: {"agentdesk.db": all["agentdesk.db"][:20_000]}, "is damaged"),
        (lambda _: {"agentdesk.db": b""}, "no database"),
        (_of_format(999), "newer agentdesk"),
        (None, "not a zip file"),
    ],
)
def test_a_bad_archive_changes_nothing(saved, chat, home, tmp_path, changes, cause):
    repacked(saved, changes) if changes else saved.write_bytes(saved.read_bytes()[:-200])
    before = set(home.iterdir())
    assert cause in agentdesk("restore", "saved.zip", status=1).stderr
    assert "After." in chat.texts()
    assert set(home.iterdir()) == before
    assert not list(tmp_path.rglob("*escaped"))


def test_an_older_backup_is_migrated(saved, chat, tmp_path, monkeypatch):
    scripts = shutil.copytree(schema.MIGRATIONS, tmp_path / "scripts")
    (scripts / "9001.sql").write_text("UPDATE sessions SET title = title || '+';")
    monkeypatch.setattr(schema, "MIGRATIONS", scripts)
    agentdesk("restore", "saved.zip")
    with closing(sqlite3.connect(chat.desk.database)) as database:
        assert database.execute("SELECT title FROM sessions").fetchall() == [("Before.+",)]


async def test_a_restore_waits_for_a_job_and_does_not_start_it_again(chat, server):
    chat.configure(allow=["job"])
    server.reply(Call("job", text="once", until=1))
    server.always("Done.")
    await chat.say()
    agentdesk("backup", "saved.zip")
    assert "is running" in agentdesk("restore", "saved.zip", status=1).stderr
    (chat.workspace / "go").touch()
    await chat.run(wait_for=lambda call: True)
    agentdesk("restore", "saved.zip")
    (call,) = (await chat.run()).tool_calls
    assert (call.state, chat.effects) == ("interrupted", ["once"])
    assert "backup" in call.why_asked


def test_a_message_that_was_queued_comes_back_as_a_draft(chat):
    unsent = chat.desk.store.drafts
    unsent.enqueue(chat.session.id, SessionMessage(text="Perhaps sent since."))
    agentdesk("backup", "saved.zip")
    agentdesk("restore", "saved.zip")
    assert unsent.queue(chat.session.id) == {}
    assert unsent.draft(chat.session.id).text == "Perhaps sent since."


async def test_an_open_app_shows_what_is_restored_and_acts_on_none_of_it(chat, server):
    server.reply(Call("act", text="once"))
    server.always("Finished.")
    (call,) = (await chat.say()).tool_calls
    chat.inbox.approve(call.id)
    chat.desk.store.drafts.enqueue(chat.session.id, SessionMessage(text="queued"))
    first, chat.session = chat.session, chat.desk.new_session(chat.workspace)
    server.reply(Call("act", text="never"))
    chat.inbox.deny((await chat.say()).tool_calls[0].id)
    agentdesk("backup", "saved.zip")
    await chat.run()
    chat.session = first
    await chat.run()
    asked = len(server.requests)
    async with running_app(session_id=first.id) as user:
        await user.sees("Finished.")
        await user.type(" typed")
        await in_thread(agentdesk, "restore", "saved.zip")
        await user.is_told("restored")
        await user.sees("comes from a backup")
        await until(lambda: user.chat.sidebar.resumable)
        assert "Finished." not in user.text
        assert "queued typed" in user.prompt.value
    assert (len(server.requests), chat.effects) == (asked, ["once"])
