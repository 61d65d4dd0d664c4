import pytest

from agentdesk.domain.errors import StaleDecisionError
from agentdesk.engine.agent_choice import Choice
from tests.support.desks import until
from tests.support.scripted_server import Call


async def test_a_pending_approval_survives_a_kill_and_is_decided_once(chat, server):
    server.reply(Call("act", text="a"))
    server.reply("ok")
    await chat.add()
    with chat.killed_afterwards():
        (call,) = await until(chat.inbox.calls)
    chat.inbox.approve(call.id)
    with pytest.raises(StaleDecisionError):
        chat.inbox.deny(call.id)
    assert (await chat.run()).messages[0].text == "ok"
    assert chat.effects == ["a"]


async def test_a_kill_in_a_batch_repeats_nothing_until_the_user_says_so(chat, server):
    chat.configure(allow=["act"])
    server.reply(Call("act", text="a"), Call("act", text="b", until=1), Call("act", text="c"))
    server.reply("ok")
    await chat.add()
    with chat.killed_afterwards():
        await until(lambda: "b" in chat.effects)
    assert (await chat.run()).result_type == "tool_call"
    assert (chat.states(), chat.effects) == (["done", "interrupted", "approved"], ["a", "b"])
    (chat.workspace / "go").touch()
    chat.inbox.approve(chat.calls()[1].id)
    await chat.run()
    assert chat.effects == ["a", "b", "b", "c"]


async def test_a_job_outlives_a_kill_and_is_picked_up(chat, server):
    chat.configure(allow=["job"])
    server.reply(Call("job", text="a", until=1))
    server.reply("ok")
    await chat.add()
    with chat.killed_afterwards():
        await until(lambda: any(call.progress == 0.5 for call in chat.inbox.calls()))
    assert (await chat.run()).tool_calls[0].state == "running"
    (chat.workspace / "go").touch()
    await chat.run(wait_for=lambda call: True)
    assert (server.requests[-1].text, chat.effects) == ("did a", ["a"])


async def test_a_cancelled_job_stops_and_keeps_what_it_printed(chat, server):
    chat.configure(allow=["job"])
    server.reply(Call("job", text="a", until=1))
    (call,) = (await chat.say()).tool_calls
    await until(lambda: chat.effects)
    chat.inbox.cancel(call.id)
    assert await until(lambda: chat.desk.store.calls.result(call.id)) == "so far"


async def test_concurrent_runs_share_one_store(chat, server):
    chat.configure(allow=["act"])
    server.always(lambda r: Call("act", text=str(len(r.messages))) if len(r.messages) < 9 else "ok")
    sessions, processes = [], []
    for _ in range(3):
        chat.session = chat.desk.new_session(chat.workspace)
        Choice("tester").keep(chat.session)
        await chat.add()
        sessions.append(chat.session)
        processes.append(chat.start_process())
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert [session.last().text for session in sessions] == ["ok"] * 3
    assert sorted(chat.effects) == sorted("1357" * 3)
