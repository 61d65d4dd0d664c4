import importlib.metadata
import sys

import pytest

from agentdesk import Agent, Desk
from agentdesk.engine.agent_choice import choose
from tests.support.command_line import agentdesk, write_agent


@pytest.fixture
def shipped(package, server):
    text = f'# Ours.\ntype = "openai-compatible"\nbase_url = "{server.url}"\nprompt = "Rhyme."\n'
    return package("poems", poet=text) / "poet.toml"


def test_it_is_listed_shown_and_run_without_importing_its_plugin(shipped, server, workspace):
    assert "(plugin poems)" in agentdesk("agents", "list").stdout
    assert str(shipped) in agentdesk("agents", "show", "poet").stderr
    server.reply("Roses.")
    assert agentdesk("run", "-a", "poet", "Go").stdout == "Roses.\n"
    assert server.requests[0].messages[0]["content"].startswith("Rhyme.")
    assert "poems_plugin" not in sys.modules


async def test_a_program_can_use_it(shipped):
    assert (await Agent.from_id("poet")).spec.prompt == "Rhyme."


def test_a_change_becomes_the_users_own_file_which_wins(shipped):
    agents, before = Desk().agents, shipped.read_text()
    agents.set_rule("poet", "allow", "shell(ls)", present=True)
    assert (agents.get("poet").allow, agents.shipped("poet")) == (["shell(ls)"], None)
    assert agents.ids() == ["poet"]
    agents.delete("poet")
    assert agents.source("poet") == shipped.read_text() == before


def test_it_is_neither_replaced_nor_deleted_by_accident(shipped):
    assert "poems already has" in agentdesk("agents", "new", "poet", status=1).stderr
    assert "disable poems" in agentdesk("agents", "delete", "poet", status=1).stderr
    assert Desk().agents.free_id("poet") == "poet-2"


def test_it_goes_with_its_plugin(shipped):
    assert Desk(built_in_only=True).agents.ids() == []
    agentdesk("plugins", "disable", "poems")
    assert Desk().agents.ids() == []


def test_choosing_the_users_only_agent_looks_for_no_plugin(shipped, home, server, monkeypatch):
    write_agent(home, server)
    desk = Desk()
    monkeypatch.delattr(importlib.metadata, "entry_points")
    assert choose(desk).agent(desk).spec.id == "helper"
