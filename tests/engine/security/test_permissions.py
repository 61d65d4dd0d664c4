import pytest

from agentdesk import CallReview
from agentdesk.engine.security.api_keys import tool_environment
from agentdesk.engine.security.permissions import Permissions
from tests.support.scripted_server import Call


async def outcome(chat, call):
    chat.server.reply(call)
    chat.server.always("ok")
    await chat.say()
    return chat.states()[-1]


@pytest.mark.parametrize(
    ("allow", "deny", "state"),
    [
        ([], [], "awaiting_approval"),
        (["act"], [], "done"),
        (["act(a*)"], [], "done"),
        (["act(b*)", "act(a?)", "job"], [], "awaiting_approval"),
        (["act"], ["act(*b)"], "denied"),
        (["act(ab)"], ["act"], "denied"),
    ],
)
async def test_rules_decide_and_deny_wins(chat, allow, deny, state):
    chat.configure(allow=allow, deny=deny)
    assert await outcome(chat, Call("act", text="ab")) == state
    assert chat.effects == (["ab"] if state == "done" else [])


@pytest.mark.parametrize(
    ("path", "free"),
    [
        ("notes", True),
        (".env.example", True),
        (".env", False),
        ("server.pem", False),
        ("../outside", False),
        ("link", False),
    ],
)
async def test_only_ordinary_files_in_the_workspace_are_read_unasked(chat, workspace, path, free):
    (workspace / "link").symlink_to("../outside")
    (workspace / path).write_text("x")
    state = await outcome(chat, Call("read_file", path=path))
    assert state == ("done" if free else "awaiting_approval")


async def test_no_read_is_free_in_the_home_folder(chat, workspace, monkeypatch):
    monkeypatch.setenv("HOME", str(workspace))
    (workspace / "notes").write_text("x")
    assert await outcome(chat, Call("read_file", path="notes")) == "awaiting_approval"


async def test_no_rule_lets_an_agent_write_to_its_own_file(chat):
    chat.configure(allow=["write_file"])
    call = Call("write_file", path=str(chat.desk.agents.path("tester")), content="")
    assert await outcome(chat, call) == "awaiting_approval"


async def test_a_relative_pattern_allows_nothing_outside_the_workspace(chat):
    chat.configure(allow=["write_file(*.md)"])
    assert await outcome(chat, Call("write_file", path="a.md", content="")) == "done"
    assert await outcome(chat, Call("write_file", path="../a.md", content="")) != "done"


@pytest.mark.parametrize(
    ("scope", "elsewhere"), [("session", "awaiting_approval"), ("agent", "done")]
)
async def test_a_lasting_rule_holds_in_its_scope(chat, scope, elsewhere):
    await outcome(chat, Call("act", text="a"))
    chat.inbox.approve_with_rules(chat.calls()[0], ["act"], scope)
    assert await outcome(chat, Call("act", text="b")) == "done"
    chat.session = chat.desk.new_session(chat.workspace)
    assert await outcome(chat, Call("act", text="c")) == elsewhere


async def test_a_deny_rule_added_after_approval_still_stops_the_call(chat):
    await outcome(chat, Call("act", text="a"))
    chat.inbox.approve(chat.calls()[0].id)
    chat.configure(deny=["act"])
    await chat.run()
    assert (chat.states(), chat.effects) == (["denied"], [])


def test_a_pattern_must_cover_all_that_a_call_does(chat, workspace):
    permissions = Permissions(["shell(ls*)"], [], workspace, chat.desk.protected_paths())
    reviews = [
        {"subjects": ["ls"]},
        {"subjects": ["ls", "rm"]},
        {"subjects": ["ls"], "opaque": True},
    ]
    verdicts = [permissions.judge("shell", "ask", CallReview(**each)).outcome for each in reviews]
    assert verdicts == ["allow", "ask", "ask"]


def test_searches_pass_by_secrets_and_denied_files(chat, workspace):
    permissions = Permissions([], ["read_file(private/*)"], workspace, chat.desk.protected_paths())
    names = ["notes", ".env", ".ssh/config", "private/a", "../outside"]
    readable = [n for n in names if permissions.may_read("search_files", workspace / n, ())]
    assert readable == ["notes"]


def test_tools_do_not_inherit_keys(chat, monkeypatch):
    chat.configure(api_key_env="MY_TOKEN")
    for name in ("MY_TOKEN", "SOME_API_KEY", "HARMLESS"):
        monkeypatch.setenv(name, "x")
    inherited = tool_environment(chat.desk.agents.get("tester"), chat.desk.agents)
    assert inherited.keys() & {"MY_TOKEN", "SOME_API_KEY", "HARMLESS"} == {"HARMLESS"}
