"""A session's parameters, and the schema of its run, outlast the program that gave them."""

import copy
import gc

import pytest
from pydantic import SecretStr

import agentdesk as ad
from tests.support.command_line import write_plugin
from tests.support.scripted_server import Call
from tests.support.stored_sessions import holders

JOB = '''
import agentdesk as ad

@ad.tool(tool_type="async", approval="never")
def sign(context: ad.ToolContext) -> str:
    """Sign in."""
    return f"{context.parameters['user']} {context.parameters['token'].get_secret_value()[::-1]}"

@ad.hookimpl
def agentdesk_tools():
    return [sign]
'''


@ad.tool(parameters={"key": "$parameters.token"})
def look_up(name: str, context: ad.ToolContext) -> str:
    """Show a parameter."""
    return repr(context.parameters.get(name))


async def looked_up(spec, server, session, name):
    task = ad.Assignment(ad.Agent(spec).add_tools([look_up]), session)
    server.reply(Call("look_up", name=name))
    server.reply("Seen.")
    await task.add_message("Go.")
    await task.run_until_breakpoint()
    return session.messages()[-2].text


async def test_they_outlast_the_session_s_object():
    session = await ad.Session.from_spec({"parameters": {"user": 7, "pool": (pool := object())}})
    session.parameters["shop"] = "Ghent"
    session_id = session.id
    del session
    gc.collect()
    parameters = (await ad.Session.open(session_id)).parameters
    assert parameters == {"user": 7, "pool": pool, "shop": "Ghent"}
    assert type(copy.copy(parameters)) is dict


async def test_they_outlast_a_restart_and_new_ones_go_over_them(spec, server):
    given = {"agent": spec, "parameters": {"user": 7, "shop": "Ghent", "cart": []}}
    session = (await ad.Assignment.from_spec(given, ad.Desk.user())).session
    session.parameters["cart"].append("rope")
    await looked_up(spec, server, session, "user")
    again = {"agent": spec, "session": {"id": session.id}, "parameters": {"shop": "Lille"}}
    reopened = (await ad.Assignment.from_spec(again, ad.Desk.user())).session
    assert await looked_up(spec, server, reopened, "user") == "7"
    assert session.parameters == {"user": 7, "shop": "Lille", "cart": ["rope"]}


@pytest.mark.parametrize("secret", [SecretStr("qzxwalrus"), {"db": [SecretStr("qzxwalrus")]}])
async def test_a_secret_is_not_stored_and_a_call_that_lacks_it_fails(spec, server, home, secret):
    first = await ad.Session.from_spec({"parameters": {"token": secret, "n": 1}}, ad.Desk.user())
    session = await ad.Session.open(first.id, ad.Desk.user())
    for name in ("token", "key"):
        assert "'token' is missing" in await looked_up(spec, server, session, name)
    assert await looked_up(spec, server, session, "n") == "1"
    session.parameters["token"] = secret
    assert await looked_up(spec, server, session, "key") == repr(secret)
    assert holders(home, b"xwalrus") == []


async def test_a_job_is_given_the_secret_itself(spec, server, home):
    write_plugin(home, JOB)
    spec.tools = ["sign"]
    given = {"parameters": {"user": 7, "token": SecretStr("surlaw")}}
    task = await ad.Assignment.from_spec(
        {"agent": spec, "session": given, "query": "Go."}, ad.Desk.user()
    )
    server.reply(Call("sign"))
    server.reply("Signed.")
    await task.run_until_breakpoint(wait_for=lambda call: True)
    assert task.session.messages()[-2].text == "7 walrus"
    assert holders(home, b"surlaw") == []


async def test_another_process_goes_on_with_a_typed_run(chat, server):
    server.reply(Call("act", text="count"))
    (call,) = (await chat.say(output=list[int])).tool_calls
    chat.restart()
    chat.inbox.approve(call.id)
    server.reply('["one"]')
    server.reply("[1]")
    assert (await chat.run()).output == [1]
