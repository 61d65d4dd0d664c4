"""Cases in which one message, or one call, is large."""

from collections.abc import Callable
from pathlib import Path

from benchmarks.wide import data
from benchmarks.wide.rig import END, Case, Rig

_SENTENCE = "The server keeps *every* message, and reads `each` of them when it is **asked** to. "
_FLOOD = """
from agentdesk import SyncTool, ToolCallResult, ToolSpec, hookimpl

class Flood(SyncTool):
    spec = ToolSpec(name="flood", input_schema={"type": "object"})

    async def call(self, call):
        text = ("x" * 99 + "\\n") * call.arguments["lines"]
        return ToolCallResult(tool_call=call, text=text)

@hookimpl
def agentdesk_tools():
    return [Flood()]
"""


def _code(lines: int, verb: str = "load") -> str:
    return "".join(f'value_{n} = {verb}({n}, "name")  # step {n}\n' for n in range(lines))


def _table(rows: int) -> str:
    body = (f"| row {n} | {n * 37} | **some** words about `it` | yes |\n" for n in range(rows))
    return "| name | n | note | ok |\n|---|---|---|---|\n" + "".join(body)


def _repeated(text: str) -> Callable[[int], str]:
    return lambda kilobytes: text * (kilobytes * 1000 // len(text))


def _reply(write: Callable[[int], str], large: int, unit: str) -> Case:
    async def run(rig: Rig, size: int) -> None:
        text = f"{write(size)}\n\n{END}"
        rig.reply(*(text[start : start + 40] for start in range(0, len(text), 40)))
        async with rig.app() as user:
            with rig.timed("stream"):
                await user.send("Go.")
                await user.answered(END)
            with rig.timed("page up 10 times"):
                await user.press(*["pageup"] * 10)
            with rig.timed("resize"):
                await user.resize(90, 30)
            assert user.app.chat
            session_id = user.app.chat.state.session_id
            await user.press("ctrl+n")
            with rig.timed("reopen"):
                await user.send(f"/sessions {session_id}")
                await user.sees(END)
        await rig.turn("stream")

    return Case(run, (large // 10, large), unit)


async def _paste(rig: Rig, kilobytes: int) -> None:
    text = _repeated(f"{_SENTENCE}Write to me@example.org, café.\n")(kilobytes)
    async with rig.app() as user:
        with rig.timed("paste"):
            await user.paste(text)
            await user.sees("characters]")
        with rig.timed("type, and save the draft"):
            await user.press(*"and this")
            await user.rest()
        with rig.timed("send"):
            user.keys("enter")
            await user.answered(END)
    await rig.turn("send", text)


def _output(tool: str, arguments: Callable[[int], dict[str, object]]) -> Case:
    async def run(rig: Rig, megabytes: int) -> None:
        rig.write("plugins/flood.py", _FLOOD)
        rig.agent(tools=[tool], allow=[tool])
        rig.reply((tool, arguments(megabytes * 10_000)))
        async with rig.app() as user:
            with rig.timed("run"):
                await user.send("Go.")
                await user.answered(END)
            with rig.timed("view"):
                await user.send("/output")
                await user.dialog("x" * 50)
            with rig.timed("go to its end"):
                await user.press("end", "pageup")
        await rig.turn("run")

    return Case(run, (5, 50), "MB")


async def _diff(rig: Rig, lines: int) -> None:
    old, new = _code(lines).splitlines(True), _code(lines, "fetch").splitlines(True)
    Path("big.py").write_text("".join(old))
    changed = "".join((old if n % 2 else new)[n] for n in range(lines))
    rig.agent(tools=["write_file"])
    rig.reply(("write_file", {"path": "big.py", "content": changed}))
    async with rig.app() as user:
        with rig.timed("show"):
            await user.send("Go.")
            await user.sees("fetch(0")
        with rig.timed("scroll"):
            await user.press("ctrl+g", *["pagedown"] * 5, "end")
        await user.rest(1)
        with rig.timed("whole screen"):
            user.keys("v")
            await user.dialog("fetch(0")
        await user.back()
        await user.rest(1)
        with rig.timed("allow"):
            user.keys("y")
            await user.answered(END)
    Path("big.py").write_text("".join(old))
    await rig.command("show", "run", "-a", "bench", "Go.", status=3)


async def _completion(rig: Rig, count: int) -> None:
    async with rig.app() as user:
        await user.send(f"/workspace {data.tree(count)}")
        await user.sees(f"tree-{count} ─")
        with rig.timed("first paths"):
            user.keys("@")
            await user.sees("@package000/")
        with rig.timed("list the tree"):
            await user.press(*"zz_t")
            await user.sees("zz_target.py")
        for typed, found in (("s", "0/source_0_1."), ("zztgt", "zz_target"), ("e_7_1", "e_7_1.py")):
            await user.press("ctrl+u")
            await user.until(lambda: "@package" not in user.text)
            with rig.timed(f"complete @{typed}", limit=0.1):
                await user.paste(f"@{typed}")
                await user.sees(found)


CASES = {
    "code": _reply(lambda lines: f"```python\n{_code(lines)}```", 5000, "lines"),
    "table": _reply(_table, 500, "rows"),
    "paragraph": _reply(_repeated(_SENTENCE), 100, "KB"),
    "brackets": _reply(_repeated("![a]("), 100, "KB"),
    "paste": Case(_paste, (100, 1000), "KB"),
    "shell-output": _output("shell", lambda n: {"command": f"yes {'x' * 99} | head -n {n}"}),
    "tool-output": _output("flood", lambda n: {"lines": n}),
    "diff": Case(_diff, (500, 5000), "lines"),
    "completion": Case(_completion, (10_000, 100_000), "files", data.tree),
}
