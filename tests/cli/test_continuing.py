"""`-c` and `resume`: which session goes on, where, and in what form."""

import json
import time

import pytest

from agentdesk import Desk
from agentdesk.service.sessions import Sessions
from tests.support.command_line import agentdesk, as_json
from tests.support.scripted_server import Call
from tests.support.stored_sessions import imported

FORM = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


@pytest.fixture(autouse=True)
def answers(chat, server):
    server.always("Fine.")


def begun(*options):
    return as_json("run", *options, "Hello.")["session_id"]


def test_this_folder_s_session_goes_before_a_later_one_elsewhere(workspace, monkeypatch):
    here = begun()
    (other := workspace / "other").mkdir()
    monkeypatch.chdir(other)
    there = begun()
    monkeypatch.chdir(workspace)
    assert (agentdesk("run", "-c", "More.").stderr, begun("-c")) == ("", here)
    monkeypatch.chdir(other)
    assert begun("-c") == there


def test_a_session_of_another_folder_is_named_with_it(chat, workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session_id = chat.session.id
    for command in (["run", "-c", "Hi."], ["run", "-s", session_id, "Hi."], ["resume", session_id]):
        assert f"works in {workspace}," in agentdesk(*command).stderr


def test_the_latest_is_the_last_used_whatever_the_clock_says(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: 4e9)
        early = begun()
    late = begun()
    assert begun("-c") == late == as_json("sessions", "list")[0]["session_id"]
    begun("-s", early)
    assert begun("-c") == early
    fork = Sessions(Desk.user()).fork(late)
    assert begun("-c") == fork


def test_an_import_from_the_past_is_not_the_latest(chat, workspace):
    export = json.loads(agentdesk("sessions", "export", begun()).stdout)
    latest = begun()
    imported(chat.desk, workspace / "old.json", export | {"session_id": "old", "updated_at": 1e9})
    assert begun("-c") == latest


def test_a_typed_run_stays_typed_until_the_next_prompt(chat, server, workspace):
    (workspace / "form.json").write_text(json.dumps(FORM))
    server.reply(Call("act", text="count"))
    result = as_json("run", "-c", "--schema", "form.json", "How many?", status=3)
    agentdesk("inbox", "approve", result["last_run_result"]["tool_calls"][0]["id"])
    server.reply("Three.")
    server.reply('```json\n{"n": 3}\n```')
    assert json.loads(agentdesk("resume", chat.session.id).stdout) == {"n": 3}
    assert agentdesk("run", "-c", "Thanks.").stdout == "Fine.\n"
