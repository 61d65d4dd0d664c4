"""Deleting leaves no text behind, however it ends and however full the disk is."""

import subprocess
import sys
from pathlib import Path

import pytest

from agentdesk import Desk, Plans, SessionBusyError
from agentdesk.service.sessions import Sessions
from tests.support.command_line import agentdesk, with_mount, write_plugin
from tests.support.plans import TEXT, schema, write_plan
from tests.support.scripted_server import Call
from tests.support.stored_sessions import chat as session_with
from tests.support.stored_sessions import holders

COUNTER = """
from agentdesk import hookimpl, tool

@tool(description="Reads a number.")
def count(text: str) -> int:
    return int(text)

@hookimpl
def agentdesk_tools():
    return [count]
"""
ON_A_FULL_DISK = """
import os
from contextlib import suppress
from pathlib import Path
from agentdesk import Desk
from tests.support.command_line import agentdesk
from tests.support.stored_sessions import chat, holders

home = Path(os.environ["AGENTDESK_HOME"])
desk = Desk.user()
kept = chat(desk, "penguin " * 1_000_000, "seal").id
huge = chat(desk, "qzxwalrus " * 900_000).id
many = chat(desk, *(f"qzxnarwhal {number} " * 150 for number in range(400))).id
with desk.store.database.connection() as connection:
    connection.close()
for gone, word in ((huge, b"xwalrus"), (many, b"xnarwhal")):
    with suppress(OSError), (home.parent / "filler").open("ab", buffering=0) as filler:
        while filler.write(bytes(65536)):
            pass
    assert gone in agentdesk("sessions", "list").stdout
    agentdesk("sessions", "delete", gone)
    assert holders(home, word) == []
assert agentdesk("sessions", "list").stdout.split()[0] == kept
(home.parent / "filler").unlink()
assert kept in agentdesk("sessions", "search", "seal").stdout
assert Desk.user().store.database.value("PRAGMA integrity_check") == "ok"
"""


def test_sessions_are_listed_and_deleted_on_a_disk_with_no_free_byte(home):
    small_disk = with_mount('mount -t tmpfs -o size=64m none "$0"', home.parent)
    root = Path(__file__).parents[2]
    subprocess.run([*small_disk, sys.executable, "-c", ON_A_FULL_DISK], check=True, cwd=root)


@pytest.fixture
async def run_id(chat, server):
    """Of a run whose second session goes through what the first has answered."""
    sessions = {
        "first": {"prompt": "Name one."},
        "second": {
            "dependsOn": [{"session": "first"}],
            "iterateOn": "[context.a]",
            "prompt": "Go on.",
        },
    }
    form = schema(a=("first", TEXT), b=("second", {"type": "array", "items": TEXT}))
    server.reply('{"a": "qzxwalrus"}')
    server.reply('{"b": ["qzxnarwhal"]}')
    plans = Plans(chat.desk)
    run_id = plans.create(write_plan(chat.workspace, sessions=sessions, schema=form))
    assert (await plans.run(run_id)).result == {"a": "qzxwalrus", "b": ["qzxnarwhal"]}
    return run_id


def sessions_of(chat, run_id):
    return [step.session_id for step in chat.desk.store.plans.steps(run_id) if step.session_id]


def test_a_plan_forgets_the_replies_of_a_deleted_session(chat, server, run_id, home):
    first, second = sessions_of(chat, run_id)
    agentdesk("sessions", "delete", second)
    assert holders(home, b"xnarwhal") == []
    assert Plans(chat.desk).state(run_id).result == {"a": "qzxwalrus"}
    agentdesk("sessions", "delete", first)
    assert holders(home, b"xwalrus") == []
    server.reply('{"a": "seal"}')
    server.reply('{"b": ["otter"]}')
    assert "otter" in agentdesk("plan", "resume", run_id).stdout


def test_a_session_of_a_plan_that_is_running_is_not_deleted(chat, run_id):
    with chat.desk.store.plans.claim(run_id), pytest.raises(SessionBusyError):
        Sessions(chat.desk).delete(sessions_of(chat, run_id)[0])


async def test_copied_text_goes_with_a_session_of_the_user_only(home, workspace):
    (copied := home / "clipboard.txt").write_text("qzxwalrus")
    await session_with(Desk(workspace / "own.db"), "A program's.").delete()
    assert copied.exists()
    agentdesk("sessions", "delete", session_with(Desk.user(), "qzxwalrus").id)
    assert holders(home, b"xwalrus") == []


def test_what_a_tool_failed_with_does_not_stay_in_the_log(chat, server, home):
    write_plugin(home, COUNTER)
    server.reply(Call("count", text="qzxwalrus"))
    server.reply("Oh.")
    agentdesk("run", "-c", "--tool", "count", "--allow", "count", "Go.")
    assert "agentdesk.log" in holders(home, b"xwalrus")
    agentdesk("sessions", "delete", chat.session.id)
    assert holders(home, b"xwalrus") == []


@pytest.mark.parametrize("command", [["inbox"], ["backup", "all.zip"]])
def test_the_next_command_finishes_the_deletion_of_an_app_that_is_gone(home, workspace, command):
    app = Desk.user()
    Sessions(app).delete(session_with(app, "qzxwalrus").id)
    agentdesk(*command)
    assert app.store.database.value("SELECT count(*) FROM sessions") == 1  # It may still undo it.
    for lock in (home / "agentdesk-locks").glob("process-*"):
        lock.unlink()
    agentdesk(*command)
    assert holders(home, b"xwalrus") == []
