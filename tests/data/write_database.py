"""Writes tests/data/format-N.db, with a row of every kind, by using the program.

Run `python -m tests.data.write_database` once for each new format. Later releases must open the
file as it is, so it is never written again.
"""

import asyncio
import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from pydantic import SecretStr

from agentdesk import Plans, SessionFile, SessionMessage
from agentdesk.domain.calls import CallState
from agentdesk.domain.messages import Note
from agentdesk.engine.agent_choice import Choice
from agentdesk.service.sessions import Sessions
from agentdesk.store.blobs import blob_path, blobs_folder
from tests.support.command_line import agentdesk
from tests.support.desks import Chat
from tests.support.plans import TEXT, echo, schema, write_plan
from tests.support.scripted_server import Call, Drop, Fail, ScriptedServer, Think

WORKSPACE, URL = "/workspace", "http://127.0.0.1:8080"


def begin(chat):
    chat.session = chat.desk.new_session(chat.workspace)
    Choice("tester").keep(chat.session)


async def conversation(chat, server):
    Path("notes.txt").write_text("The walrus sleeps in 北京.")
    await chat.session.add_file(SessionFile(path=Path("notes.txt").resolve()))
    server.reply("A first try", Drop())
    await chat.say("Where is the walrus?")
    server.reply(Think("It says so."), "In 北京.")
    await chat.run()
    chat.session.allow("write_file")
    server.reply(Call("write_file", path="notes.txt", content="Awake."))
    for number in range(6):
        await chat.say(f"Step {number}.")
    server.reply("They spoke of a walrus.")
    await chat.assignment().compact()
    with chat.session.claim():
        chat.session.append(SessionMessage(text="When?", notes=[Note(topic="date", text="Monday")]))
        chat.session.append(SessionMessage(role="assistant", text="I will look it up."))
        chat.session.append(SessionMessage(kind="nudge", text="Make the call now."))
    server.reply('{"day": "Monday"}')
    await chat.run(output={"type": "object"})
    chat.session.parameters = {"user": 7, "token": SecretStr("never stored")}
    chat.desk.store.drafts.open_window()
    Sessions(chat.desk).pin(chat.session.id)
    draft = await chat.desk.attachments.add(SessionFile(path=Path("notes.txt").resolve()))
    chat.desk.store.drafts.save_draft(chat.session.id, SessionMessage(text="Draft", files=[draft]))


async def calls(chat, server):
    begin(chat)
    server.reply(*(Call("act", text=state.value) for state in CallState))
    result = await chat.say("One call in each state.")
    for call, state in zip(result.tool_calls, CallState, strict=True):
        chat.desk.store.calls.move(call.id, {call.state}, state)
    chat.desk.store.drafts.enqueue(chat.session.id, SessionMessage(text="Queued"))


async def plan(chat, server):
    sessions = {
        "first": {"prompt": "alpha"},
        "second": {"dependsOn": [{"session": "first"}], "prompt": "beta"},
    }
    form = schema(a=("first", TEXT), b=("second", TEXT))
    server.reply(echo)
    server.reply(Fail(400))
    plans = Plans(chat.desk)
    await plans.run(plans.create(write_plan(Path(), sessions=sessions, schema=form)))


def publish(store, replacements):
    """A copy that names no folder and no port of the machine that wrote it."""
    version = store.database.value("PRAGMA user_version")
    target = Path(__file__).with_name(f"format-{version}.db")
    assert not target.exists(), f"{target} is written only once."
    texts = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
    for table, column in store.database.rows(f"{texts} WHERE t.type = 'table' AND c.type = 'TEXT'"):
        for old, new in replacements.items():
            change = f"SET {column} = replace({column}, ?1, ?2) WHERE instr({column}, ?1)"
            store.database.change(f"UPDATE {table} {change}", old, new)
    store.database.rows("VACUUM INTO ?", str(target))
    with closing(sqlite3.connect(target)) as copy:
        copy.execute("PRAGMA journal_mode = WAL")
    assert not any(old.encode() in target.read_bytes() for old in replacements)
    for blob_id in store.blobs.ids():
        (place := blob_path(blobs_folder(target), blob_id)).parent.mkdir(parents=True)
        shutil.copyfile(store.blobs.path(blob_id), place)


def main():
    with tempfile.TemporaryDirectory() as name, closing(ScriptedServer()) as server:
        folder = Path(name).resolve()
        for part in ("home", "work"):
            (folder / part).mkdir()
        os.environ["AGENTDESK_HOME"] = str(folder / "home")
        os.chdir(folder / "work")
        server.always("Noted.")
        chat = Chat(server, folder / "work")
        for part in (conversation, calls, plan):
            asyncio.run(part(chat, server))
        Path("old.json").write_text('[{"role": "user", "content": "Imported"}]')
        Sessions(chat.desk).archive(agentdesk("sessions", "import", "old.json").stdout.strip())
        publish(chat.desk.store, {str(chat.workspace): WORKSPACE, server.url: URL, name: ""})


if __name__ == "__main__":
    main()
