"""Whatever a session holds, its request is one that a strict server takes, from that server."""

import socket

from agentdesk import SessionMessage, ToolCall
from agentdesk.service.autonomous import AutonomousRun
from tests.support.desks import FunctionTool
from tests.support.scripted_server import Call, ScriptedServer


def turns(request):
    return [(message["role"], message["content"]) for message in request.messages]


async def test_replies_in_a_row_are_sent_as_one(chat, server):
    server.reply("ok")
    await chat.add("Hi")
    for text in ("one", "two"):
        await chat.session.add_message(SessionMessage(role="assistant", text=text))
    await chat.say("More")
    assert turns(server.requests[0])[1] == ("assistant", "one\n\ntwo")
    assert chat.texts() == ["Hi", "one", "two", "More", "ok"]


async def test_a_stored_call_that_has_no_result_is_sent_with_one(chat, server):
    server.reply("ok")
    await chat.add("Hi")
    call = ToolCall(tool_name="act", state="cancelled")
    chat.session.append(SessionMessage(role="assistant", requested_actions=[call]))
    chat.session.append(SessionMessage(text="Well?"))
    assert (await chat.run()).error is None
    assert turns(server.requests[0])[2] == ("tool", "No result was recorded.")


async def test_a_late_result_travels_as_the_users(chat, server):
    server.reply(Call("ask_user", question="Colour?"))
    server.always("ok")
    [call] = (await chat.say()).tool_calls
    await chat.say("Meanwhile.")
    await chat.inbox.answer(call.id, "teal")
    await chat.run()
    role, text = turns(server.requests[-1])[-1]
    assert (role, text.endswith("teal")) == ("user", True)


async def test_one_huge_result_fits_a_small_window_without_a_cut(chat, server):
    def flood():
        return "word " * 100_000

    server.act_as_llamacpp(2048).reply(Call("flood"))
    server.reply("ok")
    chat.configure(type="llamacpp", tools=[])
    chat.tools = [FunctionTool(flood)]
    assert (await chat.say()).error is None
    assert 1000 < len(server.requests[1].text) < 2200
    assert [each.kind for each in chat.session.messages()] == ["message"] * 4


async def test_a_loop_whose_results_change_is_not_taken_for_a_cycle(chat, server):
    def poll():
        return f"{len(server.requests)} done"

    chat.tools = [FunctionTool(poll)]
    for step in [*[Call("poll")] * 5, "ok"]:
        server.reply(step)
    assert (await chat.say()).result_type == "message_response"


async def test_titles_summaries_and_written_turns_reach_only_the_sessions_server(
    chat, home, server, monkeypatch
):
    reached, connect, other = set(), socket.socket.connect, ScriptedServer()
    monkeypatch.setattr(
        socket.socket, "connect", lambda own, address: reached.add(address) or connect(own, address)
    )
    try:
        chat.configure(id="usual", base_url=other.url)
        config = home / "config.toml"
        config.write_text(f'default_agent = "usual"\n{config.read_text()}')
        chat.restart()
        server.always("ok " * 50)
        result = [await chat.say(f"Topic {number}") for number in range(3)][-1]
        with chat.session.claim():
            assert await AutonomousRun(1).follow(chat.assignment(), result)
        await chat.assignment().compact()
    finally:
        other.close()
    assert chat.session.last().kind == "summary"
    assert len(server.requests) == 5
    assert [f"http://{host}:{port}" for host, port in reached] == [server.url]
