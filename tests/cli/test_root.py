import json
import os
import subprocess
import sys

import pytest

from agentdesk.cli.root import COMMANDS
from agentdesk.engine.desk import Desk
from agentdesk.ui.options import Launch
from tests.support.command_line import agentdesk, as_json, start, write_agent, write_plugin

NOISY = """
import atexit, os
print("at import")
os.system("echo from a child")
atexit.register(print, "at exit")
"""


def modules_after(*args):
    script = (
        "import atexit, sys; from agentdesk.cli import main;"
        "atexit.register(lambda: print('\\n', *sys.modules, file=sys.stderr)); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *args], input="", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return set(done.stderr.splitlines()[-1].split())


@pytest.mark.parametrize("args", [["--help"], ["run", "--help"]])
def test_help_loads_nothing_heavy(args):
    loaded = modules_after(*args)
    assert "click" in loaded
    assert not loaded & {"pydantic", "asyncio", "pluggy", "textual", "agentdesk_providers"}


def test_a_plain_run_loads_only_what_it_uses(home, server):
    write_agent(home, server)
    server.reply("ok")
    loaded = modules_after("run", "hi")
    assert "httpx" in loaded
    unused = {"textual", "rich", "openai", "mcp", "jsonschema", "chardet", "agentdesk_tools"}
    assert not loaded & unused


@pytest.mark.parametrize("name", COMMANDS)
def test_every_listed_command_exists(name):
    assert name in agentdesk("--help").stdout
    described = agentdesk(name, "--help").stdout
    assert f"agentdesk {name}" in described
    assert "...\n" not in described.partition("Commands:")[2]


def test_the_version_is_printed():
    assert agentdesk("--version").stdout.startswith("agentdesk, version ")


def test_without_a_terminal_the_app_points_to_run():
    assert "agentdesk run" in agentdesk(status=1).stderr


def test_a_sentence_in_place_of_a_command_points_to_run():
    assert "agentdesk run" in agentdesk("hello there", status=2).stderr


def test_a_misspelt_command_is_shown_the_right_one():
    assert "`agentdesk sessions`?" in agentdesk("session", "list", status=2).stderr


def test_the_app_is_launched_with_the_options_given_and_without_the_engine():
    script = """
import sys
import agentdesk.ui.launch as launch
from agentdesk.cli import main
launch.run_app = lambda given: print(given, "pydantic" in sys.modules) or 7
main()
"""
    master, slave = os.openpty()
    args = [sys.executable, "-c", script, "--no-plugins", "-a", "bot", "-c", "-m", "x"]
    done = subprocess.run(args, stdin=slave, stderr=slave, stdout=subprocess.PIPE, text=True)
    os.close(master)
    os.close(slave)
    expected = Launch("bot", None, True, {"model": "x"}, built_in_only=True)
    assert (done.returncode, done.stdout) == (7, f"{expected} False\n")


@pytest.mark.parametrize(
    "args",
    [
        ["nonsense"],
        ["-c", "-s", "x"],
        ["-a", "x", "run", "hi"],
        ["run", "-s", "", "hi"],
        ["run", "--autonomous", "10001"],
        ["plan", "resume", "x", "--workers", "257"],
    ],
)
def test_wrong_usage_exits_2(args):
    assert agentdesk(*args, status=2).stdout == ""


def test_an_unexpected_error_goes_to_the_log(home, monkeypatch):
    monkeypatch.setattr(Desk, "user", lambda **_: 1 / 0)
    log = home / "logs" / "agentdesk.log"
    said = agentdesk("inbox", status=1).stderr
    assert str(log) in said and "Traceback" not in said
    assert "Traceback" in log.read_text()
    assert str(log) in as_json("run", "hi", status=1)["last_run_result"]["error"]


def test_a_plugin_that_prints_leaves_stdout_alone(home):
    write_plugin(home, NOISY)
    out, err = start("plugins", "list", "--json").communicate()
    assert "mine" in [plugin["name"] for plugin in json.loads(out)]
    assert err.splitlines() == [b"at import", b"from a child", b"at exit"]


def test_a_broken_plugin_is_listed_unless_plugins_are_off(home):
    write_plugin(home, "raise ValueError('no good')")
    listed = agentdesk("plugins", "list").stdout
    assert "failed: ValueError: no good" in listed and "shell" in listed
    assert all(plugin["built_in"] for plugin in as_json("--no-plugins", "plugins", "list"))


def test_a_closed_pipe_is_quiet(home, server):
    write_agent(home, server)
    server.reply("unread")
    reader, writer = os.pipe()
    os.close(reader)
    process = start("run", "hi", stdout=writer)
    os.close(writer)
    assert process.communicate()[1] == b""
    assert Desk.user().last_session().last().text == "unread"
