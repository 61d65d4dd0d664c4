import sqlite3
import sys
from contextlib import closing, nullcontext

import pytest
from textual import events

from agentdesk.ui import clipboard


async def test_three_keys_break_the_line_and_a_paste_never_sends(open_app, server):
    server.reply("ok")
    async with open_app() as user:
        await user.press("a", "ctrl+j", "b", "alt+enter", "c", "shift+enter")
        await user.paste("d\r\n日本\r")
        assert (user.prompt.value, server.requests) == ("a\nb\nc\nd\n日本\n", [])
        await user.press("enter")
        await user.sees("ok")
        assert server.requests[0].text.strip() == "a\nb\nc\nd\n日本"


async def test_a_huge_paste_is_one_label_and_is_sent_whole(open_app, server):
    server.reply("Got it")
    text = "0123456789 abcdefgh\n" * 50_000
    async with open_app() as user:
        await user.type("See ")
        await user.paste(text)
        await user.sees("See [Text 1: 1,000,000 characters]")
    async with open_app() as user:
        await user.send("end")
        await user.sees("Got it")
        assert server.requests[0].text == f"See {text}end"


async def test_editing_keys_keep_their_place_in_a_burst(open_app):
    async with open_app() as user:
        await user.burst("o", "l", "d", "ctrl+u", "a", "x", "backspace", "c", "left", "b")
        assert user.prompt.value == "abc"


async def test_keys_typed_ahead_of_a_dialog_reach_it(open_app, server):
    async with open_app() as user:
        await user.burst("ctrl+p", *"hex", "backspace", *"lp", "enter")
        await user.sees("Keys and commands")
        assert (user.prompt.value, server.requests) == ("", [])


async def test_each_session_keeps_its_own_draft(open_app, server):
    server.reply("ok")
    async with open_app() as user:
        await user.send("one")
        await user.idle()
        await user.type("for the old")
        await user.burst("ctrl+n", *"for the new")
        await user.until(lambda: user.prompt.value == "for the new")
    async with open_app() as user:
        assert user.prompt.value == "for the new"
    async with open_app(continue_last=True) as user:
        assert user.prompt.value == "for the old"


async def test_history_walks_back_and_returns_to_the_draft(open_app, server):
    server.always("ok")
    async with open_app() as user:
        for text in ("one", "two"):
            await user.send(text)
            await user.idle()
        await user.type("draft")
        seen = []
        for key in ("up", "up", "up", "down", "down", "down"):
            await user.press(key)
            seen.append(user.prompt.value)
        assert seen == ["two", "one", "one", "two", "draft", "draft"]
        await user.press("up", "enter")
        await user.until(lambda: len(server.requests) == 3)
        assert (server.requests[2].text, user.prompt.value) == ("two", "draft")


async def test_slash_commands_complete_and_an_unknown_one_is_not_sent(open_app, server):
    async with open_app() as user:
        await user.type("/hel")
        await user.sees("/help")
        await user.press("enter")
        await user.sees("Keys and commands")
        await user.press("escape")
        await user.send("/nonsense")
        await user.is_told("There is no command /nonsense")
        assert (user.prompt.value, server.requests) == ("/nonsense", [])


async def test_a_failing_editor_leaves_the_draft(open_app, monkeypatch):
    monkeypatch.setenv("VISUAL", "false")
    async with open_app() as user:
        monkeypatch.setattr(user.app, "suspend", nullcontext)
        await user.type("draft")
        await user.press("ctrl+o")
        await user.is_told("$EDITOR")
        assert user.prompt.value == "draft"


@pytest.mark.parametrize("works", [True, False])
async def test_copied_is_said_only_when_a_clipboard_took_it(
    open_app, server, home, tmp_path, monkeypatch, works
):
    board = tmp_path / "board"
    script = f"import sys; open({str(board)!r}, 'w').write(sys.stdin.read())" if works else "1/0"
    programs = [([sys.executable, "-S", "-c", script], "utf-8")]
    monkeypatch.setattr(clipboard, "clipboard_programs", lambda: programs)
    server.reply("Run:\n```sh\nls -l\n```")
    async with open_app() as user:
        await user.send("one")
        await user.idle()
        await user.press("ctrl+t")
        await user.until(lambda: user.main.transcript.has_focus)
        await user.press("b")
        await user.until(lambda: user.toasts)
        assert ("Copied" in user.toasts) == works
        assert (board if works else home / "clipboard.txt").read_text().strip() == "ls -l"
        assert user.app.clipboard.strip() == "ls -l"


async def test_losing_the_terminals_focus_loses_nothing(open_app):
    async with open_app() as user:
        await user.type("a")
        user.app.post_message(events.AppBlur())
        await user.settle()
        user.app.post_message(events.AppFocus())
        await user.settle()
        await user.type("b")
        assert user.prompt.value == "ab"


