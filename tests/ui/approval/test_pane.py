"""Deciding calls. The tool `act` logs its text, which `chat.effects` reads."""

import pytest

from agentdesk.ui.approval import pane
from tests.support.command_line import write_plugin
from tests.support.scripted_server import Call


@pytest.fixture(autouse=True)
def quick(monkeypatch, server):
    monkeypatch.setattr(pane, "SETTLE_SECONDS", 0)
    server.always("Finished")


async def test_typing_never_decides_and_the_draft_stays(open_app, server, chat):
    server.reply(Call("act", text="one"))
    async with open_app() as user:
        rings = []
        user.app.bell = lambda: rings.append(1)
        await user.send("Go")
        await user.sees("Approve · act", '"text": "one"', "1 waiting")
        await user.type("yes say any")
        await user.press("shift+tab", "tab", "y")
        assert (chat.effects, user.prompt.value, rings) == ([], "yes say anyy", [1])
        await user.attend()
        await user.press("y")
        await user.sees("Finished")
        assert (chat.effects, user.prompt.value) == (["one"], "yes say anyy")
        assert user.prompt.has_focus


async def test_each_decision_reaches_its_own_call(open_app, server, chat):
    server.reply(*(Call("act", text=text) for text in ("one", "two", "three")))
    async with open_app() as user:
        await user.send("Go")
        await user.attend("1 of 3")
        await user.press("right")
        await user.sees("2 of 3", '"two"')
        await user.press("n")
        await user.dialog()
        await user.send("not that")
        await user.sees("1 of 2")
        await user.press("Y")
        await user.sees("Allow all 2?", '"one"', '"three"')
        await user.press("y")
        await user.sees("Finished")
        assert chat.effects == ["one", "three"]
        assert "not that" in server.requests[1].messages[-2]["content"]


async def test_a_reason_typed_before_its_dialog_opens_approves_nothing(open_app, server, chat):
    server.reply(Call("act", text="one"))
    async with open_app() as user:
        await user.send("Go")
        await user.attend()
        await user.burst(*"nys")
        await user.dialog()
        await user.press("enter")
        await user.sees("Finished")
        assert chat.effects == []


async def test_a_doubled_key_does_not_approve_the_next_call(open_app, server, chat, monkeypatch):
    server.reply(Call("act", text="one"), Call("act", text="two"))
    async with open_app() as user:
        await user.send("Go")
        await user.attend("1 of 2")
        await user.press("y")
        monkeypatch.setattr(pane, "SETTLE_SECONDS", 1e9)
        await user.sees('"text": "two"')
        await user.press("y")
        await user.until(lambda: chat.effects)
        await user.idle()
        assert [call.state for call in chat.inbox.calls()] == ["awaiting_approval"]


async def test_edited_arguments_are_checked_and_shown_before_they_run(
    open_app, server, chat, workspace
):
    server.reply(Call("write_file", path="a.txt", content="new\n"))
    async with open_app() as user:
        await user.send("Go")
        await user.attend("+new")
        await user.press("e")
        await user.dialog()
        await user.press("ctrl+t")
        await user.sees('"path": "a.txt"')
        user.app.focused.value = '{"path": "b.txt"}'
        await user.press("enter")
        await user.sees("required")
        await user.press("ctrl+t", "tab")
        await user.send("mine")
        await user.sees("edited", "+mine")
        assert list(workspace.iterdir()) == []
        await user.press("y")
        await user.sees("Finished")
        assert [(p.name, p.read_text()) for p in workspace.iterdir()] == [("b.txt", "mine")]


async def test_a_changed_file_asks_again_and_the_write_can_be_undone(open_app, server, workspace):
    (file := workspace / "a.txt").write_text("old\n")
    server.reply(Call("write_file", path="a.txt", content="new\n"))
    async with open_app() as user:
        await user.send("Go")
        await user.attend("-old")
        file.write_text("theirs\n")
        await user.press("y")
        await user.attend("-theirs")
        await user.press("y")
        await user.sees("Finished")
        assert file.read_text() == "new\n"
        await user.send("/undo")
        await user.dialog()
        await user.press("y")
        await user.is_told("Undid")
        assert file.read_text() == "theirs\n"
        await user.sees("The user undid")
        await user.send("Why?")
        await user.until(lambda: len(server.requests) == 3)
        assert "undid what write_file changed in a.txt" in server.requests[-1].text


