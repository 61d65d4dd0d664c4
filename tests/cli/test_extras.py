from agentdesk import EXTRAS, Desk
from tests.support.command_line import PROGRAM, OnTerminal, agentdesk, as_json, write_agent
from tests.support.extras import left_in
from tests.support.scripted_server import Call


def state():
    [extra] = as_json("extras", "list")
    return extra["state"]


def test_an_extra_is_installed_unasked_without_a_terminal_and_removed(tiny_extra, home):
    assert "not installed; about 55 MB" in agentdesk("extras", "list").stdout
    installed = agentdesk("extras", "install", "data")
    assert ("55 MB" in installed.stderr, installed.stdout) == (True, "")
    assert (state(), left_in(home)) == ("installed", ["data"])
    assert "already" in agentdesk("extras", "install", "data").stderr
    agentdesk("extras", "remove", "data")
    assert (state(), left_in(home)) == ("not installed", [])
    assert "not installed" in agentdesk("extras", "remove", "data", status=1).stderr
    assert "Choose from: data" in agentdesk("extras", "install", "../x", status=1).stderr


def test_a_terminal_is_shown_the_size_and_asked(home):
    with OnTerminal("extras", "install", "data", environment={"PIP_NO_INDEX": "1"}) as terminal:
        terminal.expect("MB to download")
        terminal.expect("Install it?", then="n\r")
        assert terminal.finish() == 1
    assert not (home / "extras").exists()


def test_a_failed_install_says_why_and_leaves_nothing(tiny_extra, home):
    tiny_extra.write_text("no wheel")
    (home / "extras/.partial-of-a-killed-install").mkdir(parents=True)
    failure = agentdesk("extras", "install", "data", status=1).stderr
    assert "nothing was installed" in failure
    assert "is invalid" in failure
    assert left_in(home) == []


def test_one_for_another_python_is_not_used_and_is_replaced(tiny_extra, home):
    (home / "extras/data/cpython-30").mkdir(parents=True)
    assert state() == "for another Python"
    agentdesk("extras", "install", "data")
    assert list((home / "extras/data").iterdir()) == [EXTRAS["data"].folder(Desk().folders)]


def test_the_user_is_told_the_command_once_and_the_model_cannot_use_it(
    tiny_extra, home, server, workspace
):
    write_agent(home, server, tools=["python"], allow=["python"])
    server.reply(Call("python", code="import tinyframes"))
    server.reply(Call("python", code="from tinyframes import total"))
    server.reply(Call("python", code=f"!{PROGRAM} extras install data"))
    server.reply("Done.")
    assert agentdesk("run", "Go.").stderr.count("with: agentdesk extras install data") == 1
    assert "Do not install it" in server.requests[1].text
    assert "extras install" not in server.requests[1].text
    assert "Only the user can install" in server.requests[3].text