async def test_a_click_on_an_empty_session_leaves_typing_in_the_prompt(open_app):
    async with open_app() as user:
        await user.click("Write a message")
        await user.type("hello")
        assert user.prompt.value == "hello"


async def test_a_click_on_a_message_leaves_typing_in_the_prompt(open_app, server):
    server.reply("An answer")
    async with open_app() as user:
        await user.send("A question")
        await user.idle()
        await user.click("A question")
        await user.type("fix")
        assert user.prompt.value == "fix"
        assert user.main.transcript.current.text == "An answer"
        await user.click("you  A question", times=2)
        await user.sees("▎ you  A question", "f fork")


async def test_a_toast_that_has_been_seen_goes_when_the_user_moves_on(open_app, monkeypatch):
    async with open_app() as user:
        monkeypatch.setattr("agentdesk.ui.base_app._GLANCE_SECONDS", 1000)
        await user.send("/nonsense")
        await user.is_told("no command")
        await user.press("f1")
        await user.dialog()
        assert "no command" in user.toasts
        monkeypatch.setattr("agentdesk.ui.base_app._GLANCE_SECONDS", 0)
        await user.press("escape", "f1")
        await user.until(lambda: not user.toasts)


async def test_a_commands_argument_is_completed(open_app, workspace):
    (workspace / "my shop").mkdir()
    (workspace / "my shopping.txt").touch()
    async with open_app() as user:
        await user.type("/workspace my")
        await user.sees("my shop/")
        assert "shopping" not in user.text
        await user.press("tab", "enter")
        await user.until(lambda: user.chat.state.workspace == workspace / "my shop")
        await user.type("/theme li")
        await user.sees("light")
        await user.press("down", "enter")
        await user.until(lambda: user.app.theme == "light")


async def test_a_click_on_a_suggestion_left_behind_changes_nothing(open_app, workspace):
    (workspace / "plan.md").touch()
    async with open_app() as user:
        await user.type("Please read @pl")
        await user.sees("@plan.md")
        await user.press(*["left"] * 6)
        await user.click("@plan.md")
        await user.sees_no("@plan.md")
        assert user.prompt.value == "Please read @pl"


async def test_enter_takes_an_argument_as_it_was_typed(open_app, workspace):
    (workspace / "shop-old").mkdir()
    async with open_app() as user:
        await user.type("/workspace shop")
        await user.sees("shop-old/")
        await user.press("enter")
        await user.is_told("shop does not exist")


async def test_a_dropped_file_is_a_commands_argument(open_app, workspace):
    (workspace / "my chat.json").touch()
    async with open_app() as user:
        await user.type("/import ")
        await user.paste(f"'{workspace}/my chat.json' ")
        assert user.prompt.value == f"/import {workspace}/my chat.json"


async def test_tab_with_nothing_to_complete_leaves_typing_in_the_prompt(open_app):
    async with open_app(size=(120, 30)) as user:
        await user.burst(*"one", "tab", *"dap")
        assert user.prompt.value == "onedap"


async def test_a_burst_of_keys_follows_the_dialog_that_a_panes_key_opens(open_app, server):
    server.reply("An answer")
    async with open_app() as user:
        await user.send("A question")
        await user.idle()
        await user.press("ctrl+t")
        await user.until(lambda: user.main.transcript.has_focus)
        await user.burst("up", "e", *", please")
        await user.sees("Edit the message", "A question, please")
        await user.press("escape")
        await user.burst("escape", *"fix")
        await user.until(lambda: user.prompt.value == "fix")


async def test_the_habitual_ways_out_lead_out(open_app):
    async with open_app() as user:
        await user.press("ctrl+c")
        await user.is_told("^q quits.")
        await user.burst(*"/exit", "enter")
        await user.until(lambda: user.app.return_code == 0)


async def test_typing_goes_on_while_another_program_locks_the_store(open_app, monkeypatch):
    monkeypatch.setattr("agentdesk.store.database.BUSY_SECONDS", 3600)
    async with open_app() as user:
        store = user.chat.desk.store
        with closing(sqlite3.connect(store.database.path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            await user.type("one")
            await user.until(lambda: store.deferred)
            await user.type(" two")
            await user.sees("one two")
        await user.until(lambda: store.drafts.draft(None).text == "one two")
        assert not user.toasts


async def test_enter_on_a_bare_slash_only_completes(open_app, server):
    async with open_app() as user:
        server.reply("Once.")
        await user.send("Hello")
        await user.sees("Once.")
        await user.idle()
        await user.type("/")
        await user.sees("/new")
        await user.press("enter")
        await user.idle()
        assert user.prompt.value == "/new "
    assert len(server.requests) == 1
