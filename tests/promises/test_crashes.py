"""SIGKILL at seeded points. AGENTDESK_CRASHES says how often, and AGENTDESK_CRASH_SEED where."""

import asyncio
import json
import os
import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from agentdesk import Desk
from agentdesk.engine.agent_choice import Choice
from agentdesk.service.sessions import Sessions
from agentdesk.store import schema
from agentdesk.store.blobs import content_id
from tests.support import crashes
from tests.support.command_line import agentdesk, as_json, write_agent, write_plugin
from tests.support.crashes import Aim, attempt
from tests.support.plans import TEXT, echo, write_plan
from tests.support.plans import schema as plan_schema
from tests.support.scripted_server import Call

ROUNDS = int(os.environ.get("AGENTDESK_CRASHES", "24"))
SEED = os.environ.get("AGENTDESK_CRASH_SEED", "0")
TOOLS = """
import os, signal
from agentdesk import AsyncTool, SyncTool, ToolCallResult, ToolContext, ToolSpec, hookimpl

class Effect:
    @property
    def spec(self):
        return ToolSpec(name=type(self).__name__.lower(), input_schema={"required": ["text"]})

    async def call(self, call):
        workspace = ToolContext.current().workspace
        with (workspace / "effects").open("a") as log:
            log.write(call.arguments["text"] + "\\n")
        if (workspace / "kill-the-job").exists():
            (workspace / "kill-the-job").unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return ToolCallResult(tool_call=call, text="did it")

class Act(Effect, SyncTool): pass
class Job(Effect, AsyncTool): pass

@hookimpl
def agentdesk_tools():
    return [Act(), Job()]
"""


def model(request):
    """It asks for a call only while the request does not show that it has."""
    if "response_format" in request.body:
        return echo(request)
    prompt = [each["content"] for each in request.messages if each["role"] == "user"][-1]
    made = sum(len(each.get("tool_calls", [])) for each in request.messages)
    if prompt.endswith("Use tools.") and made < 3:
        return Call("act", text="c") if made else [Call("act", text="a"), Call("act", text="b")]
    if prompt.endswith("Start a job.") and not made:
        return Call("job", text="job")
    return ["All", " is", " well."]


def lines(name):
    return Path(name).read_text().splitlines() if Path(name).exists() else []


class Round:
    """A home with one session that has a finished turn. Each kind of work extends this."""

    def __init__(self, folder, server, chance):
        self.folder, self.server, self.chance = folder, server, chance
        self.desk = Desk.user()
        self.store = self.desk.store
        self.session = self.desk.new_session()
        Choice("helper").keep(self.session)
        asyncio.run(self.session.add_message("Earlier."))

    def go_on(self, *command):
        """As a careful user would: an interrupted call is dropped, not run again."""
        while True:
            for call in self.desk.inbox.calls():
                if call.state == "interrupted":
                    self.desk.inbox.deny(call.id)
            result = crashes.main(command, standalone_mode=False)
            if result != 3:
                return result
            assert any(call.state == "interrupted" for call in self.desk.inbox.calls())

    def prompts(self):
        return [each.text for each in self.session.messages() if each.role == "user"]

    def check_sound(self):
        database = self.store.database
        assert database.value("PRAGMA integrity_check") == "ok"
        assert database.rows("PRAGMA foreign_key_check") == []
        for blob_id in self.store.blobs.ids():
            assert content_id(self.store.blobs.read(blob_id)) == blob_id
        branch = self.session.messages()
        assert [each.parent_id for each in branch] == [None, *(each.id for each in branch[:-1])]

    def check_goes_on(self):
        assert agentdesk("run", "-s", self.session.id, "Still there?").stdout == "All is well.\n"
        assert "Earlier." in self.server.requests[-1].raw.decode()
        assert Sessions(self.desk).search("Earlier")
        assert self.server.rejected == []
        assert set(Counter(lines("effects")).values()) <= {1}


class Turn(Round):
    prompt, options = "Use tools.", ()

    def work(self):
        return crashes.command, "run", "-s", self.session.id, self.prompt, *self.options

    def check(self):
        heard = any(self.prompt in each.raw.decode() for each in self.server.requests)
        assert self.prompts().count(self.prompt) in ((1,) if heard else (0, 1))
        assert not self.go_on("resume", self.session.id, "--wait")
        for call in (call for each in self.session.messages() for call in each.requested_actions):
            assert call.state in ("done", "cancelled")
            assert call.state == "cancelled" or call.arguments["text"] in lines("effects")


class Job(Turn):
    """Now and then the job's own process is killed too, between its effect and its result."""

    prompt = "Start a job."

    def work(self):
        if self.chance.random() < 0.3:
            Path("kill-the-job").touch()
        return crashes.until_breakpoint, "run", "-s", self.session.id, self.prompt


class Ingest(Turn):
    prompt, options = "Read these.", ("-f", "small.txt", "-f", "big.txt")

    def work(self):
        Path("small.txt").write_text("The walrus sleeps.")
        Path("big.txt").write_text("".join(f"Line {n} of the log.\n" for n in range(4000)))
        return super().work()

    def check(self):
        super().check()
        for file in (file for each in self.session.messages() for file in each.files):
            assert self.store.blobs.read(file.id) == Path(file.file_name).read_bytes()
        agentdesk("run", "What sleeps?", *self.options)
        assert "The walrus sleeps." in self.server.requests[-1].text


