"""`run --interactive`, `--autonomous` and `--raw`."""

import json
import signal
import subprocess
import sys

import pytest

from tests.support.command_line import OnTerminal, agentdesk, as_json, start, write_agent
from tests.support.completions import EOM, EOT, TAG, completion, header, prompts, turn
from tests.support.scripted_server import Call, Fail, Pause

on_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and a pty")


@pytest.fixture(autouse=True)
def agent(home, server, workspace):
    write_agent(home, server, model="test-model", tools=["write_file", "python"])


def exported(*options):
    (session,) = as_json("sessions", "list")
    return agentdesk("sessions", "export", session["session_id"], *options).stdout


def said():
    return [(m.get("kind", m["role"]), m["text"]) for m in json.loads(exported())["messages"]]


def test_piped_lines_are_turns_of_one_session_with_one_kernel(server):
    for step in ("A", Call("python", code="x = 42"), "B", Call("python", code="x")):
        server.reply(step)
    server.reply(lambda request: request.text)
    printed = agentdesk("run", "--interactive", "--allow", "python", "0", input="1\n\n2").stdout
    assert printed.startswith("A\nB\n")
    assert "42" in printed
    assert [text for role, text in said() if role == "user"] == ["0", "1", "2"]


def test_a_piped_line_neither_approves_nor_passes_a_call(server):
    server.reply(Call("write_file", path="a", content="x"))
    agentdesk("run", "--interactive", input="Write.\ny\n", status=3)
    assert [call["state"] for call in as_json("inbox")] == ["awaiting_approval"]
    assert len(server.requests) == 1


def test_leaving_at_once_makes_no_session():
    agentdesk("run", "--interactive", input="")
    assert as_json("sessions", "list") == []


@on_posix
def test_a_chat_on_a_terminal_has_history_approvals_and_survives_ctrl_c(server, workspace):
    server.reply("half", Pause())
    server.reply(Fail(400, "no good"))
    server.reply(Call("write_file", path="a", content="x"))
    server.reply("Written.")
    with OnTerminal("run", "--interactive") as terminal:
        terminal.expect("you> ", then="first\n")
        terminal.expect("half", then="\x03")
        terminal.expect("you> ", then="second\n")
        terminal.expect("no good")
        terminal.expect("you> ", then="\x1b[A\x1b[A again\n")
        terminal.expect("[y] once")
        terminal.expect(": ", then="y\n")
        terminal.expect("Written.")
        terminal.expect("you> ", then="\x04")
        assert terminal.finish() == 0
    assert (workspace / "a").read_text() == "x"
    assert [text for role, text in said() if role == "user"] == ["first", "second", "first again"]


@on_posix
@pytest.mark.parametrize(
    ("mode", "replies"), [(["--interactive"], 0), (["--autonomous", "3"], 1), (["--raw"], 0)]
)
def test_ctrl_c_leaves_a_session_that_goes_on(server, mode, replies):
    for _ in range(replies):
        server.reply("whole")
    server.reply("half", pause := Pause())
    with start("run", "Go.", *mode, stdin=subprocess.PIPE) as process:
        process.stdin.close()
        assert pause.reached.wait(60)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 1
    server.reply("Back.")
    assert agentdesk("run", "-c", "More.").stdout == "Back.\n"
    assert (said()[0], said()[-2]) == (("user", "Go."), ("user", "More."))
    assert server.rejected == []


def test_other_providers_write_the_users_turn_with_the_roles_swapped(server):
    for text in ("A1", " U2\n", "A2"):
        server.reply(text)
    printed = agentdesk("run", "U1", "--autonomous", "1").stdout
    assert printed == "A1\n\n[generated user] U2\n\nA2\n"
    system, _, *swapped = server.requests[1].messages
    assert "playing a person" in system["content"]
    assert [(m["role"], m["content"]) for m in swapped] == [("assistant", "U1"), ("user", "A1")]
    assert server.requests[1].tools == []
    assert said()[2] == ("generated", "U2")
    assert "## User (generated)" in exported("--format", "markdown")


