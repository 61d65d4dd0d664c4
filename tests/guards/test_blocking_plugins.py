"""Someone else's plugin blocks, exits or crashes, under the real app and command line."""

import signal

import pytest

from tests.support.command_line import OnTerminal, as_json, start, until, write_plugin
from tests.support.scripted_server import Call, Pause

QUIT, ESCAPE = "\x11", "\x1b"
PLUGIN = """
import asyncio, ctypes, os, resource, time
from agentdesk import *
from agentdesk.plugin_host import event_loops

def block():
    event_loops.CLEAN_UP_SECONDS /= 8  # Every test here would sit it out, some of them thrice.
    os.write(1, b"stray-" + b"out"), os.write(2, b"stray-" + b"err")
    open("blocked", "w").close()
    time.sleep(600)

@tool
async def nap():
    block()

@tool
async def threaded():
    await asyncio.to_thread(block)

@tool
def crash():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)

class Box(Toolbox):
    name = "box"
    async def tools(self):
        block()

class Clingy(SyncTool):
    spec = ToolSpec(name="clingy")
    def review(self, tool_call):
        block()
    def call(self, tool_call): ...
    async def aclose(self):
        if os.path.exists("blocked"):
            time.sleep(600)

class Slow(Provider):
    async def stream(self, prompt):
        yield TextDelta("Half a thought")
        block()
    async def aclose(self):
        time.sleep(600)

@hookimpl
def agentdesk_tools():
    return [nap, threaded, crash, Box(), Clingy()]

@hookimpl
def agentdesk_providers():
    return [ProviderType("slow", "", Slow)]

@hookimpl
def agentdesk_ingesters():
    return [Ingester("slow", (".slow",), lambda source: block())]
"""


@pytest.fixture
def blocking(chat, home, server, workspace):
    """Sets the agent up so that its next turn blocks in that part of the plugin."""

    def set_up(part):
        if part == "import":
            write_plugin(home, PLUGIN + "block()")
            return chat.configure(tools=["nap"])
        write_plugin(home, PLUGIN)
        if part == "provider":
            return chat.configure(type="slow")
        chat.configure(tools=[part], allow=[part])
        (workspace / "a.slow").write_bytes(bytes(range(256)))
        server.reply(Call(part, path="a.slow") if part == "read_file" else Call(part))
        return None

    return set_up


@pytest.mark.parametrize("part", ["nap", "provider"])
def test_the_app_takes_keys_stops_and_quits(chat, blocking, workspace, part):
    blocking(part)
    with OnTerminal("-c") as app:
        app.expect("for commands", then="Go\r")
        app.until((workspace / "blocked").exists)
        app.type(ESCAPE)
        app.until(lambda: not chat.desk.store.sessions.is_claimed(chat.session.id))
        app.type("typed")
        app.until(lambda: chat.desk.store.drafts.draft(chat.session.id).text == "typed")
        app.type(QUIT)
        assert app.finish() == 0
    assert "stray-" not in app.screen
    assert chat.states() == ["cancelled"] if part == "nap" else "Half a thought" in chat.texts()


@pytest.mark.parametrize("part", ["box", "import"])
def test_the_app_quits_in_the_middle(chat, blocking, workspace, part):
    blocking(part)
    with OnTerminal("-c") as app:
        app.expect("for commands", then="Go\r")
        app.until((workspace / "blocked").exists)
        app.type(QUIT)
        assert app.finish() == 0
    assert "Go" in [*chat.texts(), chat.desk.store.drafts.draft(chat.session.id).text]


@pytest.mark.parametrize("part", ["nap", "threaded", "clingy", "provider", "read_file", "import"])
def test_ctrl_c_ends_a_command(blocking, workspace, part):
    blocking(part)
    with start("run", "Go", "-c") as process:
        try:
            until((workspace / "blocked").exists)
            process.send_signal(signal.SIGINT)
            out, errors = process.communicate(timeout=30)
        finally:
            process.kill()
    assert process.returncode == 1
    assert b"stray-" not in out
    assert b"stray-out" in errors
    assert b"Stopped" in errors
    assert b"Traceback" not in errors


def test_a_native_crash_loses_nothing_and_repeats_nothing(chat, home, server):
    write_plugin(home, PLUGIN)
    chat.configure(tools=["crash"], allow=["crash"])
    server.reply("I will try.", Call("crash"))
    server.always(Pause())
    with start("run", "Go", "-c") as process:
        process.communicate()
    assert process.returncode == -signal.SIGSEGV
    assert chat.texts() == ["Go", "I will try."]
    [call] = as_json("resume", chat.session.id, status=3)["last_run_result"]["tool_calls"]
    assert call["state"] == "interrupted"