class Chat(Round):
    texts = ("One.", "Two.", "Three.")

    def work(self):
        return crashes.send_in_a_burst, self.session.id, self.texts

    def check(self):
        queued = self.desk.store.drafts.take_queue(self.session.id)
        kept = self.prompts()[1:] + [each.text for each in queued]
        assert kept == list(self.texts[: len(kept)])
        assert len(kept) >= len(lines("accepted"))


class Import(Round):
    def work(self):
        self.texts = [f"Imported {number}" for number in range(12)]
        roles = ["user", "assistant"] * 6
        messages = [{"role": r, "content": t} for r, t in zip(roles, self.texts, strict=True)]
        Path("chat.json").write_text(json.dumps(messages))
        return crashes.command, "sessions", "import", "chat.json"

    def check(self):
        for each in as_json("sessions", "list"):
            texts = [message.text for message in self.desk.session(each["session_id"]).messages()]
            assert texts in (["Earlier."], self.texts)
        imported = self.desk.session(agentdesk("sessions", "import", "chat.json").stdout.strip())
        assert [message.text for message in imported.messages()] == self.texts
        agentdesk("run", "-s", imported.id, "And then?")


class Plan(Round):
    def work(self):
        sessions = {
            "first": {
                "preCalls": [{"name": "act", "args": {"text": "early"}}],
                "prePrompt": "Use tools.",
                "tools": [{"name": "act", "type": "function"}],
                "prompt": "alpha",
            },
            "second": {"dependsOn": [{"session": "first"}], "prompt": "beta"},
        }
        form = plan_schema(a=("first", TEXT), b=("second", TEXT))
        write_plan(Path(), sessions=sessions, schema=form)
        return crashes.command, "plan", "run", "plan.yaml"

    def check(self):
        if not (runs := self.store.plans.newest()):
            assert not (self.server.requests or lines("effects"))
            return
        resume = ("plan", "resume", runs[0].run_id)
        if self.go_on(*resume):  # A preCall that was dropped has to be asked for anew.
            agentdesk(*resume, status=3)
            (call,) = self.desk.inbox.calls()
            assert call.arguments == {"text": "early"}
            assert lines("effects") in ([], ["early"])
            Path("effects").unlink(missing_ok=True)
            self.desk.inbox.approve(call.id)
        assert json.loads(agentdesk(*resume).stdout) == {"a": "alpha", "b": "beta"}


class Migration(Round):
    def work(self):
        self.first = self.store.database.value("PRAGMA user_version")
        self.scripts = shutil.copytree(schema.MIGRATIONS, self.folder / "scripts")
        for number in (1, 2):
            (self.scripts / f"900{number}.sql").write_text(
                f"CREATE TABLE copy_{number} (text); INSERT INTO copy_{number} SELECT text"
                " FROM messages; UPDATE sessions SET title = title || '+';"
            )
        return crashes.migrate, self.scripts

    def check(self):
        schema.MIGRATIONS = self.scripts
        assert [each["title"] for each in as_json("sessions", "list")] == ["Earlier.++"]
        copy = f"{self.desk.database}.format-{self.first}.bak"
        with closing(sqlite3.connect(copy)) as before:
            assert before.execute("SELECT title FROM sessions").fetchall() == [("Earlier.",)]


class Restore(Round):
    def work(self):
        agentdesk("backup", "old.zip")
        asyncio.run(self.session.add_message("Later."))
        return crashes.command, "restore", "old.zip"

    def check(self):
        if self.prompts() == ["Earlier."]:
            (saved,) = self.desk.folders.data.glob("restores/*/before.zip")
            agentdesk("restore", str(saved))
        assert self.prompts() == ["Earlier.", "Later."]


KINDS = [Chat, Turn, Ingest, Import, Plan, Migration, Restore, Job]


@pytest.mark.parametrize("kind", KINDS)
def test_a_kill_loses_nothing_and_repeats_nothing(kind, home, server, tmp_path):
    write_plugin(home, TOOLS)
    write_agent(home, server, model="test-model", tools=["act", "job"], allow=["act", "job"])
    server.always(model)

    def play(name, aim):
        folder = tmp_path / name
        shutil.copytree(home, folder / "home")
        (folder / "work").mkdir()
        server.requests.clear()
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AGENTDESK_HOME", str(folder / "home"))
            patch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS)
            patch.chdir(folder / "work")
            current = kind(folder, server, random.Random(f"{SEED} {name}"))
            measures = attempt(folder, aim, *current.work())
            current.check_sound()
            current.check()
            current.check_goes_on()
        return measures

    ranks, seconds = play("whole", Aim())
    chance, kills, tries = random.Random(f"{SEED} {kind.__name__}"), 0, 0
    wanted = len(range(KINDS.index(kind), ROUNDS, len(KINDS)))
    points = sorted(range(len(ranks)), key=lambda step: (-ranks[step], chance.random()))
    while kills < wanted:
        tries += 1
        assert tries < 10 + 3 * wanted, "The kills keep coming too late."
        timed = tries % 3 == 0 or not points
        aim = Aim(seconds=chance.uniform(0, seconds)) if timed else Aim(step=points.pop())
        print(f"Try {tries}: {aim}, of {len(ranks)} steps and {seconds:.2f} s")
        if measures := play(f"try-{tries}", aim):
            seconds = min(seconds, measures[1])
        else:
            kills += 1
