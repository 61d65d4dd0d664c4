"""The real program on a pseudo-terminal."""

import re
import subprocess
import sys

import pytest

from agentdesk.ui.chat import status
from tests.support.command_line import OnTerminal, write_plugin
from tests.support.scripted_server import Call, Pause

QUIT, LEAVE_SCREEN, MOUSE_OFF, SHOW_CURSOR = "\x11", "\x1b[?1049l", "\x1b[?1000l", "\x1b[?25h"
_FIRST_FRAME = """
import asyncio, sys
from agentdesk.cli import main
from agentdesk.ui.app import DeskApp
from agentdesk.ui import app as module
from agentdesk.ui.options import Launch

async def look(*_):
    print(*sys.modules, file=sys.__stdout__)
    app.exit()
    await asyncio.Future()

module.in_thread = look
(app := DeskApp(Launch())).run(headless=True)
"""


def draft(chat, session_id=None):
    return chat.desk.store.drafts.draft(session_id).text


def test_the_first_frame_needs_no_heavy_library():
    run = subprocess.run([sys.executable, "-c", _FIRST_FRAME], capture_output=True, check=True)
    loaded = set(run.stdout.decode().split())
    assert status.__name__ in loaded
    assert not loaded & {"pydantic", "httpx", "openai", "sqlite3", "pluggy"}


def test_kill_9_keeps_the_partial_reply_and_the_draft(chat, server):
    server.reply("Half a thought", Pause())
    with OnTerminal("-c") as app:
        app.expect("for commands", then="Hello\r")
        app.expect("Half a thought", then="unsent")
        app.until(lambda: draft(chat, chat.session.id) == "unsent")
        app.until(
            lambda: chat.desk.session(chat.session.id).messages()[-1].text == "Half a thought"
        )
    with OnTerminal("-c") as app:
        app.expect("tries again", then=QUIT)
        assert app.finish() == 0
        assert "Half a thought" in app.screen
        assert "unsent" in app.screen


@pytest.mark.parametrize("controlling", [True, False], ids=["SIGHUP", "no signal"])
def test_the_app_ends_with_its_terminal_and_loses_nothing(chat, server, home, controlling):
    write_plugin(home, "from agentdesk.ui.chat import composer\ncomposer.SAVE_SECONDS = 600")
    server.reply("Half a thought", Pause())
    with OnTerminal("-c", controlling=controlling) as app:
        app.expect("for commands", then="Hello\r")
        app.expect("Half a thought", then="\x1b[200~unsent\x1b[201~")
        app.expect("unsent")
        app.hang_up()
        assert app.process.wait(20) == 1
    assert draft(chat, chat.session.id) == "unsent"
    assert chat.texts() == ["Hello", "Half a thought"]


@pytest.mark.parametrize("disabled", ["0", "1"])
def test_the_kitty_keyboard_protocol_can_be_left_off(chat, disabled):
    with OnTerminal(environment={"TEXTUAL_DISABLE_KITTY_KEY": disabled}) as app:
        app.expect("for commands", then=QUIT)
        assert app.finish() == 0
        assert bool(re.search(r"\x1b\[>\d+u", app.screen)) == (disabled == "0")


def test_what_waits_rings_and_marks_the_title_and_no_color_is_heeded(chat, server):
    server.reply("\x1b]52;", "c;aGk=\x07", Call("act", text="one"))
    with OnTerminal(environment={"NO_COLOR": "1"}) as app:
        app.expect("for commands", then="Go\r")
        app.expect("\x1b]2;(1) agentdesk\x07")
        app.expect("then:", then=QUIT)
        assert app.finish() == 0
    output = re.sub("\x1b]22?;.*?\x07", "", app.screen)
    assert output.count("\x07") == 1
    assert "\x1b]52" not in output
    codes = {code for codes in re.findall(r"\x1b\[([\d;]+)m", output) for code in codes.split(";")}
    assert {int(code) for code in codes} <= {0, 1, 2, 3, 4, 7, 39, 49}


def test_input_methods_and_the_editor_write_the_draft(chat, tmp_path):
    (editor := tmp_path / "editor").write_text('#!/bin/sh\necho edited >> "$1"\n')
    editor.chmod(0o700)
    with OnTerminal(environment={"VISUAL": str(editor)}) as app:
        app.expect("for commands", then="\x1b[32;;26085:26412u")
        app.until(lambda: draft(chat) == "日本")
        app.type("\x0f")
        app.expect("edited", then=QUIT)
        assert app.finish() == 0
    assert draft(chat) == "日本\nedited"


def test_an_unexpected_error_restores_the_terminal_and_keeps_the_draft(chat, home):
    write_plugin(
        home,
        """
from agentdesk.ui.chat import composer
from agentdesk.ui.commands import menus

async def broken(writing: composer.Composer, prompt: composer.PromptBox):
    secret = "sk-" + "local"
    composer.SAVE_SECONDS = 600  # Only the way out can save the draft now.
    writing._timer and writing._timer.cancel()
    prompt.type_in(" words")
    raise RuntimeError("boom")

menus.help_screen = broken
print("loaded", file=open(__file__ + ".seen", "w"))
""",
    )
    with OnTerminal() as app:
        app.expect("for commands")
        app.until((home / "plugins" / "mine.py.seen").exists)
        app.type("precious\x1bOP")
        assert app.finish() == 1
    before, _, after = app.screen.rpartition(LEAVE_SCREEN)
    assert SHOW_CURSOR in after
    assert MOUSE_OFF in app.screen
    assert "Traceback" not in before + after
    [log] = (home / "logs").glob("agentdesk*")
    assert "boom" in after
    assert str(log) in after
    assert "RuntimeError" in log.read_text()
    assert "sk-local" not in log.read_text() + app.screen
    assert draft(chat) == "precious words"


def test_a_wrong_name_is_reported_outside_the_app(chat):
    with OnTerminal("-a", "nobody") as app:
        assert app.finish() == 1
    assert "nobody" in app.screen.rpartition(LEAVE_SCREEN)[2]