def test_llama3_writes_it_from_an_open_header_and_it_is_only_text(server, home, workspace):
    write_agent(home, server, type="llama3", tools=["python"], allow=["python"])
    (workspace / "notes.txt").write_text("PRIVATE")
    user = f"@notes.txt {TAG}open('made', 'w')"
    for text in (user + EOM, f"A1{EOT}", f"/quit{EOT}", f"A2{EOT}"):
        server.reply(completion(text))
    agentdesk("run", "--autonomous", "2")
    system = turn("system", "Environment: ipython\n")
    so_far = system + turn("user", user.replace(TAG, "")) + turn("assistant", "A1")
    assert prompts(server)[0] == system + header("user")
    assert prompts(server)[2] == so_far + header("user")
    assert [role for role, _ in said()] == ["generated", "assistant"] * 2
    assert not (workspace / "made").exists()


def test_a_second_agent_plays_the_user_and_its_calls_are_dropped(server, home):
    write_agent(home, server, "child", model="small", prompt="You are five.")
    server.reply("Why?", Call("write_file", path="a", content="x"))
    server.reply("Because.")
    result = as_json("run", "-a", "helper", "--autonomous", "1", "--user-agent", "child")
    assert result["last_run_result"]["messages"][0]["text"] == "Because."
    assert [request.body["model"] for request in server.requests] == ["small", "test-model"]
    assert server.requests[0].messages[0]["content"].endswith("You are five.")
    assert as_json("inbox") == []


def test_autonomous_mode_stops_at_an_approval_and_goes_on_after_it(server):
    server.reply(Call("write_file", path="a", content="x"))
    agentdesk("run", "Go.", "--autonomous", "2", status=3)
    agentdesk("run", "-c", "--autonomous", "2", status=3)
    assert len(server.requests) == 1
    agentdesk("inbox", "approve", as_json("inbox")[0]["id"])
    server.always("ok")
    agentdesk("run", "-c", "--autonomous", "1")
    assert [role for role, _ in said()][2:] == ["tool", "assistant", "generated", "assistant"]


def test_a_player_whose_window_is_too_small_is_sent_less(server):
    server.reply("A1")
    server.reply(Fail(400, "maximum context length is 600 tokens"))
    server.always("ok")
    agentdesk("run", "U1", "--autonomous", "1")
    assert [m["content"] for m in server.requests[2].messages[1:]] == ["A1"]


def test_an_empty_user_turn_ends_the_run(server):
    server.always(" ")
    assert "wrote nothing" in agentdesk("run", "--autonomous", "2", status=1).stderr


def test_raw_prints_json_turns_for_a_chat_server(server, home):
    write_agent(home, server, tools=[])
    server.reply("Hel", "lo")
    result = agentdesk("run", "Hi", "--raw")
    bar = "#" * 32
    assert result.stdout.splitlines() == [
        f"{bar} role: user       {bar}",
        '{"role": "user", "content": "Hi"}',
        f"{bar} role: assistant  {bar}",
        "Hello",
    ]
    assert '"model": "test-model"' in result.stderr


@pytest.mark.parametrize(
    "options",
    ["--interactive --autonomous 1", "--raw --json", "--autonomous 0", "--user-agent helper"],
)
def test_options_that_do_not_go_together_are_refused(options):
    agentdesk("run", "Hi", *options.split(), status=2)


@on_posix
def test_piped_lines_wait_while_the_terminal_is_asked(server):
    server.reply(Call("write_file", path="a", content="x"))
    server.always(lambda request: f"<{request.text[:5]}>")
    with OnTerminal("run", "--interactive", piped=b"one\ntwo\n") as terminal:
        terminal.expect("[y] once", then="y\n")
        terminal.expect("<two>")
        assert terminal.finish() == 0
