import asyncio
import json

import pytest

from agentdesk import NotFoundError, SessionMessage, TextDelta
from agentdesk.engine.providers import recording
from agentdesk.service.sessions import Sessions
from tests.support.desks import stop, until
from tests.support.scripted_server import Call, Drop, Fail, Pause, Think, sse

KEY = "sk-very-secret-key"
PLUGIN = """
from agentdesk import EndEvent, Provider, ProviderType, TextDelta, hookimpl
from agentdesk import record_reply, record_request

class Echo(Provider):
    async def stream(self, prompt):
        if self.context.agent.model == "recorded":
            record_request([("user", prompt.message.text)], f"key={self.context.api_key}")
            record_reply("<b>ok</b>")
        yield TextDelta("ok")
        yield EndEvent()

@hookimpl
def agentdesk_providers():
    return [ProviderType("echo", "", Echo)]
"""


def turns(chat, depth=-1):
    return chat.session.wire.turns_of(chat.session.messages()[depth])


def stored(chat):
    return chat.desk.store.database.value("SELECT count(*) FROM wire_turns")


async def test_the_record_is_what_was_sent_at_the_time(chat, server):
    chat.configure(prompt="Be brief.", allow=["act"])
    server.reply(Call("act", text="é"))
    server.reply(Think("h"), Think("m"), "<think>x</think>A", "B")
    await chat.say()
    chat.configure(prompt="Something else.")
    chat.restart()
    request, *sent, reasoning, reply = turns(chat)
    assert [turn.role for turn in sent] == ["system", "user", "assistant", "tool"]
    assert f"[{', '.join(turn.text for turn in sent)}]".encode() in server.requests[1].raw
    line, rest = request.text.split("\n")
    assert line == f"POST {server.url}/v1/chat/completions"
    assert json.loads(rest) | {"messages": server.requests[1].messages} == server.requests[1].body
    assert [reasoning, reply] == [("reasoning", "hm"), ("assistant", "<think>x</think>AB")]
    assert turns(chat, 2) == turns(chat)
    assert turns(chat, 0)[-1].role == "tool_calls"


async def test_a_turn_adds_only_its_own_turns_whatever_came_before(chat, server, monkeypatch):
    chat.configure(prompt="One.")
    server.always("ok")
    for number in range(300):
        await chat.session.add_message(
            SessionMessage(role=("user", "assistant")[number % 2], text="x")
        )
    await chat.say()
    before = stored(chat)
    chat.restart()
    chat.configure(prompt="Two.")
    await chat.say()
    assert stored(chat) == before + 3
    digested, digest = [], recording.digest
    monkeypatch.setattr(recording, "digest", lambda *args: digested.append(args) or digest(*args))
    await chat.say()
    assert len(digested) == 3
    assert len(turns(chat)) == len(server.requests[-1].messages) + 2


async def test_a_stopped_and_a_refused_request_are_recorded(chat, server):
    server.reply("half", Pause())
    chat.session.subscribe((events := []).append)
    task = asyncio.create_task(chat.say())
    await until(lambda: TextDelta("half") in events)
    await stop(task)
    assert turns(chat)[-1] == ("assistant", "half")
    server.reply(Fail(400))
    await chat.say("Again.")
    assert "Again." in turns(chat)[-1].text


async def test_the_key_is_hidden_even_when_it_comes_back_in_pieces(chat, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    chat.configure(api_key_env="MY_KEY", sampling={"token": KEY}, base_url=f"{server.url}?k=other")
    heard = []
    chat.session.wire.listener = lambda turn, begins: heard.append(turn.text)
    server.reply("a ", KEY[:5], KEY[5:], " sk-")
    await chat.say()
    for text in ("".join(heard), "".join(turn.text for turn in turns(chat))):
        assert text.endswith("a [key] sk-")
        assert KEY not in text
        assert "other" not in text


async def test_a_plugins_provider_may_record_or_not(chat, monkeypatch):
    (chat.desk.folders.plugins / "echo.py").write_text(PLUGIN)
    monkeypatch.setenv("MY_KEY", KEY)
    chat.restart()
    chat.configure(type="echo", model="recorded", api_key_env="MY_KEY", tools=[])
    await chat.say("Hi")
    assert turns(chat) == [("request", "key=[key]"), ("user", "Hi"), ("assistant", "<b>ok</b>")]
    chat.configure(type="echo", tools=[])
    await chat.say("Ho")
    assert "records nothing" in turns(chat)[0].text
    assert turns(chat)[-2:] == [("user", "Ho"), ("assistant", "ok")]


async def test_what_was_never_sent_has_no_record(chat):
    with pytest.raises(NotFoundError, match="not been sent"):
        chat.session.wire.turns_of(await chat.add())


async def test_the_record_goes_with_the_session(chat, server):
    chat.configure(prompt="ONLY-ON-THE-WIRE")
    server.reply("ok")
    await chat.say()

    def files():
        return b"".join(
            p.read_bytes() for p in chat.desk.database.parent.glob("*.*") if "toml" not in p.name
        )

    assert b"ONLY-ON-THE-WIRE" in files()
    sessions = Sessions(chat.desk)
    sessions.delete(chat.session.id)
    sessions.purge(chat.session.id)
    assert b"ONLY-ON-THE-WIRE" not in files()


async def test_a_responses_exchange_is_recorded(chat, server):
    chat.configure(type="openai", prompt="Be brief.")
    delta = {"type": "response.output_text.delta", "delta": "ok"}
    end = {"type": "response.completed", "response": {"status": "completed"}}
    server.reply(sse(delta), sse(end), Drop())
    await chat.say()
    _, system, user, reply = turns(chat)
    assert (system, reply) == (("system", "Be brief."), ("assistant", "ok"))
    assert [json.loads(user.text)] == server.requests[0].body["input"]
