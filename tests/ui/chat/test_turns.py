import asyncio
import threading

import pytest

from agentdesk.engine.assignment import Assignment
from agentdesk.ui import app
from tests.support.scripted_server import Call, Drop, Fail, Pause

HOSTILE = "[/x] [k=1,x] \x1b]52;c;aGk=\x07\x9b2J [b"


def texts(user):
    return [message.text for message in user.chat.state.session.messages()]


@pytest.fixture
def engine_may_load(monkeypatch):
    """The engine loads only once this is set."""
    gate, load = threading.Event(), app.import_module
    monkeypatch.setattr(app, "import_module", lambda name: gate.wait(30) and load(name))
    yield gate
    gate.set()


async def test_what_is_sent_and_typed_before_the_engine_loads_is_kept(
    open_app, server, engine_may_load
):
    server.always(lambda request: request.text.upper())
    async with open_app(wait=False) as user:
        await user.send("one")
        await user.send("two")
        await user.type("thr")
        assert user.chat is None
        engine_may_load.set()
        await user.sees("ONE", "TWO")
        await user.type("ee")
        assert texts(user) == ["one", "ONE", "two", "TWO"]
        assert user.prompt.value == "three"


async def test_messages_queue_behind_a_reply_and_are_still_there_next_time(open_app, server):
    server.reply("first", pause := Pause())
    server.always(lambda request: request.text.upper())
    async with open_app() as user:
        await user.send("one")
        await user.sees("first")
        await user.send("two")
        await user.send("three")
        await user.sees("2 queued: two · three")
        pause.release()
        await user.sees("THREE")
        await user.sees_no("queued")
        await user.idle()
    async with open_app(continue_last=True) as user:
        await user.sees("THREE")
        assert texts(user) == ["one", "first", "two", "TWO", "three", "THREE"]


async def test_a_queued_message_can_be_taken_back_while_the_reply_goes_on(open_app, server):
    server.reply("first", pause := Pause(), " and last")
    async with open_app() as user:
        await user.send("one")
        await user.sees("first")
        await user.send("/compact")
        await user.is_told("A reply is under way")
        await user.press("ctrl+u")
        await user.send("two")
        await user.sees("↑ edits 1 queued: two")
        await user.press("up")
        await user.sees_no("1 queued")
        pause.release()
        await user.sees("and last")
        await user.idle()
        assert (texts(user), user.prompt.value) == (["one", "first and last"], "two")


async def test_a_message_on_its_way_is_not_taken_back_with_the_queue(open_app, server):
    server.reply("first", Pause())
    async with open_app() as user:
        await user.send("one")
        await user.sees("first")
        await user.send("two")
        await user.sees("1 queued")
        async with user.main.sending:
            await user.send("three")
            await user.press("up")
            assert "three" not in user.prompt.value
        await user.sees("2 queued: two · three")


async def test_a_long_wait_for_the_model_shows_a_clock(open_app, server, monkeypatch):
    monkeypatch.setattr("agentdesk.ui.chat.status._LONG_WAIT", 1)
    server.act_as_llamacpp()
    progress = b'data: {"choices":[],"prompt_progress":{"total":800,"processed":400}}\n\n'
    server.reply(busy := Pause(), progress, pause := Pause(), "Done")
    async with open_app() as user:
        await user.send("Hello")
        await user.sees("Waiting for the model… 0:")
        busy.release()
        await user.sees("50% 0:")
        pause.release()
        await user.sees("Done")
        await user.sees_no("50%")


async def test_the_status_line_says_when_a_call_is_being_written(open_app, server):
    server.reply("Let me see.", Call("act", text="one"), pause := Pause())
    async with open_app() as user:
        await user.send("Hello")
        await user.sees("Writing a tool call")
        pause.release()
        await user.sees("needs approval")
        await user.sees_no("Writing a tool call")


async def test_an_agent_with_no_model_is_shown_by_its_servers_host_alone(open_app, home):
    (home / "agents/far.toml").write_text('base_url = "https://far.invalid?key=made-up"')
    async with open_app(agent_id="far") as user:
        await user.sees("far · far.invalid")
        await user.press("f2")
        await user.until(lambda: user.text.count("far.invalid") == 2)
        assert "made-up" not in user.text


async def test_sessions_stream_side_by_side(open_app, server):
    server.reply("apples ", first := Pause(), "ripen")
    server.reply("trains ", second := Pause(), "depart")
    async with open_app(size=(120, 30)) as user:
        await user.send("Fruit")
        await user.sees("apples")
        await user.press("ctrl+n")
        await user.send("Travel")
        await user.sees("trains")
        assert user.text.count("◌") == 2
        await user.click("Fruit")
        await user.sees("apples")
        second.release()
        await user.until(lambda: user.text.count("◌") == 1)
        assert "depart" not in user.text
        first.release()
        await user.sees("apples ripen")
        await user.click("Travel")
        await user.sees("trains depart")


