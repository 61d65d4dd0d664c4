import json
import signal

import psutil
import pytest

from agentdesk.cli import inputs, printer
from agentdesk.engine.desk import Desk
from tests.support.command_line import agentdesk, as_json, start, until, write_agent
from tests.support.scripted_server import Call, Drop, Fail, Pause, Think


@pytest.fixture(autouse=True)
def helper(home, server, workspace):
    return write_agent(home, server)


def test_a_pipe_gets_the_answer_unchanged_and_nothing_else(server):
    server.reply(Think("hm"), "a\x1b[31m", "北京\r\nb")
    result = agentdesk("run", "hi")
    assert result.stdout_bytes == "a\x1b[31m北京\r\nb\n".encode()
    assert result.stderr == ""


def test_piped_input_joins_the_prompt(server):
    server.reply("ok")
    text = "The café was closed – so we went to the théâtre instead."
    agentdesk("run", "Sum up:", input=text.encode("cp1252"))
    assert server.requests[0].text == f"Sum up:\n\n{text}"


def test_a_stray_byte_in_piped_input_costs_only_itself(server):
    server.reply("ok")
    result = agentdesk("run", input="-Genève\n+Málaga ".encode() + b"\xe9\n")
    assert server.requests[0].text.strip() == "-Genève\n+Málaga \ufffd"
    assert "utf-8, is a guess" in result.stderr


def test_input_that_is_binary_or_too_large_is_refused(monkeypatch):
    assert "not text" in agentdesk("run", input=bytes(range(32)) * 9, status=1).stderr
    monkeypatch.setattr(inputs, "LIMIT_MB", 1)
    assert "larger than 1 MB" in agentdesk("run", input=b"a" * 2**21, status=1).stderr


def test_options_stay_with_the_session(server, helper, workspace):
    helper.unlink()
    (workspace / "system.txt").write_text("Be brief.")
    server.reply("one")
    server.reply(Call("shell", command="echo hello"))
    server.reply(lambda request: request.text)
    where = "--type", "openai-compatible", "--url", server.url
    tools = "--tool", "shell", "--allow", "shell(echo *)"
    agentdesk("run", "first", *where, *tools, "--system", "@system.txt", "--no-reasoning")

    result = agentdesk("run", "-c", "second")
    assert result.stdout.strip() == "hello"
    assert result.stderr == "✓ shell echo hello\n"
    sent = [message["content"] for message in server.requests[1].messages]
    assert sent[0].startswith("Be brief.") and sent[1].endswith("\nfirst")
    assert sent[2:] == ["one", "second"]
    assert Desk.user().last_session().info.overrides.reasoning is False


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (["--tool", "nope"], "no tool 'nope'"),
        (["--type", "nope"], "no provider 'nope'"),
        (["--allow", "shell("], "not a rule"),
        (["--url", "nowhere"], "http://"),
        (["-a", "nope"], "no agent 'nope'"),
        (["--system", "@nope"], "Cannot read nope"),
    ],
)
def test_a_mistake_stores_nothing(server, mistake, named):
    assert named in as_json("run", "hi", *mistake, status=1)["last_run_result"]["error"]
    assert Desk.user().store.sessions.newest() == []

    server.reply("ok")
    agentdesk("run", "hi")
    session = Desk.user().last_session()
    before = session.info, session.length()
    agentdesk("run", "-c", "again", *mistake, status=1)
    assert (session.info, session.length()) == before


def test_a_missing_model_file_or_prompt_leaves_no_session():
    for provider in ("llamacpp", "llama3"):
        result = agentdesk("run", "hi", "--type", provider, "-m", "nope.gguf", status=1)
        assert "nope.gguf" in result.stderr
    assert "Give a prompt" in agentdesk("run", status=2).stderr
    assert Desk.user().store.sessions.newest() == []


def test_a_file_whose_name_begins_with_a_tilde_is_looked_for():
    result = agentdesk("run", "hi", "--system", "@~$prompt.txt", status=1)
    assert "Cannot read ~$prompt.txt" in result.stderr


