"""A disk that is full, a home that cannot be written, and a database that is damaged."""

import resource
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from agentdesk import AgentdeskError, Plan, Plans, PlanSession, StoreError
from tests.support.apps import running_app
from tests.support.command_line import PROGRAM, OnTerminal, agentdesk, start, with_mount
from tests.support.desks import FunctionTool, until
from tests.support.scripted_server import Call, Pause

QUIT, LEAVE_SCREEN = "\x11", "\x1b[?1049l"
LONG = "word " * 100_000


def fill(database):
    """SQLite answers this connection as it would on a full disk."""
    database.rows("PRAGMA max_page_count = 1")


def make_room(database):
    database.rows("PRAGMA max_page_count = 1000000")


def spoil(chat, start):
    chat.desk.store.database.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    whole = chat.desk.database.read_bytes()
    chat.desk.database.write_bytes(spoiled := whole[:start] + b"\xff" * (len(whole) - start))
    return spoiled


def is_one_message(text, *words):
    assert text.count("Error:") == 1, text
    assert "unexpected" not in text
    return all(word in text for word in words)


@pytest.fixture
def limit():
    """Of the size of a process's files. At 1, every write fails, as on a full disk."""
    if not hasattr(resource, "prlimit"):
        pytest.skip("It limits another process.")
    return lambda pid, size: resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, -1))


def test_a_disk_that_fills_in_mid_reply_stops_the_command_and_no_more(chat, server, limit):
    server.reply("Begun. ", pause := Pause(), LONG, Call("act", text="unrecorded"))
    server.reply("Better.")
    with start("run", "-c", "Precious.", "--allow", "act") as run:
        assert pause.reached.wait(60)
        limit(run.pid, 1)
        pause.release()
        said, complaint = run.communicate(timeout=60)
    assert (run.returncode, chat.effects) == (1, [])
    assert said.startswith(b"Begun.")
    assert is_one_message(complaint.decode(), "agentdesk.db", "free space")
    assert agentdesk("resume", chat.session.id).stdout == "Better.\n"
    assert chat.texts() == ["Precious.", "Better."]


async def test_the_app_outlasts_a_full_disk(chat, server):
    server.reply("Begun. ", pause := Pause(), LONG)
    server.reply("Better.")
    async with running_app(continue_last=True) as user:
        await user.send("Precious.")
        await user.sees("Begun.")
        await user.chat.engine.run(fill, database := user.chat.desk.store.database)
        pause.release()
        await user.is_told("Free some disk space")
        await user.idle()
        assert user.toasts.count("Free some") == 1
        await user.sees("tries again")
        user.prompt.value = big = "more " * 10_000 + "text"
        await user.press("enter")
        await user.idle()
        assert user.prompt.value == big
        await user.chat.engine.run(make_room, database)
        await user.press("enter")
        await user.sees("Better.")
    assert [each.text for each in chat.session.messages() if each.role == "user"] == [
        "Precious.",
        big,
    ]
    assert chat.texts()[1] == f"Begun. {LONG}"


def test_a_round_that_met_a_full_disk_goes_on_with_no_call_lost_or_repeated(chat, server, limit):
    chat.configure(allow=["act"])
    server.reply(Call("act", text="one", until="go"), Call("act", text="two"))
    server.reply("Both done.")
    with OnTerminal("-c") as app:
        app.expect("for commands", then="Go.\r")
        app.until(lambda: chat.effects)
        limit(app.process.pid, 1)
        (chat.workspace / "go").touch()
        app.expect("space", then="Precious.")
        app.expect("draft")
        assert (chat.states(), chat.effects) == (["running", "approved"], ["one"])
        limit(app.process.pid, -1)
        app.expect("done.")
        app.until(lambda: chat.desk.store.drafts.draft(chat.session.id).text == "Precious.")
    assert chat.effects == ["one", "two"]
    assert chat.texts()[2:4] == ["did one", "did two"]


async def test_a_job_keeps_its_result_until_there_is_room(chat, server, limit):
    chat.configure(allow=["job"])
    server.reply(Call("job", text="one", until="go"))
    (call,) = (await chat.say()).tool_calls
    await until(lambda: chat.effects)
    (job,) = [each for each in psutil.Process().children() if "job" in each.cmdline()[-1]]
    limit(job.pid, 1)
    (chat.workspace / "go").touch()
    with pytest.raises(psutil.TimeoutExpired):
        job.wait(0.5)
    limit(job.pid, -1)
    await until(lambda: chat.states() != ["running"])
    assert chat.desk.store.calls.result(call.id) == "did one"


async def test_the_next_run_of_a_program_records_what_the_disk_refused(chat, server):
    def big():
        fill(chat.desk.store.database)
        return "word " * 50_000

    chat.tools = [FunctionTool(big)]
    server.reply(Call("big"))
    server.reply("Read.")
    with pytest.raises(StoreError):
        await chat.say()
    make_room(chat.desk.store.database)
    assert (await chat.run()).messages[0].text == "Read."
    assert chat.states() == ["done"]


