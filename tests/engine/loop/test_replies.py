import asyncio
from pathlib import Path

import pytest

from agentdesk import SessionMessage, TextDelta
from agentdesk.domain.errors import SessionBusyError
from agentdesk.engine.providers import connection
from tests.support.desks import stop, until
from tests.support.scripted_server import Call, Drop, Fail, Pause, Think


def roles(request):
    return [message["role"] for message in request.messages]


async def test_a_retry_waits_as_long_as_the_server_asks(chat, server):
    events = []
    chat.session.subscribe(events.append)
    server.reply(Fail(429, "slow down", headers={"Retry-After": "0"}))
    server.reply("Hello")
    assert (await chat.say("Hi")).messages[0].text == "Hello"
    assert any("again in 0 s" in getattr(event, "text", "") for event in events)
    assert chat.texts() == ["Hi", "Hello"]


@pytest.mark.parametrize(
    ("failure", "tries"),
    [(Fail(503), 4), (Fail(401), 1), (Fail(429, headers={"Retry-After": "3600"}), 1)],
)
async def test_retries_are_bounded(chat, server, monkeypatch, failure, tries):
    monkeypatch.setattr(connection, "RETRY_DELAYS", (0, 0, 0))
    server.always(failure)
    assert (await chat.say()).result_type == "error"
    assert len(server.requests) == tries


@pytest.mark.parametrize("abrupt", [False, True])
async def test_a_dropped_stream_keeps_its_text_and_runs_no_call(chat, server, abrupt):
    chat.configure(allow=["act"])
    server.reply("half", Call("act", text="a"), Drop(abrupt))
    assert (await chat.say()).result_type == "error"
    cut = chat.session.last()
    assert (cut.text, cut.incomplete, chat.calls(), len(server.requests)) == ("half", True, [], 1)
    server.reply("whole")
    await chat.run()
    assert chat.texts() == ["Go.", "whole"]
    assert chat.session.siblings(chat.session.last()) == (2, 2)


@pytest.mark.parametrize(
    "piece",
    [
        "x" * 500_000,
        Think("x" * 500_000),
        {"tool_calls": [{"index": 0, "function": {"name": "act", "arguments": "x" * 500_000}}]},
    ],
    ids=["text", "reasoning", "argument"],
)
async def test_an_endless_reply_is_stopped_and_kept(chat, server, piece):
    server.reply("So: ", *[piece] * 9, Pause())
    async with asyncio.timeout(30):
        result = await chat.say()
    assert "over 4,000,000 characters" in result.error
    cut = chat.session.last()
    assert (cut.text[:3], cut.incomplete, chat.calls()) == ("So:", True, [])


@pytest.mark.parametrize("field", ["text", "reasoning"])
def test_saving_a_long_reply_writes_little_more_than_what_is_new(chat, field):
    store, session_id = chat.desk.store, chat.session.id
    store.database.value("PRAGMA wal_autocheckpoint = 0")
    empty = SessionMessage(role="assistant", incomplete=True)
    reply = store.messages.append(session_id, empty, streaming=True)
    for count in range(1, 101):
        setattr(reply, field, "wörd and " * 500 * count + "last")
        store.messages.save(session_id, reply, final=False)
    assert store.messages.get(reply.id) == reply
    assert Path(f"{chat.desk.database}-wal").stat().st_size < 10 * len(getattr(reply, field))
    if field == "text":
        assert store.index.search("last", 5)[0].snippet.endswith("and last")


async def test_stopping_a_reply_keeps_it_and_closes_the_stream(chat, server):
    server.reply("half", Pause(), Call("act", text="a"))
    chat.session.subscribe((events := []).append)
    turn = asyncio.create_task(chat.say())
    await until(lambda: TextDelta("half") in events)
    await stop(turn)
    await until(server.disconnected.is_set)
    assert (chat.texts(), chat.session.last().incomplete) == (["Go.", "half"], True)


async def test_a_killed_process_leaves_its_partial_reply_and_no_claim(chat, server):
    server.reply("half", Pause())
    await chat.add()
    with chat.killed_afterwards():
        await until(lambda: chat.texts() == ["Go.", "half"])
        with pytest.raises(SessionBusyError):
            await chat.add("Me too.")
    assert chat.session.last().incomplete
    server.reply("fine")
    await chat.say("Again.")
    assert chat.texts() == ["Go.", "half", "Again.", "fine"]


@pytest.mark.parametrize("finish", ["length", "stop"])
async def test_a_reply_that_only_thinks_is_an_error(chat, server, finish):
    server.reply(Think("hm"), finish=finish)
    result = await chat.say()
    assert result.result_type == "error"
    assert "no answer" in result.error
    assert chat.session.last().reasoning == "hm"


async def test_reasoning_is_sent_back_with_its_calls_after_a_restart(chat, server):
    server.reply(Think("plan"), Call("act", text="a"))
    chat.inbox.approve((await chat.say()).tool_calls[0].id)
    chat.restart()
    server.reply("ok")
    await chat.run()
    assert server.requests[-1].messages[1]["reasoning_content"] == "plan"


async def test_roles_alternate_in_the_request_while_the_store_keeps_what_happened(chat, server):
    chat.configure(tools=["act"])
    await chat.add("one")
    server.reply(Call("act", text="a"))
    await chat.say("two")
    server.reply("ok")
    await chat.say("never mind")
    assert roles(server.requests[-1]) == ["user", "assistant", "tool", "assistant", "user"]
    assert server.requests[-1].messages[0]["content"] == "one\n\ntwo"
    stored = [message.role for message in chat.session.messages()]
    assert stored == ["user", "user", "assistant", "tool", "user", "assistant"]
    assert (chat.states(), chat.effects) == (["cancelled"], [])


async def test_there_is_one_leading_system_message(chat, server):
    chat.configure(prompt="Be brief.")
    server.always("ok")
    for text in ("Early.", "Late."):
        await chat.session.add_message(SessionMessage(role="system", text=text))
        await chat.say()
    request = server.requests[-1]
    assert roles(request) == ["system", "user", "assistant", "user"]
    assert request.messages[0]["content"] == "Be brief.\n\nEarly."
    assert "Late." in request.text


async def test_each_request_extends_the_one_before_even_across_a_restart(chat, server):
    chat.configure(prompt="Be brief.", allow=["act"])
    server.reply(Call("act", text="a"))
    server.always("ok")
    await chat.say()
    chat.restart()
    await chat.say("More.")
    assert len(server.requests) == 3
    for before, after in zip(server.requests, server.requests[1:], strict=False):
        assert after.messages[: len(before.messages)] == before.messages
        assert after.body["tools"] == before.body["tools"]


async def test_a_title_is_made_without_any_request(chat, server):
    await chat.add("Plan my\ntrip")
    assert (chat.session.info.title, server.log) == ("Plan my trip", [])
    server.reply("ok")
    await chat.run()
    assert (chat.session.info.title, len(server.requests)) == ("Plan my trip", 1)