def test_a_busy_session_is_left_as_it_is():
    session = Desk.user().new_session()
    with session.claim():
        result = agentdesk("run", "-s", session.id, "hi", "--allow", "shell", status=1)
    assert "another turn" in result.stderr
    assert (session.length(), session.store.sessions.rules(session.id)) == (0, [])


def test_json_holds_the_final_answer(server):
    server.reply("Looking.", Call("list_files"))
    server.reply("Nothing there.")
    result = as_json("run", "hi", "--tool", "list_files")
    assert result["session_id"] == Desk.user().last_session().id
    assert result["last_run_result"]["result_type"] == "message_response"
    assert result["last_run_result"]["messages"][0]["text"] == "Nothing there."


@pytest.mark.parametrize("steps", [[Fail(401, "Bad key")], ["half", Drop()], [Think("hm")]])
def test_a_failed_reply_exits_1_and_resume_tries_again(server, steps):
    server.reply(*steps)
    result = as_json("run", "hi", status=1)
    assert result["last_run_result"]["result_type"] == "error"
    server.reply("whole")
    assert agentdesk("resume", result["session_id"]).stdout == "whole\n"
    assert agentdesk("resume", result["session_id"]).stdout == "whole\n"
    assert len(server.requests) == 2


def test_a_cut_answer_comes_with_a_warning(server):
    server.reply("cut", finish="length")
    assert "cut off" in agentdesk("run", "hi").stderr


def test_text_that_turns_out_to_be_reasoning_stays_out_of_a_pipe(server, monkeypatch):
    monkeypatch.setattr(printer, "HOLD_SECONDS", 60)
    server.reply("hm</thi", "nk>4")
    assert agentdesk("run", "hi").stdout == "4\n"


def test_reasoning_that_has_reached_a_file_is_taken_back(server, workspace):
    server.reply("long thöught", pause := Pause(), "</think>4")
    out = workspace / "out.txt"
    out.write_text("earlier\n")
    with out.open("ab") as file:
        process = start("run", "hi", stdout=file)
    until(lambda: b"long" in out.read_bytes())
    pause.release()
    process.communicate()
    assert out.read_text() == "earlier\n4\n"


def test_ctrl_c_stops_the_server_and_keeps_the_partial_reply(server):
    server.reply("partial", Pause(), "never")
    process = start("run", "hi")
    assert process.stdout.read(7) == b"partial"
    process.send_signal(signal.SIGINT)
    assert b"Stopped" in process.communicate()[1]
    assert process.returncode == 1
    assert server.disconnected.wait(10)
    last = Desk.user().last_session().last()
    assert (last.text, last.incomplete) == ("partial", True)
    server.reply("more")
    assert agentdesk("run", "-c", "go on").stdout == "more\n"


def test_sigterm_stops_the_tool_and_still_prints_json(server, workspace):
    server.reply(Call("shell", command="echo $$ > pid; exec sleep 60"))
    process = start("run", "hi", "--tool", "shell", "--allow", "shell", "--json")
    pid = workspace / "pid"
    tool = psutil.Process(int(until(lambda: pid.exists() and pid.read_text())))
    process.terminate()
    assert json.loads(process.communicate()[0])["last_run_result"]["result_type"] == "error"
    assert not tool.is_running() or tool.status() == psutil.STATUS_ZOMBIE
    server.reply("more")
    assert agentdesk("run", "-c", "go on").stdout == "more\n"


@pytest.mark.model
def test_a_real_model_holds_a_conversation(home, helper, small_model):
    helper.unlink()
    (home / "config.toml").write_text('[local]\nllama_server = "embedded"\nidle_seconds = 30\n')
    try:
        asked = "What is the capital of France? Answer in one word."
        first = as_json("run", "-m", str(small_model), asked)
        second = as_json("run", "-c", "And the capital of Italy? Answer in one word.")
    finally:
        agentdesk("models", "unload")
    assert first["session_id"] == second["session_id"]
    one, two = (each["last_run_result"]["messages"][0] for each in (first, second))
    assert one["text"].strip() and two["text"].strip()
    assert two["usage"]["input_tokens"] > one["usage"]["input_tokens"]
    assert two["usage"]["cached_tokens"] > 0