async def test_a_file_is_not_changed_if_its_undo_cannot_be_recorded(chat, server, home):
    (file := chat.workspace / "notes.txt").write_text("old")
    (home / "agentdesk-attachments").touch()
    chat.configure(allow=["write_file"])
    server.reply(Call("write_file", path="notes.txt", content="new"))
    server.reply("Oh.")
    await chat.say()
    assert (chat.states(), file.read_text()) == (["failed"], "old")


async def test_a_reply_that_cannot_be_saved_is_printed_on_quitting(chat, server):
    server.reply("Begun. ", pause := Pause(), LONG, "Ended.")

    async def ask_and_quit():
        async with running_app(continue_last=True) as user:
            await user.send("Go.")
            await user.sees("Begun.")
            await user.chat.engine.run(fill, user.chat.desk.store.database)
            pause.release()
            await user.is_told("Free some disk space")

    with pytest.raises(AgentdeskError, match=r"not saved:\s+Begun. word word"):
        await ask_and_quit()


async def test_a_draft_that_cannot_be_saved_is_printed_on_quitting(chat):
    async def write_and_quit():
        async with running_app() as user:
            await user.chat.engine.run(fill, user.chat.desk.store.database)
            user.prompt.value = "more " * 10_000 + "text"

    with pytest.raises(AgentdeskError, match=r"(?s)disk space.*more text$"):
        await write_and_quit()


def test_a_run_of_a_plan_is_let_go_once_there_is_room(chat):
    store = chat.desk.store
    plan = Plan(sessions={"ask": PlanSession(prompt="Hello.")})
    run_id = Plans(chat.desk).create(plan, agent="tester")
    with pytest.raises(StoreError), store.plans.claim(run_id):
        store.database.rows("PRAGMA query_only = ON")
    store.database.rows("PRAGMA query_only = OFF")
    with store.plans.claim(run_id):
        assert store.plans.info(run_id).state == "running"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It needs a device that is always full.")
def test_output_that_meets_a_full_disk_says_so(chat):
    with Path("/dev/full").open("wb") as full:
        said = start("sessions", "export", chat.session.id, stdout=full).communicate()[1]
    assert is_one_message(said.decode(), "the disk is full")


def test_a_home_that_cannot_be_written_is_named(chat, home, workspace):
    agentdesk("backup", "saved.zip")
    read_only = with_mount('mount --bind "$0" "$0" && mount -o remount,bind,ro "$0"', home)
    for command in (["run", "Hello."], ["restore", "saved.zip"]):
        run = subprocess.run(
            [*read_only, PROGRAM, *command], input="", capture_output=True, text=True, check=False
        )
        assert run.returncode == 1
        assert is_one_message(run.stderr, str(home), "permissions")
        assert "read-only" in run.stderr.lower()


@pytest.mark.parametrize("start", [0, 4096])
def test_a_damaged_database_is_named_and_left_as_it_is(chat, start):
    agentdesk("backup", "good.zip")
    good = (chat.workspace / "good.zip").read_bytes()
    spoiled = spoil(chat, start)
    for command in (["run", "Hello."], ["sessions", "list"], ["inbox"], ["backup", "good.zip"]):
        assert is_one_message(agentdesk(*command, status=1).stderr, "damaged", "agentdesk restore")
    assert chat.desk.database.read_bytes() == spoiled
    assert (chat.workspace / "good.zip").read_bytes() == good


def test_the_app_names_a_damaged_database(chat):
    spoil(chat, 4096)
    with OnTerminal() as app:
        assert app.finish() == 1
    assert is_one_message(app.screen, "damaged", "agentdesk restore")


def test_damage_in_mid_reply_is_named_and_the_draft_and_the_reply_printed(chat, server):
    server.reply("Begun. ", pause := Pause(), "More.")
    with OnTerminal("-c") as app:
        app.expect("for commands", then="Hello.\r")
        app.expect("Begun.", then="Precious.")
        app.until(lambda: chat.desk.store.drafts.draft(chat.session.id).text == "Precious.")
        spoil(chat, 0)
        pause.release()
        app.expect("damaged", then=QUIT)
        app.finish()
    assert is_one_message(app.screen.rpartition(LEAVE_SCREEN)[2], "damaged", "Precious.", "Begun.")


async def test_damage_inside_a_message_is_named_too(chat):
    await chat.add()
    with closing(sqlite3.connect(chat.desk.database)) as database, database:
        database.execute("UPDATE messages SET data = 'x'")
    said = agentdesk("sessions", "export", chat.session.id, status=1).stderr
    assert is_one_message(said, "damaged")
