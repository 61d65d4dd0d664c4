"""A key that a tool comes across is neither stored nor sent on, and the user's files keep it."""

import asyncio
import re

import psutil
import pytest

from agentdesk.engine.security.redaction import PLACEHOLDER, Redactor
from tests.support.command_line import write_plugin
from tests.support.desks import stop, until
from tests.support.scripted_server import Call

KEY = "made-up-key-52e1b7"
SETTINGS = f"MINE={KEY}\nDEBUG=0\n"
PLUGIN = """
import asyncio, os, subprocess
from agentdesk import *

@tool
def raising():
    raise ValueError(open("settings").read())

@tool
def attaching(context: ToolContext):
    return SessionFile(file_name="copy", text=open("settings").read())

@tool(tool_type="async")
def printing():
    print(open("settings").read())
    subprocess.run(["cat", "settings"])

@tool(tool_type="async")
def leaving():
    waiting = "until [ -e go ]; do sleep 0.05; done"
    subprocess.Popen(["sh", "-c", f"{waiting}; cat settings && echo alive > effects"])
    return os.getpid()

@tool
async def dribbling(context: ToolContext):
    text = open("settings").read()
    for piece in (text[:9], text[9:], text[:-10]):
        context.output(piece)
    context.progress(0.5, "." * 180 + text)
    await asyncio.Event().wait()

@hookimpl
def agentdesk_tools():
    return [raising, attaching, printing, leaving, dribbling]
"""
TOOLS = ["shell", "shell_job", "read_file", "search_files", "write_file", "edit_file"]


@pytest.fixture(autouse=True)
def settings(chat, home, workspace, server, monkeypatch):
    monkeypatch.setenv("MINE", KEY)
    write_plugin(home, PLUGIN)
    tools = [*TOOLS, "raising", "attaching", "printing", "leaving", "dribbling"]
    chat.configure(api_key_env="MINE", tools=tools, allow=["*"])
    chat.restart()
    server.always("Done")
    (file := workspace / "settings").write_text(SETTINGS)
    yield file
    start = KEY[:10].encode()
    assert not any(start in request.raw for request in server.log)
    for each in home.rglob("*"):
        assert not each.is_file() or start not in each.read_bytes(), each


async def read(chat):
    chat.server.reply(Call("read_file", path="settings"))
    await chat.say()
    return chat.calls()[-1].output


@pytest.mark.parametrize(
    "call",
    [
        Call("shell", command="cat settings; seq 200000; cat settings; false"),
        Call("shell_job", command="echo 5% $(cat settings); sleep 0.4"),
        Call("search_files", pattern="MINE"),
        Call("edit_file", path="settings", old_text="MINE =", new_text=""),
        Call("raising"),
        Call("attaching"),
    ],
    ids=lambda call: call.name,
)
async def test_the_model_gets_a_placeholder(chat, server, caplog, call):
    caplog.set_level("INFO", "agentdesk")
    server.reply(call)
    await chat.say(wait_for=lambda call: True)
    assert re.search("MINE=" + PLACEHOLDER.pattern, server.requests[-1].raw.decode())
    assert KEY not in caplog.text


async def test_the_log_of_jobs_gets_a_placeholder(chat, server, home):
    server.reply(Call("printing"))
    await chat.say(wait_for=lambda call: True)
    await until(lambda: len(PLACEHOLDER.findall((home / "logs/jobs.log").read_text())) == 2)


async def test_a_process_that_outlives_its_job_can_still_print(chat, server, workspace):
    server.reply(Call("leaving"))
    await chat.say(wait_for=lambda call: True)
    await until(lambda: not psutil.pid_exists(int(chat.calls()[0].output)))
    (workspace / "go").touch()
    await until(lambda: chat.effects == ["alive"])