@pytest.mark.parametrize(("key", "place"), [("s", "this session"), ("a", "agent tester")])
async def test_a_rule_spares_the_next_call_until_it_is_removed(open_app, server, chat, key, place):
    chat.configure(tools=["shell"])
    for steps in (Call("shell", command="ls"), Call("shell", command="ls -a"), "Finished"):
        server.reply(steps)
    server.reply(Call("shell", command="ls"))
    async with open_app() as user:
        await user.send("Go")
        await user.attend()
        await user.press(key)
        if key == "a":
            await user.sees("Always allow for tester", "shell(ls *)")
            await user.press("enter")
        await user.sees("Finished")
        await user.send("/rules")
        for _ in range(2):
            await user.sees("Approval rules", place)
            await user.press("enter")
            await user.sees("Remove this rule?")
            await user.press("y")
        await user.sees("No rules")
        await user.press("escape")
        await user.send("Again")
        await user.sees("Approve · shell")


async def test_no_rule_is_added_before_it_has_been_shown(open_app, server, chat):
    chat.configure(tools=["shell"])
    server.reply(Call("shell", command="echo a"), Call("shell", command=f"touch {'b' * 200}"))
    async with open_app() as user:
        await user.send("Go")
        await user.attend("s allows from now on: shell(echo)  shell(echo *)")
        await user.press("right")
        await user.sees("2 of 2")
        await user.press("s")
        await user.sees("Allow in this session", "shell(touch")
        assert chat.desk.store.sessions.rules(chat.inbox.calls()[0].session_id) == []


async def test_a_mistyped_rule_can_be_corrected(open_app, server, chat):
    server.reply(Call("act", text="one"))
    async with open_app() as user:
        await user.send("Go")
        await user.attend()
        await user.press("a")
        await user.dialog()
        await user.send("(")
        await user.sees("act(", "not a rule")
        await user.press("backspace", "enter")
        await user.sees("Finished")
        assert chat.desk.agents.get("tester").allow == ["act"]


@pytest.mark.parametrize("size", [(80, 24), (100, 24)])
async def test_the_pane_says_when_there_is_more_and_its_keys_fit(open_app, server, chat, size):
    chat.configure(tools=["shell"])
    hidden = "echo fine" + "\n" * 30 + "touch last"
    server.reply(Call("shell", command=hidden), Call("shell", command="true"))
    async with open_app(size=size) as user:
        await user.send("Go")
        await user.sees("More below", "^g then:", "Y all", "v view", "for commands", "you  Go")
        await user.attend()
        await user.press("end")
        await user.sees("More above", "   touch last")
        await user.press("right")
        await user.sees_no("More")
        await user.press("v")
        await user.sees('"command": "true"', "Folder")


async def test_hidden_characters_and_markup_are_shown_as_they_are(open_app, server, chat, home):
    write_plugin(
        home,
        """
from agentdesk import CallReview, SyncTool, ToolSpec, hookimpl

class Odd(SyncTool):
    spec = ToolSpec(name="odd", input_schema={"properties": {"[/x] [b": {"type": "string"}}})
    async def call(self, call): ...

@hookimpl
def agentdesk_tools():
    return [Odd()]
""",
    )
    chat.configure(tools=["shell", "odd"])
    command = "echo [/x] \u202eevil\x1b[2K\r [b"
    odd = Call("odd", {"[/x] [b": "[k=1,x]"})
    server.reply(Call("[/y] [b\x1b[2J"), Call("shell", command=command), odd)
    async with open_app(size=(120, 30)) as user:
        await user.send("Go")
        await user.attend("echo [/x] ‹U+202E›evil‹U+001B›[2K‹U+000D› [b", "[/y]")
        assert not set(user.text) & set("\x1b\r\u202e")
        await user.press("right", "e")
        await user.sees("Edit odd", "─ [/x] [b ─")


async def test_a_call_is_decided_with_the_mouse(open_app, server, chat):
    server.reply(Call("act", text="one"))
    async with open_app() as user:
        await user.send("Go")
        await user.click("y once")
        await user.sees("Finished")
        assert chat.effects == ["one"]


async def test_the_pane_shows_the_tool_the_whole_command_and_its_folder(
    open_app, chat, server, workspace
):
    chat.configure(tools=["shell"])
    server.reply(Call("shell", command=f"echo {'word ' * 40}\ntouch last"))
    async with open_app(size=(120, 40)) as user:
        await user.send("Go")
        await user.attend("shell", "touch last")
        border = str(user.chat.pane.border_subtitle)
        assert border.endswith(f"{workspace.parent.name}/{workspace.name}")


async def test_a_command_typed_in_the_pane_goes_to_the_prompt(open_app, server, chat):
    server.reply(Call("act", text="one"))
    async with open_app() as user:
        await user.send("Go")
        await user.attend()
        await user.type("/copy")
        assert (chat.effects, user.prompt.value) == ([], "/copy")


async def test_a_form_that_is_left_as_it_was_is_no_edit(open_app, server, chat):
    server.reply(Call("act", text="one"))
    async with open_app() as user:
        await user.send("Go")
        await user.attend()
        await user.press("e")
        await user.dialog()
        await user.press("enter")
        await user.until(lambda: not user.in_dialog)
        assert [call.edited for call in chat.inbox.calls()] == [False]
