"""Starting, failing, restarting and ending."""

import asyncio
import json
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from agentdesk import ToolError
from agentdesk_tools.mcp import connection
from agentdesk_tools.mcp.log import MAX_BYTES
from tests.support.desks import stop, until
from tests.support.mcp_boxes import SERVER, boxes, http_server, python_server, tools_of
from tests.support.scripted_server import Call
from tests.support.tool_context import FakeContext

DEAF = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print(os.getpid(), file=sys.stderr, flush=True)
time.sleep(100)
"""
STRICT = """
import json, sys
first = json.loads(input())
if first["method"] != "initialize":
    sys.exit("Expected initialize")
result = {"protocolVersion": "2025-03-26", "capabilities": {},
          "serverInfo": {"name": "strict", "version": "1"}}
print(json.dumps({"jsonrpc": "2.0", "id": first["id"], "result": result}), flush=True)
sys.stdin.read()
"""
STICKY = """
import json, os, sys
for message in map(json.loads, sys.stdin):
    name = message.get("params", {}).get("name")
    if name == "freeze":
        print("frozen", file=sys.stderr, flush=True)
        sys.stdin.read()
    elif "id" in message and name != "hang":
        tools = [{"name": n, "inputSchema": {"type": "object"}} for n in ("pid", "hang", "freeze")]
        result = {
            "initialize": {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}},
                           "serverInfo": {"name": "sticky", "version": "1"}},
            "tools/list": {"tools": tools},
            "tools/call": {"content": [{"type": "text", "text": str(os.getpid())}]},
        }.get(message["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "No"}}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | answer), flush=True)
"""


@pytest.fixture
def context(workspace):
    return FakeContext(workspace)


@pytest.fixture
async def make(home):
    made = []

    def make(server):
        made.append(boxes(home, servers={"box": server})["box"])
        return made[-1]

    yield make
    for box in made:
        await box.aclose()


@pytest.fixture
def log(home):
    return home / "logs" / "mcp-box.log"


async def logged_pid(log):
    async with asyncio.timeout(60):
        while not (log.exists() and log.read_text().endswith("\n")):
            await asyncio.sleep(0.02)
    return int(log.read_text().split()[0])


async def ended(pid):
    async with asyncio.timeout(30):
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                await asyncio.sleep(0.02)


async def about(context, tools):
    return json.loads((await context.call(tools["about"])).text)


async def test_one_start_is_shared_and_outlives_a_cancelled_caller(make, context, home, log):
    script = 'echo $$ >&2; exec "$0" "$1" stdio'
    box = make({"command": "sh", "args": ["-c", script, sys.executable, SERVER]})
    impatient = asyncio.create_task(tools_of(box, context))
    pid = await logged_pid(log)
    impatient.cancel()
    first, second = await asyncio.gather(tools_of(box, context), tools_of(box, context))
    assert first == second
    facts = await about(context, first)
    assert (facts["pid"], facts["cwd"]) == (pid, str(home.resolve()))
    await box.aclose()
    await ended(pid)


async def test_stderr_goes_to_a_bounded_log_without_secrets(make, context, log, capfd, monkeypatch):
    context.variables["PLAIN"] = "kept"
    monkeypatch.setenv("OPENAI_API_KEY", "provider-key")
    monkeypatch.setenv("SERVER_TOKEN", "a-secret-token")
    box = make(python_server(SERVER, "stdio", env={"TOKEN": "${SERVER_TOKEN}"}))
    tools = await tools_of(box, context)
    env = (await about(context, tools))["env"]
    assert (env["TOKEN"], env["PLAIN"]) == ("a-secret-token", "kept")
    assert "OPENAI_API_KEY" not in env
    await context.call(tools["say"], text="noise " * 50 + "\n", times=10_000)
    await context.call(tools["say"], text="\x1b[31mUsing a-secret-token\x1b[0m")
    await box.aclose()
    assert log.stat().st_size < MAX_BYTES * 1.1
    assert log.read_text().endswith("Using ${SERVER_TOKEN}\n")
    assert log.stat().st_mode & 0o077 == 0
    assert capfd.readouterr() == ("", "")


async def test_a_dead_server_shows_its_last_words_and_starts_again(make, context, home):
    (home / "logs").write_text("A log that cannot be written stops nothing.")
    tools = await tools_of(make(python_server(SERVER, "stdio")), context)
    with pytest.raises(ToolError, match=r"(?s)stopped during the call.*last words.*status 3"):
        await context.call(tools["die"])
    assert (await context.call(tools["a_b"])).text == "a_b"


@pytest.mark.parametrize(
    ("tools", "kept"),
    [(["hang"], True), (["freeze"], False), (["hang", "hang"], False)],
    ids=["one slow call", "no answer at all", "every call hangs"],
)
async def test_a_stuck_server_starts_again(make, context, chat, server, monkeypatch, tools, kept):
    monkeypatch.setattr(connection, "CHECK_SECONDS", 0.1 + 30 * kept, raising=False)
    offered = await tools_of(make(python_server("-c", STICKY, tool_timeout=0.1)), context)
    first = (await context.call(offered["pid"])).text
    chat.configure(tools=[], allow=["box__*"])
    chat.tools = list(offered.values())
    for name in tools:
        server.reply(Call(f"box__{name}"))
    server.reply("Done.")
    await chat.say()
    async with asyncio.timeout(20):
        assert ((await context.call(offered["pid"])).text == first) == kept


async def test_a_server_that_stays_silent_after_esc_starts_again(make, context, log, monkeypatch):
    monkeypatch.setattr(connection, "STOPPED_CHECK_SECONDS", 0.1, raising=False)
    tools = await tools_of(make(python_server("-c", STICKY)), context)
    first = int((await context.call(tools["pid"])).text)
    call = asyncio.create_task(context.call(tools["freeze"]))
    await until(lambda: "frozen" in log.read_text())
    await stop(call)
    async with asyncio.timeout(20):
        assert int((await context.call(tools["pid"])).text) != first
    await ended(first)


async def test_a_server_that_died_while_idle_starts_again(make, context, log):
    box = make(python_server("-c", f"import os, sys; print(os.getpid(), file=sys.stderr){STRICT}"))
    assert await tools_of(box, context) == {}
    pid = int(log.read_text().split()[-1])
    psutil.Process(pid).kill()
    async with asyncio.timeout(30):
        while log.read_text().count("Expected initialize") < 2:
            await tools_of(box, context)
            await asyncio.sleep(0.02)


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ({"command": "no-such-program"}, "Cannot run no-such-program"),
        (python_server("-c", "import no_such_module"), "No module named 'no_such_module'"),
        (python_server("-c", "", cwd="missing"), "There is no folder"),
    ],
)
async def test_a_failed_start_is_explained(make, context, server, message):
    with pytest.raises(ToolError, match=f"(?s)box did not start.*{message}"):
        await tools_of(make(server), context)


async def test_a_silent_server_runs_out_of_time_and_is_ended(make, context, log):
    with pytest.raises(ToolError, match=r"No answer in 0\.5 s"):
        await tools_of(make(python_server("-c", DEAF, start_timeout=0.5)), context)
    await ended(await logged_pid(log))


async def test_closing_ends_a_start_and_tells_those_who_wait(make, context, log):
    box = make({"command": "sh", "args": ["-c", "echo $$ >&2; exec cat >/dev/null"]})
    waiting = asyncio.create_task(tools_of(box, context))
    pid = await logged_pid(log)
    await box.aclose()
    with pytest.raises(ToolError, match="stopped while it started"):
        await waiting
    await ended(pid)


async def test_a_server_ends_when_we_are_killed(home, log, pytestconfig):
    program = f"""
import asyncio, pathlib
from tests.support.mcp_boxes import *
from tests.support.tool_context import FakeContext
home = pathlib.Path({str(home)!r})
box = boxes(home, servers={{"box": python_server("-c", {DEAF!r})}})["box"]
asyncio.run(tools_of(box, FakeContext(home)))
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=pytestconfig.rootpath) as owner:
        try:
            pid = await logged_pid(log)
        finally:
            owner.kill()
    await ended(pid)


async def test_http_failures_are_explained_and_a_restart_is_survived(make, context, monkeypatch):
    monkeypatch.setenv("SERVER_TOKEN", "a-secret-token")
    with http_server() as port:
        url = f"http://127.0.0.1:{port}"
        with pytest.raises(ToolError, match=r"HTTP 401\. Check the key"):
            await tools_of(make({"url": f"{url}/private"}), context)
        private = make({"url": f"{url}/private", "headers": {"Authorization": "${SERVER_TOKEN}"}})
        modern = await tools_of(private, context)
        legacy = await tools_of(make({"url": f"{url}/legacy"}), context)
    with pytest.raises(ToolError, match="MCP server box"):
        await context.call(modern["a_b"])
    with http_server(port):
        for tools in (modern, legacy):
            assert (await context.call(tools["a_b"])).text == "a_b"
