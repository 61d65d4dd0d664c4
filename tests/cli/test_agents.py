import re

import pytest

from agentdesk.engine.desk import Desk
from agentdesk.service.agents import example_names, from_example
from tests.support.command_line import agentdesk, write_agent


def test_an_agent_is_made_used_shown_and_deleted(server):
    where = "--type", "openai-compatible", "--url", server.url
    made = agentdesk("agents", "new", "bot", *where, "--system", 'Say "hi".', "--tool", "shell")
    assert made.stdout.strip().endswith("bot.toml")
    source = agentdesk("agents", "show", "bot").stdout
    assert "already exists" in agentdesk("agents", "new", "bot", status=1).stderr
    assert agentdesk("agents", "show", "bot").stdout == source

    server.reply("hi")
    agentdesk("run", "hello")
    assert server.requests[0].tools == ["shell"]
    assert server.requests[0].messages[0]["content"].startswith('Say "hi".')

    agentdesk("agents", "delete", "bot")
    assert "no agent 'bot'" in agentdesk("agents", "show", "bot", status=1).stderr


def test_every_setting_that_a_new_file_offers_is_valid():
    agentdesk("agents", "new", "bot")
    files = Desk.user().agents
    spec = files.parse("bot", re.sub(r"(?m)^# (\w+ = )", r"\1", files.source("bot")))
    assert spec.sandbox and spec.sampling == {"temperature": 0.7}


@pytest.mark.parametrize(
    "args", [["../up"], ["a", "--tool", "no"], ["a", "--example", "no"], ["a", "-m", "no.gguf"]]
)
def test_a_mistake_writes_no_file(home, args):
    agentdesk("agents", "new", *args, status=1)
    assert [path.name for path in home.rglob("*.toml")] == ["config.toml"]


@pytest.mark.parametrize("name", example_names())
def test_an_example_takes_the_current_model_but_not_its_rights(home, server, name):
    write_agent(home, server, model="m", api_key_env="MY_KEY", allow=["shell"])
    expected = from_example(name, "mine")
    agentdesk("agents", "new", "mine", "--example", name)
    spec = Desk.user().agents.get("mine")
    assert spec.model_dump() == expected.model_dump()
    assert (spec.base_url, spec.model, spec.api_key_env) == (server.url, "m", "MY_KEY")
    assert spec.tools and spec.prompt and not spec.allow


def test_an_agent_of_a_given_type_takes_nothing_from_the_current_one(home, server):
    write_agent(home, server, model="m", api_key_env="MY_KEY")
    agentdesk("agents", "new", "cloud", "--type", "openai")
    spec = Desk.user().agents.get("cloud")
    assert spec.model_dump(exclude_defaults=True) == {"id": "cloud", "type": "openai"}


def test_the_coder_reads_the_workspace_instructions(home, server, workspace):
    write_agent(home, server)
    (workspace / "AGENTS.md").write_text("Indent with tabs.")
    agentdesk("agents", "new", "coder", "--example", "coder")
    server.reply("ok")
    assert agentdesk("run", "-a", "coder", "hi").stderr == "AGENTS.md: instructions loaded\n"
    assert "Indent with tabs." in server.requests[0].messages[0]["content"]


def test_the_list_goes_on_past_a_broken_file(home, server):
    write_agent(home, server, "bad", modle="x")
    write_agent(home, server, "good")
    result = agentdesk("agents", "list")
    assert "unknown key `modle`" in result.stderr
    assert result.stdout.split() == ["bad", "broken", "good", "openai-compatible", server.url]


def test_a_sampling_key_outside_its_table_is_shown_the_way(home, server):
    write_agent(home, server, "bad", temprature=1)
    assert "Put `temperature` under [sampling]." in agentdesk("agents", "list").stderr
