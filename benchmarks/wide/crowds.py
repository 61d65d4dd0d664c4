"""Cases with many tools, plugins, calls or steps."""

import json
import sys
from pathlib import Path

from benchmarks.wide.rig import END, Case, Rig

_MCP_SERVER = """
import json, sys
text = {"type": "string", "description": "What it is that the tool should work on."}
schema = {"type": "object", "properties": {f"field{n}": text for n in range(6)}}
tools = [
    {"name": f"tool{n}", "description": f"Does task {n}. " * 10, "inputSchema": schema}
    for n in range(int(sys.argv[1]))
]
about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "many", "version": "1"}}
results = {
    "initialize": about | {"protocolVersion": "2025-06-18"},
    "tools/list": {"tools": tools},
    "tools/call": {"content": [{"type": "text", "text": "done"}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result, unknown = results.get(request["method"]), {"code": -32601, "message": "Unknown"}
        answer = {"result": result} if result else {"error": unknown}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
"""
_PLUGIN = """
from agentdesk import SyncTool, ToolCallResult, ToolSpec, hookimpl

class Tool(SyncTool):
    spec = ToolSpec(name="NAME", input_schema={"type": "object"})

    async def call(self, call):
        return ToolCallResult(tool_call=call, text="done")

@hookimpl
def agentdesk_tools():
    return [Tool()]
"""
_DIALOGS = (
    "help sessions search agent model new-agent example add attach files archived inbox "
    "rules workspace plugins theme plans preview raw import export rename find edit"
)


async def _tools(rig: Rig, tools: list[str], called: str) -> None:
    rig.agent(tools=tools, allow=[called])
    rig.reply((called, {}))
    async with rig.app() as user:
        with rig.timed("first turn"):
            await user.send("Go.")
            await user.answered(END)
        assert f"✓ {called}" in user.text, user.text
        for command in ("plugins", "preview", "edit-agent bench"):
            with rig.timed(f"/{command}"):
                await user.send(f"/{command}")
                await user.dialog()
                await user.rest()
            await user.back()
    await rig.turn("first turn")


async def _mcp(rig: Rig, count: int) -> None:
    rig.write("server.py", _MCP_SERVER)
    arguments = json.dumps([str(rig.home / "server.py"), str(count)])
    server = f"command = {json.dumps(sys.executable)}\nargs = {arguments}\n"
    rig.write("config.toml", f"[plugins.mcp.servers.many]\n{server}")
    await _tools(rig, ["many"], "many__tool1")


async def _plugins(rig: Rig, count: int) -> None:
    names = [f"extra{number}" for number in range(count)]
    for name in names:
        rig.write(f"plugins/{name}.py", _PLUGIN.replace("NAME", name))
    await _tools(rig, names, names[0])
    await rig.command("list", "plugins", "list")


async def _inbox(rig: Rig, count: int) -> None:
    from agentdesk import Agent, Assignment, Desk, SessionMessage

    rig.agent(tools=["write_file"])
    rig.reply(*(("write_file", {"path": f"note{n}.txt", "content": "Hi"}) for n in range(10)))
    desk = Desk.user()
    with rig.timed("make them", "library"):
        for _ in range(count // 10):
            session = desk.new_session()
            await session.add_message(SessionMessage(text="Go."))
            await Assignment(Agent(desk.agents.get("bench")), session).run_until_breakpoint()
    with rig.timed("list", "library"):
        assert len(desk.inbox.calls()) == count
    await rig.command("list", "inbox")
    async with rig.app() as user:
        await user.sees("write_file")
        with rig.timed("list"):
            await user.send("/inbox")
            await user.dialog("note1.txt")
        await user.back()
        with rig.timed("go to a call"):
            await user.press("ctrl+g")
            await user.sees("note0.txt")
        await user.rest(1)
        with rig.timed("allow one"):
            user.keys("y")
            await user.until(lambda: len(user.app.chat.sidebar.calls) < count)
            await user.rest()


async def _plan(rig: Rig, count: int) -> None:
    each = {"iterateOn": json.dumps(list(range(count))), "prompt": "Item {{ .it }}"}
    Path("plan.yaml").write_text(json.dumps({"sessions": {"each": each}}))
    async with rig.app() as user:
        with rig.timed("run"):
            await user.send("/plans plan.yaml")
            await user.sees("✓ done  ", 300)
            await user.until(lambda: not user.app.chat.state.plan_runs, 300)
        await user.back()
        await user.send("/plans")
        await user.dialog("plan.yaml")
        await user.press("down")
        with rig.timed("open its screen"):
            user.keys("enter")
            await user.dialog(END)
        with rig.timed("move in it"):
            await user.press("end", "pageup", "home")
            await user.rest(0.5)
    await rig.command("run", "plan", "run", "plan.yaml", "-a", "bench")


async def _dialogs(rig: Rig, _: int) -> None:
    async with rig.app() as user:
        await user.send("Go.")
        await user.answered(END)
        with rig.timed("palette"):
            user.keys("ctrl+p")
            await user.dialog()
            await user.painted()
        for name in _DIALOGS.split():
            await user.back()
            await user.paste(f"/{name}")
            with rig.timed(f"/{name}"):
                user.keys("enter")
                await user.dialog()
                await user.painted()
                await user.rest(0.05)


CASES = {
    "mcp": Case(_mcp, (20, 200), "tools"),
    "plugins": Case(_plugins, (3, 30), "plugins"),
    "inbox": Case(_inbox, (50, 500), "calls"),
    "plan": Case(_plan, (200, 2000), "iterations"),
    "dialogs": Case(_dialogs, (1, 1), "opening"),
}
