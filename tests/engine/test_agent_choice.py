import pytest

from agentdesk import AgentSpec, Desk
from agentdesk.domain.specs import Overrides
from agentdesk.engine.agent_choice import Choice, NoAgentError, choose
from tests.support.models import pretend_pulled
from tests.support.scripted_server import ScriptedServer


def test_the_agent_is_chosen_in_order_of_precedence(home, workspace):
    desk = Desk.user()
    with pytest.raises(NoAgentError, match="no agent yet"):
        choose(desk)
    desk.agents.save(AgentSpec(id="only"))
    assert choose(desk).agent_id == "only"
    for name in ("last", "default", "named"):
        desk.agents.save(AgentSpec(id=name))
    with pytest.raises(NoAgentError, match="-a"):
        choose(desk)
    session = desk.new_session()
    Choice("last").keep(session)
    assert choose(desk).agent_id == "last"
    (home / "config.toml").write_text('default_agent = "default"')
    desk, model = Desk.user(), Overrides(model="m")
    assert choose(desk).agent_id == "default"
    assert choose(desk, session, None, model) == Choice("last", model)
    assert choose(desk, None, None, model) == Choice(None, model)
    assert choose(desk, session, "named", model) == Choice("named", model)


def test_a_type_alone_goes_over_the_default_agent_if_there_is_one():
    desk, overrides = Desk.user(), Overrides(type="llama3")
    assert choose(desk, overrides=overrides).agent_id is None
    desk.agents.save(AgentSpec(id="only"))
    assert choose(desk, overrides=overrides) == Choice("only", overrides)


def test_overrides_stay_with_the_session_until_another_agent_brings_its_model(chat):
    chat.desk.agents.save(AgentSpec(id="other", model="own"))
    choose(chat.desk, chat.session, None, Overrides(model="m", tools=["shell"])).keep(chat.session)
    chat.restart()
    assert choose(chat.desk, chat.session).agent(chat.desk).spec.model == "m"
    other = choose(chat.desk, chat.session, "other").agent(chat.desk).spec
    assert (other.model, other.tools) == ("own", ["shell"])


async def test_a_key_goes_only_to_the_origin_that_it_was_set_for(chat, server, home, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sesame-1234")
    chat.configure(api_key_env="MY_KEY")
    other = ScriptedServer()
    try:
        for target in (other, server):
            target.reply("ok")
            Choice("tester", Overrides(base_url=f"{target.url}/v1")).keep(chat.session)
            await chat.say()
    finally:
        other.close()
    assert {request.headers["Authorization"] for request in other.log} == {None}
    assert server.requests[0].headers["Authorization"] == "Bearer sesame-1234"
    files = [path for path in home.rglob("*") if path.is_file()]
    assert not any(b"sesame-1234" in path.read_bytes() for path in files)


@pytest.mark.parametrize(("command", "error"), [("echo sesame", None), ("exit 3", "status 3")])
async def test_a_key_can_come_from_a_command(chat, server, command, error):
    server.api_key = "sesame"
    server.reply("ok")
    chat.configure(api_key_command=command)
    result = await chat.say()
    assert error in result.error if error else result.messages[0].text == "ok"


@pytest.mark.parametrize("kind", ["llama3", "openai-compatible"])
def test_a_model_on_this_machine_takes_the_place_of_the_agents_server(chat, workspace, kind):
    desk, session = chat.desk, chat.session
    chat.configure(type=kind, api_key_env="MY_KEY", context_size=200_000)
    (workspace / "mine.gguf").touch()

    def spec_with(**changes):
        choose(desk, session, None, Overrides(**changes)).keep(session)
        return choose(desk, session).agent(desk).spec

    for name in (pretend_pulled(desk.folders, "me/tiny").upper(), "mine.gguf"):
        spec = spec_with(model=name)
        assert (spec.base_url, spec.api_key_env, spec.context_size) == (None, None, None)
        assert spec.type == ("llama3" if kind == "llama3" else "llamacpp")
        assert spec_with(reasoning=False).base_url is None
    spec = spec_with(model="the-servers")
    assert (spec.base_url, spec.type, spec.api_key_env) == (chat.server.url, kind, "MY_KEY")
    assert spec_with(model="me/tiny", base_url=chat.server.url).base_url == chat.server.url
