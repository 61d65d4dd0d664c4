"""Calls that outlast a moment: the inbox, questions, jobs and restarts."""

import asyncio

import pytest

from tests.support.apps import running_app
from tests.support.command_line import start
from tests.support.desks import until
from tests.support.scripted_server import Call


@pytest.fixture(autouse=True)
def finishing(server):
    server.always("Finished")


async def test_a_decision_from_another_process_is_acted_on(open_app, server, chat):
    server.reply(Call("act", text="one"))
    async with open_app() as user:
        await user.send("Go")
        await user.sees("Approve")
        with start("inbox", "approve", user.chat.pane.call.id) as process:
            assert await asyncio.to_thread(process.wait) == 0
        await user.sees("Finished")
        await user.sees_no("Approve")
        assert chat.effects == ["one"]


async def test_opening_the_app_lists_what_can_resume_and_runs_nothing(open_app, server, chat):
    server.reply(Call("act", text="one"))
    async with open_app() as user:
        await user.send("Go")
        await user.sees("Approve")
    chat.inbox.approve(chat.inbox.calls()[0].id)
    async with open_app(size=(120, 30), continue_last=True) as user:
        await user.sees("▶ Go", "resume")
        assert (chat.effects, user.chat.state.running, len(server.requests)) == ([], False, 1)
        await user.click("▶ Go")
        await user.sees("Finished")
        assert chat.effects == ["one"]


async def test_an_approval_is_shown_before_an_older_question(open_app, server, chat):
    server.reply(Call("ask_user", question="Which tea?"))
    server.reply(Call("act", text="one"))
    async with open_app() as user:
        await user.send("Go")
        await user.sees("? Answer")
        await user.idle()
        await user.send("Do it meanwhile")
        await user.attend("Approve 2 of 2")
        await user.press("y")
        await user.until(lambda: chat.effects == ["one"])
        await user.sees("? Answer")


async def test_the_inbox_leads_to_a_question_in_another_session(open_app, server, workspace):
    (workspace / "tea.txt").write_text("Oolong")
    server.reply(Call("ask_user", question="Which tea?"))
    async with open_app() as user:
        await user.send("Go")
        await user.sees("? Answer")
        await user.press("ctrl+n")
        await user.send("/inbox")
        await user.sees("Inbox", "ask_user  Which tea?")
        await user.press("enter")
        await user.until(lambda: user.chat.pane.has_focus and user.chat.pane.settled)
        await user.press("enter")
        await user.dialog()
        await user.type("Green")
        await user.press("tab")
        await user.send("missing.txt")
        await user.sees("Cannot read")
        await user.press("ctrl+u")
        await user.send("tea.txt")
        await user.sees("Finished")
        assert "Green" in server.requests[1].text
        [call] = user.chat.state.session.messages()[1].requested_actions
        assert [file.file_name for file in call.files] == ["tea.txt"]


async def test_a_job_outlives_the_app_and_the_chat_goes_on_meanwhile(
    open_app, server, chat, workspace
):
    chat.configure(allow=["job"])
    server.reply(Call("job", text="long", until=True))
    server.reply("Still on it")
    async with open_app() as user:
        await user.send("Go")
        await user.sees("Running job", "50%", "so far")
        await user.send("And?")
        await user.sees("Still on it")
    async with open_app(size=(120, 30), continue_last=True) as user:
        await user.sees("Running job", "▰▰▱▱▱ 50%")
        (workspace / "go").touch()
        await user.sees("Finished")
        assert "did long" in server.requests[-1].text
        assert chat.effects == ["long"]


async def test_a_job_is_cancelled_from_the_pane(open_app, server, chat):
    chat.configure(allow=["job"])
    server.reply(Call("job", text="long", until=True))
    async with open_app() as user:
        await user.send("Go")
        await user.attend("Running job", "50%")
        await user.press("x")
        await user.sees("Finished")
        assert "cancelled" in server.requests[-1].text


async def test_an_interrupted_call_runs_again_only_on_request(chat, server, workspace):
    chat.configure(allow=["act"])
    server.reply(Call("act", text="one", until=True))
    await chat.add()
    with chat.killed_afterwards():
        await until(lambda: chat.effects)
    (workspace / "go").touch()
    async with running_app(continue_last=True) as user:
        await user.attend("Interrupted", "run again")
        assert chat.effects == ["one"]
        await user.press("y")
        await user.sees("Finished")
        assert chat.effects == ["one", "one"]