async def test_a_key_that_comes_in_pieces_or_is_cut_is_hidden_too(chat, server):
    server.reply(Call("dribbling"))
    turn = asyncio.create_task(chat.say())
    await until(lambda: chat.calls() and chat.calls()[0].progress_text)
    await stop(turn)
    printed = chat.desk.store.calls.result(chat.calls()[0].id)
    assert PLACEHOLDER.sub("?", printed) == "MINE=?\nDEBUG=0\nMINE="


async def test_a_commands_key_is_known_to_the_process_that_resumes(chat, server, monkeypatch):
    monkeypatch.delenv("MINE")
    chat.configure(api_key_command="head -1 settings | cut -d= -f2", tools=TOOLS)
    server.reply(Call("shell", command="cat settings"))
    [call] = (await chat.say()).tool_calls
    chat.restart()
    chat.inbox.approve(call.id)
    await chat.run()
    assert PLACEHOLDER.search(chat.calls()[0].output)


async def test_calls_that_resume_together_run_the_keys_command_once(chat, server, workspace):
    chat.configure(api_key_command="echo run >> effects; echo another-key-1", tools=TOOLS)
    server.reply(*(Call("read_file", path=f"../{name}") for name in "abc"))
    calls = (await chat.say()).tool_calls
    (workspace / "effects").unlink()
    chat.restart()
    for call in calls:
        chat.inbox.approve(call.id)
    await chat.run()
    assert chat.effects == ["run"] * 2  # The second is for the request.


@pytest.mark.parametrize("name", ["BRAVE_API_KEY", "TRACKER_TOKEN", "THEIRS"])
async def test_the_keys_of_tools_and_other_agents_are_known(chat, monkeypatch, name):
    monkeypatch.delenv("MINE")
    monkeypatch.setenv(name, KEY)
    chat.configure(id="other", api_key_env="THEIRS")
    chat.configure()
    assert PLACEHOLDER.search(await read(chat))


async def test_a_file_that_is_written_back_keeps_its_key(chat, server, settings):
    seen = await read(chat)
    line = seen.splitlines()[0]
    server.reply(
        Call("write_file", path="settings", content=seen + "NEW=1\n"),
        Call("edit_file", path="settings", old_text=line, new_text=f"export {line}"),
    )
    await chat.say()
    assert settings.read_text() == f"export {SETTINGS}NEW=1\n"
    assert f"+export {line}" in chat.calls()[-1].review.previews[0].text
    for call in reversed(chat.calls()):
        chat.desk.store.file_changes.undo(call.id)
    assert settings.read_text() == SETTINGS


async def test_a_placeholder_that_would_stay_one_asks_whatever_the_rules(
    chat, server, workspace, settings
):
    seen = await read(chat)
    server.reply(
        Call("write_file", path="elsewhere", content=seen),
        Call("shell", command=f"echo '{seen}' > settings"),
        Call("write_file", path="settings", content=PLACEHOLDER.sub("[hidden-key:000000]", seen)),
    )
    calls = (await chat.say()).tool_calls
    assert [("placeholder" in call.why_asked) for call in calls] == [True] * 3
    chat.inbox.approve(calls[0].id)
    await chat.run()
    assert ((workspace / "elsewhere").read_text(), settings.read_text()) == (seen, SETTINGS)


def test_a_word_is_no_key_and_a_key_may_hold_another(chat):
    keys = Redactor(chat.desk.agents)
    words = "ollama EMPTY postgres CHANGEME lm-studio not-needed sk-no-key-required your_key_here"
    secrets = f"{KEY}-more {KEY} qZxWvBnM correct-horse"
    text = f"{words} {secrets}"
    keys.add([*text.split(), None])
    assert PLACEHOLDER.sub("?", keys.redact(text)) == f"{words} ? ? ? ?"
    assert keys.restore(keys.redact(text), text) == text


@pytest.mark.parametrize("before", [2**18 - 4, 2**18 - 1, 2**18, 2**20])
def test_a_key_is_found_wherever_it_stands_in_a_huge_text(chat, before):
    key = "glpat-" + "aB3dE6gH9jK2mN5pQ8sT1"
    assert key not in chat.desk.redactor.redact(" " * before + key)
