from functools import partial

import pytest

from agentdesk import DefinitionError, SessionFile, SessionMessage
from agentdesk.service import branches
from agentdesk.service.runner import BusyEvent, SessionRunner
from tests.support.desks import FunctionTool, until
from tests.support.scripted_server import Call, Think


@pytest.fixture
def do(chat):
    """Calls the runner's or `branches`' function of that name, and waits for its turn."""
    events = []
    runner = SessionRunner(chat.desk, lambda session_id, event: events.append(event))

    async def do(name, *arguments):
        action = getattr(runner, name, None) or partial(getattr(branches, name), runner)
        await action(chat.session, *arguments)
        await until(lambda: not runner.is_running(chat.session.id))
        return [each.error for each in events if isinstance(each, BusyEvent) and each.error]

    return do


@pytest.mark.parametrize(
    "rest", [[" three"], ["One, ", "two,", " three"], ["One, two, three"], ["\nOne, two, three"]]
)
async def test_a_cut_reply_is_continued_on_a_new_branch(chat, server, do, rest):
    server.reply("One, two,", finish="length")
    server.reply(*rest)
    await chat.say()
    await do("continue_reply")
    assert chat.texts() == ["Go.", "One, two, three"]
    assert not chat.session.last().incomplete
    assert chat.session.siblings(chat.session.last()) == (2, 2)
    assert server.requests[1].messages[-2]["content"] == "One, two,"
    assert "Go on" in server.requests[1].text


async def test_llamacpp_is_given_the_reply_as_a_prefill(chat, server, do):
    chat.configure(type="llamacpp")
    server.act_as_llamacpp(tools=False).reply("One, ", finish="length")
    server.reply(" two")
    await chat.say()
    await do("continue_reply")
    assert server.requests[1].messages[-1] == {"role": "assistant", "content": "One, "}
    assert "grammar" not in server.requests[1].body
    assert chat.texts() == ["Go.", "One, two"]


async def test_a_reply_that_only_thought_is_brought_to_its_answer(chat, server, do):
    server.reply(Think("Six sevens"), finish="length")
    server.reply("42")
    await chat.say()
    await do("continue_reply")
    assert "Six sevens" in server.requests[1].messages[-2]["content"]
    last = chat.session.last()
    assert (last.reasoning, last.text, last.error) == ("Six sevens", "42", None)


async def test_only_a_reply_can_be_continued(chat, do):
    await chat.add()
    with pytest.raises(DefinitionError, match="no reply to continue"):
        await do("continue_reply")


async def test_an_edited_question_keeps_its_files_and_is_answered(chat, server, workspace, do):
    (workspace / "a.txt").write_text("Old news.\n" + "Filler line.\n" * 20_000 + "The code: 7.")
    server.always("ok")
    await do(
        "send", SessionMessage(text="What news?", files=[SessionFile(path=workspace / "a.txt")])
    )
    await do("edit", chat.session.messages()[0], "Which code?")
    assert chat.texts() == ["Which code?", "ok"]
    assert ["code: 7" in each.text for each in server.requests] == [False, True]
    assert chat.session.siblings(chat.session.messages()[0]) == (2, 2)


async def test_an_edited_reply_is_stored_and_nothing_runs(chat, server, do):
    server.reply("Acting.", Call("act", text="a"))
    await chat.say()
    await do("edit", chat.session.last(), "No need.")
    assert (chat.texts(), chat.states()) == (["Go.", "No need."], ["cancelled"])
    assert len(server.requests) == 1


@pytest.mark.parametrize(("depth", "kept"), [(1, 1), (2, 1), (3, 1), (4, 4), (5, 4)])
async def test_a_retry_never_splits_a_round(chat, server, do, depth, kept):
    chat.tools = [FunctionTool(dir)]
    server.reply(Call("dir"), Call("dir"))
    server.reply("first")
    server.reply("second")
    await chat.say()
    before = chat.texts()
    await do("retry", depth)
    assert chat.texts() == [*before[:kept], "second"]


async def test_a_session_is_compacted_on_request_and_its_last_reply_retried(chat, server, do):
    server.always("ok")
    await chat.say("Tiny.")
    for topic in ("apples", "pears", "plums", "figs"):
        await chat.say(f"About {topic}. " * 50)
    server.reply("They talked about fruit at length.")
    assert await do("compact") == []
    assert chat.session.last().kind == "summary"
    assert (await chat.run()).messages[0].text == "ok"
    await chat.say("More.")
    assert "fruit at length" in server.requests[-1].messages[0]["content"]
    assert "apples" not in server.requests[-1].raw.decode()
    server.reply("again")
    await do("retry", chat.session.length() - 1)
    assert server.requests[-1].raw == server.requests[-2].raw
    await do("retry", 10)
    assert "apples" in server.requests[-1].raw.decode()
    assert chat.session.length() == 10


async def test_compacting_does_not_come_between_a_call_and_its_result(chat, server, do):
    server.reply(Call("act", text="a"))
    await chat.say()
    (error,) = await do("compact")
    assert "no results yet" in error
