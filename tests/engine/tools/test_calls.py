import asyncio

import pytest

from agentdesk import DefinitionError
from agentdesk.domain.errors import StaleDecisionError
from agentdesk.engine.tools.review import CallReviewer
from tests.support.desks import FunctionTool, stop, until
from tests.support.scripted_server import Call


@pytest.fixture(autouse=True)
def answers(server):
    server.always("ok")


async def test_calls_without_ids_are_given_ours(chat, server):
    chat.configure(allow=["act"])
    function = {"name": "act", "arguments": '{"text": "a"}'}
    server.reply({"tool_calls": [{"index": 0, "function": function}]})
    await chat.say()
    (call,) = chat.calls()
    assert server.requests[-1].messages[-1]["tool_call_id"] == call.id
    assert len(call.id) == 9


async def test_an_old_approval_does_not_cover_a_call_that_reuses_its_wire_id(chat, server):
    server.reply(Call("act", text="a"))
    server.reply(Call("act", text="b"))
    (first,) = (await chat.say()).tool_calls
    chat.inbox.approve(first.id)
    (second,) = (await chat.run()).tool_calls
    with pytest.raises(StaleDecisionError):
        chat.inbox.approve(first.id)
    assert (second.state, chat.effects) == ("awaiting_approval", ["a"])


async def test_cut_arguments_never_run_and_their_retries_are_capped(chat, server):
    chat.configure(allow=["act"])
    server.always(Call("act", '{"text": "ab'), finish="length")
    assert (await chat.say()).result_type == "error"
    assert "shorter" in server.requests[-1].text
    assert (len(server.requests), chat.effects) == (4, [])


async def test_broken_arguments_are_kept_here_and_replayed_as_an_empty_object(chat, server):
    server.reply(Call("act", '{"p":1'))
    assert (await chat.say()).result_type == "message_response"
    assert chat.calls()[0].raw_arguments == '{"p":1'
    assert server.requests[-1].messages[1]["tool_calls"][0]["function"]["arguments"] == "{}"


@pytest.mark.parametrize(
    ("steps", "finish"), [([Call("act", text="a")], "stop"), (["x"], "tool_calls")]
)
async def test_the_calls_drive_the_loop_and_not_the_finish_reason(chat, server, steps, finish):
    chat.configure(allow=["act"])
    server.reply(*steps, finish=finish)
    assert (await chat.say()).result_type == "message_response"
    assert chat.effects == (["a"] if finish == "stop" else [])


async def test_every_failure_becomes_a_result_that_the_model_reads(chat, server):
    def crash():
        raise SystemExit("boom")

    async def hang():
        await asyncio.Event().wait()

    chat.tools = [FunctionTool(crash), FunctionTool(hang, timeout=0.01)]
    server.reply(Call("missing"), Call("act"), Call("crash"), Call("hang"))
    await chat.say()
    causes = ["no tool 'missing'", "'text' is a required", "boom", "did not finish"]
    for cause, message in zip(causes, server.requests[-1].messages[2:], strict=True):
        assert cause in message["content"]


async def test_long_output_is_cut_for_the_model_and_kept_whole(chat, server):
    def flood():
        return "x" * 600_000

    chat.tools = [FunctionTool(flood)]
    server.reply(Call("flood"))
    await chat.say()
    assert len(server.requests[-1].text) < 20_000
    assert chat.desk.store.calls.result(chat.calls()[0].id) == flood()


async def test_read_only_calls_run_together(chat, server):
    barrier = asyncio.Barrier(2)

    async def meet():
        return str(await barrier.wait())

    chat.tools = [FunctionTool(meet, read_only=True, timeout=20)]
    server.reply(Call("meet"), Call("meet"))
    await chat.say()
    assert chat.states() == ["done", "done"]


async def test_each_decision_reaches_its_own_call_and_they_run_in_order(chat, server):
    server.reply(*(Call("act", text=text) for text in "abc"))
    a, b, c = (await chat.say()).tool_calls
    chat.inbox.approve(c.id)
    chat.inbox.deny(b.id, "not b")
    await chat.run()
    assert chat.effects == []
    chat.inbox.approve(a.id)
    await chat.run()
    assert chat.effects == ["a", "c"]
    results = {m["tool_call_id"]: m["content"] for m in server.requests[-1].messages[2:]}
    assert (results[a.id], results[c.id]) == ("did a", "did c")
    assert "not b" in results[b.id]


async def test_edited_arguments_are_checked_then_run_and_the_model_is_told(chat, server):
    server.reply(Call("act", text="a"))
    (call,) = (await chat.say()).tool_calls
    with pytest.raises(DefinitionError):
        chat.inbox.approve(call.id, {})
    chat.inbox.approve(call.id, {"text": "b"})
    await chat.run()
    assert chat.effects == ["b"]
    assert "the user's edits" in server.requests[-1].text


@pytest.mark.parametrize("edit", [None, {"path": "notes", "content": "edited"}])
async def test_a_file_that_changed_since_its_diff_is_asked_about_again(chat, server, edit):
    server.reply(Call("write_file", path="notes", content="new"))
    (shown,) = (await chat.say()).tool_calls
    chat.inbox.approve(shown.id, edit)
    (chat.workspace / "notes").write_text("mine")
    (again,) = (await chat.run()).tool_calls
    assert "changed" in again.why_asked
    assert (chat.workspace / "notes").read_text() == "mine"
    with pytest.raises(StaleDecisionError):
        chat.inbox.approve(shown.id, revision=shown.revision)


