import asyncio

import pytest

from agentdesk import Desk, NotFoundError, SessionMessage
from agentdesk.service.calls import revise
from agentdesk.service.drafts import Drafts
from agentdesk.service.runner import BusyEvent, SessionRunner
from agentdesk.service.watcher import InboxEvent
from tests.support.desks import stop, until
from tests.support.scripted_server import Call, Pause


class App:
    """What an interface does with a `SessionRunner`."""

    def __init__(self, chat):
        self.session, self.events = chat.session, []
        self.runner = SessionRunner(chat.desk, lambda session_id, event: self.events.append(event))
        self.watch = asyncio.create_task(self.runner.watch())

    async def send(self, text="Go."):
        await self.runner.send(self.session, SessionMessage(text=text))

    async def idle(self):
        await until(lambda: not self.runner.is_running(self.session.id))

    async def surveyed(self):
        """The newest report of the inbox, once the watch has had another look."""
        self.runner.poll_now()
        for _ in range(10):
            await asyncio.sleep(0)
        return [event for event in self.events if isinstance(event, InboxEvent)][-1]

    @property
    def turns(self):
        return self.events.count(BusyEvent(running=True))


@pytest.fixture
async def open_app(chat, server):
    server.always("ok")
    opened = []

    async def open_app():
        chat.restart()
        opened.append(App(chat))
        await opened[-1].surveyed()
        return opened[-1]

    yield open_app
    for app in opened:
        await stop(app.watch)
        await app.runner.aclose()


async def test_opening_restarts_nothing_and_lists_what_can_resume(chat, server, open_app):
    server.reply(Call("act", text="a"))
    chat.inbox.approve((await chat.say()).tool_calls[0].id)
    app = await open_app()
    assert ((await app.surveyed()).resumable, app.turns) == ([chat.session.id], 0)
    app.runner.resume(chat.session)
    await app.idle()
    assert chat.effects == ["a"]


async def test_a_decision_from_another_terminal_is_acted_on(chat, server, open_app):
    app = await open_app()
    server.reply(Call("act", text="a"))
    await app.send()
    await app.idle()
    await app.surveyed()
    (call,) = [call for event in app.events for call in getattr(event, "fresh", [])]
    Desk.user().inbox.approve(call.id)
    await until(lambda: chat.texts()[-1] == "ok")
    assert chat.effects == ["a"]


async def test_a_program_resumes_its_own_session(chat, server, open_app):
    chat.desk.store.sessions.update(chat.session.id, driver="program")
    server.reply(Call("act", text="a"))
    (call,) = (await chat.say()).tool_calls
    app = await open_app()
    chat.inbox.approve(call.id)
    await app.surveyed()
    assert app.turns == 0


async def test_a_turn_that_was_stopped_elsewhere_is_not_taken_up(chat, server, open_app):
    chat.configure(allow=["act"])
    app = await open_app()
    chat.restart()
    server.reply(Call("act", text="a"), Call("act", text="b", until=1))
    turn = asyncio.create_task(chat.say())
    await until(lambda: "b" in chat.effects)
    await app.surveyed()
    await stop(turn)
    await app.surveyed()
    assert app.turns == 0


async def test_a_turn_that_is_stopped_as_it_begins_stays_stopped(chat, server, open_app):
    server.reply(Call("act", text="a"))
    (call,) = (await chat.say()).tool_calls
    app = await open_app()
    chat.inbox.approve(call.id)
    app.runner.resume(chat.session)
    app.runner.stop(chat.session.id)
    await app.idle()
    await app.surveyed()
    assert (app.turns, chat.effects) == (1, [])


async def test_a_result_that_comes_during_a_reply_is_delivered_after_it(chat, server, open_app):
    server.reply(Call("ask_user", question="Name?"))
    (call,) = (await chat.say()).tool_calls
    app = await open_app()
    server.reply("busy", pause := Pause())
    await app.send("Meanwhile.")
    await until(pause.reached.is_set)
    await chat.inbox.answer(call.id, "Blue")
    pause.release()
    await app.idle()
    assert "Blue" in server.requests[-1].text


async def test_messages_sent_during_a_reply_are_answered_in_order(chat, server, open_app):
    app = await open_app()
    server.reply("first", pause := Pause())
    await asyncio.gather(*map(app.send, "123"))
    pause.release()
    await app.idle()
    assert chat.texts() == ["1", "first", "2", "ok", "3", "ok"]


async def test_a_queued_message_waits_behind_an_approval_and_keeps_its_place(
    chat, server, open_app
):
    app = await open_app()
    server.reply(pause := Pause(), Call("act", text="a"))
    await asyncio.gather(*map(app.send, "12"))
    pause.release()
    await app.idle()
    assert chat.states() == ["awaiting_approval"]
    await app.send("3")
    await app.idle()
    assert [m.text for m in chat.session.messages() if m.role == "user"] == ["1", "2", "3"]


async def test_the_queue_of_a_stopped_reply_can_go_back_into_the_draft(chat, server, open_app):
    app = await open_app()
    server.reply(Pause())
    await asyncio.gather(*map(app.send, "123"))
    app.runner.stop(chat.session.id)
    await app.idle()
    Drafts(chat.desk, lambda write: write(), print).take_back_if_abandoned(chat.session.id)
    drafts = Desk.user().store.drafts
    assert (drafts.draft(chat.session.id).text, drafts.queue(chat.session.id)) == ("2\n\n3", {})


async def test_nothing_is_stored_for_an_agent_that_cannot_run(chat, open_app):
    chat.configure(tools=["mistyped"])
    with pytest.raises(NotFoundError, match="mistyped"):
        await (await open_app()).send()
    assert chat.texts() == []


async def test_a_revised_call_waits_though_a_rule_would_allow_it(chat, server, open_app):
    chat.configure(allow=["act(b)"])
    server.reply(Call("act", text="a"))
    (call,) = (await chat.say()).tool_calls
    app = await open_app()
    await revise(app.runner, call, {"text": "b"})
    (revised,) = (await chat.run()).tool_calls
    assert (revised.review.summary, chat.effects) == ("b", [])


async def test_a_revised_call_says_why_it_asks_as_it_is_now(chat, server, open_app, workspace):
    (workspace / "notes.txt").touch()
    chat.configure(tools=["read_file"])
    server.reply(Call("read_file", path="../elsewhere.txt"))
    (call,) = (await chat.say()).tool_calls
    assert "outside" in call.why_asked
    await revise((await open_app()).runner, call, {"path": "notes.txt"})
    (revised,) = (await chat.run()).tool_calls
    assert revised.why_asked == ""


async def test_a_question_whose_asker_is_gone_does_not_hold_the_session(chat, server, open_app):
    chat.configure(allow=["act"])
    server.reply(Call("act", text="a", ask="Which?"))
    await chat.say()
    app = await open_app()
    app.runner.resume(chat.session)
    await app.idle()
    assert chat.states() == ["interrupted"]


async def test_a_running_tool_is_kept_waiting_for_its_answer(chat, server, open_app):
    chat.configure(allow=["act"])
    app = await open_app()
    server.reply(Call("act", text="a", ask="Which?"))
    await app.send()
    (question,) = await until(lambda: [call for call in chat.inbox.calls() if call.parent_id])
    await chat.inbox.answer(question.id, "this")
    await app.idle()
    assert (server.requests[-1].text, app.turns) == ("did this", 1)
