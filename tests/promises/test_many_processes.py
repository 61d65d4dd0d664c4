"""Many processes in one home."""

import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, suppress

import pytest

from agentdesk import DefinitionError, Desk, IngestError, Plans, SessionFile
from agentdesk.service.transfer.importing import import_sessions
from tests.support.apps import running_app
from tests.support.command_line import OnTerminal, start, write_agent, write_plugin
from tests.support.desks import PROBES
from tests.support.scripted_server import Call

QUIT = "\x11"


def in_another_process(database, query):
    code = "import sqlite3, sys; print(*(c := sqlite3.connect(sys.argv[1])).execute(sys.argv[2]))"
    command = [sys.executable, "-S", "-c", f"{code}; c.close()", database, query]
    return subprocess.check_output(command, text=True)


def model(request):
    last = request.messages[-1]
    return Call("act", text=last["content"]) if last["role"] == "user" else f"It {last['content']}"


def test_two_apps_and_eight_runs_share_a_new_home(home, server, workspace):
    write_plugin(home, PROBES)
    write_agent(home, server, model="test-model", tools=["act"])
    server.always(model)
    names = [f"run{number}" for number in range(8)]
    with ExitStack() as stack:
        apps = [stack.enter_context(OnTerminal()) for _ in range(2)]
        runs = [stack.enter_context(start("run", name, "--allow", "act")) for name in names[:4]]
        runs += [stack.enter_context(start("run", name)) for name in names[4:]]

        def until(condition):
            apps[0].until(lambda: apps[1].until(lambda: True) and condition())

        for number, app in enumerate(apps):
            app.expect("for commands", then=f"app{number}\r")
        until(lambda: None not in [run.poll() for run in runs])
        assert [run.returncode for run in runs] == [0] * 4 + [3] * 4, [
            r.stderr.read() for r in runs
        ]
        desk = Desk.user()
        until(lambda: len(desk.inbox.calls()) == 6)
        for app in apps:
            app.expect("(6) agentdesk")
        for call in desk.inbox.calls():  # Both apps hear of each decision, and one may act on it.
            desk.inbox.approve(call.id)
        sessions = [desk.session(each.session_id) for each in desk.store.sessions.newest()]
        until(lambda: all(each.last().text.startswith("It did") for each in sessions))
        for app in apps:
            app.type(QUIT)
            assert app.finish() == 0
            assert not any(word in app.screen for word in ("locked", "another turn", "Cannot"))
    everyone = [*names, "app0", "app1"]
    assert Counter((workspace / "effects").read_text().split()) == Counter(everyone)
    assert (len(server.requests), server.rejected) == (2 * len(everyone), [])
    assert not list(home.glob("logs/*"))


async def test_an_app_that_quits_leaves_the_draft_of_another(chat):
    async with running_app():
        unsent = chat.desk.store.drafts
        unsent.save_draft(None, unsent.draft(None).model_copy(update={"text": "from elsewhere"}))
    assert unsent.draft(None).text == "from elsewhere"


@pytest.mark.parametrize("way", ["attached", "imported", "planned", "read", "searched"])
async def test_asking_for_the_database_file_does_not_unlock_it(chat, server, home, way):
    chat.configure(tools=["read_file", "search_files"])
    server.always("Fine.")
    if way == "attached":
        with suppress(IngestError):
            await chat.session.add_file(SessionFile(path=chat.desk.database))
    elif way == "imported":
        with pytest.raises(IngestError):
            list(import_sessions(chat.desk, chat.desk.database))
    elif way == "planned":
        with pytest.raises(DefinitionError):
            Plans(chat.desk).create(chat.desk.database)
    else:
        reading = Call("read_file", path=str(chat.desk.database))
        server.reply(
            reading if way == "read" else Call("search_files", pattern="a", path=str(home))
        )
        for call in (await chat.say()).tool_calls:
            chat.inbox.approve(call.id)
        await chat.run()
    # A process that believes itself the last to close the database removes its log.
    in_another_process(chat.desk.database, "SELECT count(*) FROM messages")
    await chat.add("Precious.")
    assert "Precious." in in_another_process(chat.desk.database, "SELECT text FROM messages")