async def test_a_write_is_undone_unless_the_file_has_changed_since(chat, server):
    chat.configure(allow=["write_file"])
    server.reply(*(Call("write_file", path="notes", content=text) for text in ("one", "two")))
    await chat.say()
    (first, second), changes = chat.calls(), chat.desk.store.file_changes
    with pytest.raises(StaleDecisionError):
        changes.undo(first.id)
    changes.undo(second.id)
    assert (chat.workspace / "notes").read_text() == "one"
    changes.undo(first.id)
    assert not (chat.workspace / "notes").exists()
    assert not changes.can_undo(first.id)


async def test_a_stopped_round_answers_every_call_and_leaves_nothing_to_resume(chat, server):
    chat.configure(allow=["act"])
    server.reply(Call("act", text="a"), Call("act", text="b", until=1), Call("act", text="c"))
    turn = asyncio.create_task(chat.say())
    await until(lambda: "b" in chat.effects)
    await stop(turn)
    assert (chat.states(), chat.inbox.resumable()) == (["done", "cancelled", "cancelled"], [])
    await chat.say("Something else.")
    assert [m["role"] for m in server.requests[-1].messages].count("tool") == 3
    assert chat.effects == ["a", "b"]


async def test_no_tool_starts_after_a_stop_that_comes_just_before_dispatch(
    chat, server, monkeypatch
):
    clear = CallReviewer.recheck

    async def clear_then_stop(self, call):
        cleared = await clear(self, call)
        asyncio.get_running_loop().call_soon(turn.cancel)
        await asyncio.sleep(0)
        return cleared

    monkeypatch.setattr(CallReviewer, "recheck", clear_then_stop)
    chat.configure(allow=["act"])
    server.reply(Call("act", text="a"))
    turn = asyncio.create_task(chat.say())
    await asyncio.wait([turn])
    assert (chat.states(), chat.effects) == (["cancelled"], [])


async def test_a_tool_that_finishes_as_it_is_stopped_keeps_its_result(chat, server):
    def pay():
        turn.cancel()
        return "paid"

    chat.tools = [FunctionTool(pay)]
    server.reply(Call("pay"))
    turn = asyncio.create_task(chat.say())
    await asyncio.wait([turn])
    assert turn.cancelled()
    assert [(call.state, call.output) for call in chat.calls()] == [("done", "paid")]


async def test_leaving_a_branch_cancels_its_approvals(chat, server):
    server.reply(Call("act", text="a"))
    (call,) = (await chat.say()).tool_calls
    chat.inbox.approve(call.id)
    chat.session.rewind(1)
    await chat.run()
    chat.session.switch_to(call.message_id)
    await chat.run()
    assert (chat.states(), chat.effects) == (["cancelled"], [])


@pytest.mark.parametrize(("texts", "ran"), [("aaaa", 2), ("ababab", 4), ("abcdefgh", 6)])
async def test_a_looping_model_pauses_for_the_user(chat, server, texts, ran):
    chat.configure(allow=["act"], max_rounds=6)
    for text in texts:
        server.reply(Call("act", text=text))
    (call,) = (await chat.say()).tool_calls
    assert ("Go on?" in call.why_asked, len(chat.effects)) == (True, ran)
    await chat.run()
    assert len(chat.effects) == ran
    chat.inbox.approve(call.id)
    assert (await chat.run()).result_type == "message_response"


async def test_a_loop_through_jobs_pauses_though_each_round_is_a_new_run(chat, server):
    chat.configure(allow=["job"], max_rounds=2)
    for text in "abc":
        server.reply(Call("job", text=text, until=1))
    await chat.add()
    for _ in range(2):
        await chat.run()
        (chat.workspace / "go").touch()
        await until(lambda: not chat.inbox.calls())
        (chat.workspace / "go").unlink()
    assert (await chat.run()).tool_calls[0].state == "awaiting_approval"


async def test_the_model_learns_that_an_abandoned_rerun_had_once_started(chat, server):
    chat.configure(allow=["act"])
    server.reply(Call("act", text="a", ask="Which?"), Call("act", text="b"))
    chat.inbox.approve((await chat.say()).tool_calls[0].id)
    await chat.say("Never mind.")
    first, second = server.requests[-1].messages[2:4]
    assert "part of its work" in first["content"]
    assert "did not run" in second["content"]


async def test_a_running_tool_gets_the_answer_to_its_question(chat, server):
    chat.configure(allow=["act"])
    server.reply(Call("act", text="a", ask="Which?"))
    turn = asyncio.create_task(chat.say(wait_for=lambda call: True))
    (question,) = await until(lambda: [call for call in chat.inbox.calls() if call.parent_id])
    await chat.inbox.answer(question.id, "this")
    await turn
    assert server.requests[-1].text == "did this"


async def test_a_question_with_nobody_there_parks_the_run_in_the_inbox(chat, server):
    chat.configure(allow=["act"])
    server.reply(Call("act", text="a", ask="Which?"))
    result = await chat.say()
    asker, question = chat.inbox.calls()
    assert (result.result_type, asker.state) == ("tool_call", "interrupted")
    await chat.inbox.answer(question.id, "this")
    chat.inbox.approve(asker.id)
    await chat.run()
    assert server.requests[-1].text == "did this"


async def test_a_late_result_is_appended_once_on_each_branch_below_its_call(chat, server):
    server.reply(Call("ask_user", question="Name?"))
    (call,) = (await chat.say()).tool_calls
    await chat.say("Meanwhile.")
    before = chat.texts()
    await chat.inbox.answer(call.id, "Blue")
    await chat.run()
    await chat.say("More.")
    assert chat.texts()[: len(before)] == before
    assert sum("Blue" in text for text in chat.texts()) == 1
    for length, deliveries in [(3, 1), (0, 0)]:
        chat.session.rewind(length)
        await chat.say("Fork.")
        assert sum("Blue" in text for text in chat.texts()) == deliveries
