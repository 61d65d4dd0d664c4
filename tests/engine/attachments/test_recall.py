import json

import pytest

from agentdesk import SessionFile, SessionMessage
from tests.support.command_line import agentdesk, write_agent
from tests.support.documents import SCAN, image, pdf, pdf_text
from tests.support.scripted_server import Call, Fail

LEASE = "The tenant pays 731 crowns. " + "Further terms apply. " * 30


@pytest.fixture
def chat(chat, server):
    server.act_as_llamacpp(4096, vision=True).always("They spoke of this and of that.")
    chat.configure(type="llamacpp", tools=[])
    return chat


async def attach(chat, name, content):
    (path := chat.workspace / name).write_bytes(content)
    await chat.session.add_message(SessionMessage(text="Keep.", files=[SessionFile(path=path)]))
    await chat.run()


def fill(chat, turns):
    for n in range(turns):
        chat.session.append(SessionMessage(text=f"Topic {n}. " + "word " * 200))
        chat.session.append(SessionMessage(role="assistant", text="ok"))


async def summarise(chat):
    fill(chat, 3)
    await chat.assignment().compact()


async def sent_for(chat, question):
    assert (await chat.say(question)).error is None
    return json.dumps(chat.server.requests[-1].messages)


@pytest.mark.parametrize(
    "question",
    ["Read LEASE.txt again.", "Is the lease fair?", "Summarise it.", "Who is the tenant?"],
)
async def test_a_summarised_file_comes_back_once_when_it_is_asked_about(chat, question):
    await attach(chat, "lease.txt", LEASE.encode())
    await summarise(chat)
    chat.restart()
    assert "731" not in await sent_for(chat, "Tell me a joke.")
    assert LEASE.strip() in await sent_for(chat, question)
    assert (await sent_for(chat, question)).count("731") == 1
    await summarise(chat)
    assert (await sent_for(chat, question)).count("731") == 1


async def test_a_file_outlasts_the_summary_that_the_question_itself_brings_on(chat):
    await attach(chat, "lease.txt", LEASE.encode())
    fill(chat, 14)
    sent = await sent_for(chat, "What does lease.txt say?")
    assert "Summary of the conversation" in sent
    assert "731" in sent


async def test_a_picture_comes_back_too_and_a_replaced_file_does_not(chat):
    await attach(chat, "a.png", image())
    await attach(chat, "lease.txt", LEASE.encode())
    await attach(chat, "lease.txt", b"The tenant pays 900 crowns.")
    await summarise(chat)
    sent = await sent_for(chat, "What does the tenant pay?")
    assert ("900" in sent, "731" in sent, "image_url" in sent) == (True, False, False)
    assert "image_url" in await sent_for(chat, "What colour is the picture?")


async def test_an_agent_with_tools_can_read_a_summarised_file(chat, server):
    chat.configure(type="llamacpp", tools=["read_file"])
    await attach(chat, "lease.txt", LEASE.encode())
    await summarise(chat)
    server.reply(Call("read_attachment"))
    assert "731" in await sent_for(chat, "How much?")


async def test_an_answers_file_that_is_cut_to_fit_is_not_recorded_as_whole(chat, server):
    chat.configure(type="llamacpp", tools=["ask_user"])
    server.reply(Call("ask_user", question="Which?"))
    (call,) = (await chat.say()).tool_calls
    (path := chat.workspace / "a.txt").write_text(LEASE * 10)
    await chat.inbox.answer(call.id, "This.", files=[SessionFile(path=path)])
    await chat.run()
    assert [file.is_cut for each in chat.session.messages() for file in each.files] == [True]
    assert "read_attachment" in server.requests[-1].tools


def test_what_the_model_did_not_get_is_not_called_whole(home, server, workspace):
    write_agent(home, server)
    server.reply(Fail(400, "This model does not support image input."))
    server.always("ok")
    (workspace / "a.png").write_bytes(image())
    (workspace / "b.pdf").write_bytes(pdf([pdf_text("A covering letter."), SCAN]))
    for _ in ("the server refuses the pictures", "it is known not to see"):
        told = agentdesk("run", "Read.", "-f", "a.png", "-f", "b.pdf").stderr
        assert "a.png: not sent" in told
        assert "sent in part" in told
        assert "whole" not in told
