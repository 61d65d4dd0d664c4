"""A call that is run again, long after it was made."""

import asyncio

import pytest

from agentdesk import AgentSpec
from agentdesk.domain.calls import CallState
from agentdesk.engine.agent_choice import Choice
from tests.support.desks import until
from tests.support.scripted_server import Call


@pytest.fixture
async def old_call(chat, server):
    """Interrupted under `tester`. The session has since gone on under an agent with no tools."""
    server.reply(Call("act", text="again"))
    server.always("Fine.")
    (call,) = (await chat.say()).tool_calls
    chat.desk.store.calls.move(call.id, {call.state}, CallState.INTERRUPTED)
    fields = chat.desk.agents.get("tester").model_dump() | {"id": "other", "tools": []}
    chat.desk.agents.save(AgentSpec(**fields))
    Choice("other").keep(chat.session)
    await chat.say("Never mind.")
    chat.inbox.approve(call.id)
    return call


async def test_it_runs_with_the_tools_of_the_agent_that_made_it(chat, old_call):
    await chat.run()
    assert (chat.states(), chat.effects) == (["done"], ["again"])
    assert chat.session.last().agent_id == "other"


async def test_it_is_held_to_the_rules_of_that_agent(chat, old_call):
    chat.configure(deny=["act"])
    await chat.run()
    assert (chat.states(), chat.effects) == (["denied"], [])


async def test_it_does_not_run_once_that_agent_is_gone(chat, old_call):
    (chat.desk.folders.agents / "tester.toml").unlink()
    await chat.run()
    assert (chat.states(), chat.effects) == (["failed"], [])
    assert "no longer exists" in chat.calls()[0].error


async def test_a_run_stops_waiting_when_its_caller_does(chat, server):
    server.reply(Call("act", text="a"))
    asked = []
    run = asyncio.create_task(chat.say(wait_for=lambda call: asked.append(call) or len(asked) < 3))
    await until(run.done)
    assert run.result().result_type == "tool_call"