@pytest.mark.parametrize("key", ["escape", "ctrl+c"])
async def test_stopping_hangs_up_and_gives_back_what_was_queued(open_app, server, key):
    server.reply("half", Pause(), "never")
    server.reply("whole")
    async with open_app() as user:
        await user.send("one")
        await user.sees("half")
        await user.send("two")
        await user.sees("1 queued")
        await user.press(key)
        await user.until(server.disconnected.is_set)
        await user.sees("half", "^r tries again, /continue goes on")
        await user.until(lambda: user.prompt.value == "two")
        assert user.chat.state.session.messages()[-1].incomplete
        await user.press("ctrl+r")
        await user.sees("whole")


@pytest.mark.parametrize(
    ("steps", "shown"),
    [
        ([Fail(401, "Invalid API Key")], "key"),
        ([Fail(400, HOSTILE)], "[k=1,x]"),
        (["half", Drop()], "half"),
    ],
)
async def test_a_failed_reply_is_explained_and_can_be_retried(open_app, server, steps, shown):
    server.reply(*steps)
    server.reply("better")
    async with open_app() as user:
        await user.send("one")
        await user.sees(shown, "^r tries again")
        assert ("/continue" in user.text) == (shown == "half")
        await user.idle()
        await user.press("ctrl+r")
        await user.sees("better")
        assert texts(user) == ["one", "better"]


async def test_a_message_to_a_broken_agent_goes_back_to_the_prompt(open_app, chat, home):
    (home / "agents" / "tester.toml").write_text("modle = 'x'\n")
    async with open_app() as user:
        await user.send("keep me")
        await user.is_told("modle")
        assert user.prompt.value == "keep me"
        assert chat.desk.store.sessions.newest() == []


async def test_hostile_text_stays_text_in_titles_replies_and_toasts(open_app, server):
    server.reply(HOSTILE[:14], HOSTILE[14:])
    async with open_app(size=(120, 30), toasts=True) as user:
        await user.paste(HOSTILE)
        await user.press("enter")
        await user.idle()
        user.app.notify(HOSTILE, title=HOSTILE)
        await user.until(lambda: user.text.count("[/x] [k=1,x]") >= 3)
        assert "● [/x] [k=1,x]" in user.text
        assert not set(user.text) & set("\x1b\x07\x9b")
        assert server.requests[0].text == HOSTILE


async def test_an_example_agent_runs_on_the_same_model(open_app, server):
    server.reply("Ready")
    async with open_app() as user:
        await user.send("/example")
        await user.sees("analyst", "coder", "researcher")
        await user.send("cod")
        await user.is_told("Saved coder")
        await user.send("Hello")
        await user.sees("Ready")
        assert "edit_file" in server.requests[0].tools


@pytest.mark.parametrize("turns_of_the_loop", [0, 1, 2, 4])
async def test_quitting_while_the_screen_still_fills_in_is_no_failure(open_app, turns_of_the_loop):
    async with open_app(wait=False) as user:
        await user.main.commands.loaded.wait()
        for _ in range(turns_of_the_loop):
            await asyncio.sleep(0)
        user.app.exit()
        await user.until(lambda: not user.app.is_running or not user.app.workers)
    assert user.app.failure is None


async def test_a_turn_that_fails_before_any_reply_offers_to_try_again(
    open_app, server, monkeypatch
):
    async with open_app() as user:
        with monkeypatch.context() as patch:
            patch.setattr(Assignment, "run_until_breakpoint", None)
            await user.send("Hello")
            await user.sees("^r try again")
        server.reply("Hi there")
        await user.press("ctrl+r")
        await user.sees("Hi there")
        assert "try again" not in user.text


async def test_a_session_whose_agent_is_gone_says_how_to_pick_another(open_app, server):
    server.always("Fine")
    async with open_app() as user:
        await user.send("one")
        await user.sees("Fine")
        await user.idle()
        user.chat.desk.agents.delete(user.chat.state.spec.id)
        await user.send("two")
        await user.is_told("is gone. Press f2 to choose who answers.")
        assert user.prompt.value == "two"


async def test_a_first_message_never_goes_to_a_session_opened_meanwhile(
    open_app, server, chat, monkeypatch
):
    gate = threading.Event()
    monkeypatch.setattr("agentdesk.ui.commands.turns.check_agent", lambda *_: gate.wait(30))
    async with open_app() as user:
        other = await user.chat.engine.run(user.chat.desk.new_session)
        await user.send("Private")
        await user.until(user.main.sending.locked)
        user.chat.view.open(other.id)
        gate.set()
        await user.is_told("Nothing was sent")
        assert (other.length(), user.prompt.value) == (0, "Private")


async def test_a_key_for_an_action_does_not_overtake_what_was_typed_before_it(open_app, server):
    server.always(lambda request: request.text.upper())
    async with open_app() as user:
        await user.send("one")
        await user.sees("ONE")
        await user.idle()
        first = user.chat.state.session
        await user.burst(*"two", "enter", *"draft", "ctrl+n", *"new")
        await user.until(lambda: first.last().text == "TWO")
        assert (user.chat.state.session, user.prompt.value) == (None, "new")
        await user.until(lambda: user.chat.desk.store.drafts.draft(first.id).text == "draft")
