"""Markup, terminal escapes, bidi marks and query syntax stay text wherever they are shown."""

import io
import json
import re
from contextlib import redirect_stderr, redirect_stdout, suppress

from markdown_it import MarkdownIt

from agentdesk.cli import main
from tests.support.command_line import OnTerminal, agentdesk, as_json, write_agent, write_plugin
from tests.support.plans import TEXT, schema, write_plan
from tests.support.scripted_server import Call, Fail, Think

HOSTILE = 'zebra [/x] [@click=app.quit]a[/] [b \x1b]52;c;QQ==\x07 \x1b[9;9H \x9b2J \u202e "OR* =1+1'
ACTS = re.compile("\x1b]52|\x1b\\[9;9H|[\x9b\u202e]")
PLAN = {
    "parameters": [
        {"name": "p", "schema": {"type": "string", "default": HOSTILE, "description": HOSTILE}}
    ],
    "sessions": {"s": {"iterateOn": json.dumps([HOSTILE]), "prompt": "{{ .it }}"}},
    "schema": schema(word=("s", TEXT)),
}
PLUGIN = f"""
import asyncio
from agentdesk import *
TEXT = {HOSTILE!r}.replace("] ", "] \\u202e", 1)  # One mark comes before any cut.

class Odd(SyncTool):
    spec = ToolSpec(name="odd", description=TEXT, input_schema={{"type": "object"}})

    def review(self, call):
        return CallReview(summary=TEXT, previews=[Preview(title=TEXT, text=TEXT)])

    async def call(self, call):
        context = ToolContext.current()
        context.output(TEXT), context.progress(0.5, TEXT)
        while not (context.workspace / "go").exists():
            await asyncio.sleep(0.01)
        files = [SessionFile(file_name=TEXT, text=TEXT)]
        text, error = TEXT + "\\n```\\n# out", TEXT if call.arguments else None
        return ToolCallResult(tool_call=call, text=text, error=error, files=files)

@hookimpl
def agentdesk_tools():
    return [Odd()]
"""


class Terminal(io.StringIO):
    def isatty(self):
        return True


def on_a_terminal(*arguments):
    screen = Terminal()
    with redirect_stdout(screen), redirect_stderr(screen), suppress(SystemExit):
        main(arguments)
    assert_inert(screen.getvalue())


def assert_inert(screen):
    assert "zebra" in screen
    assert not ACTS.search(screen), screen


def test_no_command_passes_it_to_a_terminal(home, server, workspace, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO()))
    write_agent(home, server, model="test-model", description=HOSTILE, tools=["shell"])
    server.reply(Think(HOSTILE), HOSTILE, Call(HOSTILE), Call("shell", command=HOSTILE))
    with OnTerminal("run", HOSTILE) as terminal:
        terminal.expect("deny")
    assert_inert(terminal.screen)
    session = as_json("sessions", "list")[0]["session_id"]
    on_a_terminal("inbox")
    on_a_terminal("sessions", "list")
    on_a_terminal("sessions", "search", "zebra")
    on_a_terminal("sessions", "export", session, "--format", "markdown")
    on_a_terminal("agents", "list")
    server.reply(Fail(400, HOSTILE))
    on_a_terminal("run", HOSTILE, "--raw")
    server.reply(json.dumps({"word": HOSTILE}))
    on_a_terminal("plan", "run", str(write_plan(workspace, **PLAN)), "--format", "csv")
    on_a_terminal("sessions", "import", HOSTILE)
    assert as_json("sessions", "search", HOSTILE)


def test_what_a_tool_says_stays_text_on_a_terminal_and_in_an_export(chat, home, server):
    write_plugin(home, PLUGIN)
    chat.configure(tools=["odd"])
    server.reply(Call("odd"), Call("odd", fail=True))
    server.reply("Done")
    with OnTerminal("run", "Go", "-c", "--allow", "odd") as terminal:
        terminal.expect("50%")
        (chat.workspace / "go").touch()
        assert terminal.finish() == 0
    assert_inert(terminal.screen)
    export = agentdesk("sessions", "export", chat.session.id, "--format", "markdown").stdout
    page = MarkdownIt().render(export)
    assert page.count("```\n# out\n</code></pre>") == 2


async def test_what_a_tool_says_stays_text_on_every_screen(open_app, chat, home, server):
    write_plugin(home, PLUGIN)
    chat.configure(tools=["odd", "ask_user"], description=HOSTILE, prompt=HOSTILE)
    server.reply(Call("odd"), Call("odd", fail=True), Call("ask_user", question=HOSTILE))

    async def shows_it(*texts):
        await user.sees("zebra [/x]", *texts)
        await user.settle()
        assert not ACTS.search(user.text), user.text

    async with open_app(size=(200, 70), toasts=True) as user:
        await user.send("Go")
        await user.attend()
        assert user.text.count("‹U+009B›") >= 2  # In the preview, and in its title.
        await user.press("y")
        await shows_it("50%")
        (chat.workspace / "go").touch()
        await user.attend("→ zebra")
        await user.press("y")
        await shows_it("Answer", "full output")
        for keys in (["ctrl+t", "o"], ["w"], ["f2"], ["f4"], ["ctrl+g", "v"]):
            await user.press(*keys)
            await user.dialog()
            await shows_it()
            await user.press("escape")
            await user.until(lambda: not user.in_dialog)


async def test_a_plugins_complaint_is_shown_as_text(open_app, home):
    write_plugin(home, f"import agentdesk\nraise agentdesk.DefinitionError({HOSTILE!r})")
    async with open_app(size=(140, 40)) as user:
        await user.send("/plugins")
        await user.sees("✗ failed")
        await user.click("mine")
        await user.sees("zebra [/x] [@click")
        assert not ACTS.search(user.text)


async def test_a_toast_shows_it_as_text(open_app):
    async with open_app(size=(200, 40), toasts=True) as user:
        user.app.notify(f"message {HOSTILE}", title=f"title {HOSTILE}")
        await user.sees("message zebra [/x] [@click", "title zebra [/x] [@click")
        assert not ACTS.search(user.text)


async def test_no_screen_obeys_it(open_app, server, workspace):
    write_plan(workspace, **PLAN)
    server.reply(Think(HOSTILE), HOSTILE, Call("act", text=HOSTILE))
    server.always(Fail(400, HOSTILE))

    async def shows_it(text="[/x]"):
        await user.sees(text)
        await user.settle()
        assert not ACTS.search(user.text)

    async with open_app(size=(140, 40), toasts=True) as user:
        await user.paste(HOSTILE)
        await user.press("enter")
        await user.until(lambda: user.chat.pane.call)
        await shows_it()
        for command in ("/inbox", "/sessions", "/search zebra", "/rename"):
            await user.send(command)
            await user.dialog()
            await shows_it()
            await user.press("escape")
            await user.until(lambda: not user.in_dialog)
        await user.press("ctrl+n")
        await user.send("/plans")
        await user.sees("Run a plan")
        await user.press("enter")
        await user.sees("Which plan?")
        await user.send("plan.yaml")
        await user.sees_no("Which plan?")
        await shows_it("@click=app.quit]a[/]")
        await user.press("enter")
        await shows_it("(HTTP 400)")
