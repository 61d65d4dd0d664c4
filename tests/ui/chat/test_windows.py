"""Several apps on one home."""

import asyncio

import pytest

from agentdesk import Desk, SessionMessage
from tests.support.apps import running_app
from tests.support.scripted_server import Pause


def other_window(session_id, text):
    unsent = Desk.user().store.drafts
    unsent.open_window()
    unsent.save_draft(session_id, SessionMessage(text=text))
    return unsent


@pytest.mark.parametrize("is_new", [True, False])
async def test_each_window_has_its_own_draft(chat, server, is_new):
    server.always("Fine.")
    session_id = None if is_new else chat.session.id
    other = other_window(session_id, "Half a thought")
    async with running_app(session_id=session_id) as user:
        assert user.prompt.value == ""
        await user.send("Hello.")
        await user.sees("Fine.")
    assert other.draft(session_id).text == "Half a thought"


async def test_the_drafts_of_closed_windows_come_back_one_to_a_window(chat):
    for window in [other_window(None, "One"), other_window(None, "Two")]:
        window.close_window()
    (second := Desk.user().store.drafts).open_window()
    async with running_app() as user:
        assert user.prompt.value == "Two"
        await user.until(lambda: second.draft(None).text == "One")
        second.save_draft(None, SessionMessage())
    assert second.draft(None).text == "Two"


async def test_a_reply_from_elsewhere_is_incomplete_only_once_its_writer_is_gone(chat, server):
    server.reply("Begun. ", pause := Pause())
    await chat.add()
    async with running_app(continue_last=True) as user:
        with chat.killed_afterwards():
            await asyncio.to_thread(pause.reached.wait, 60)
            await user.sees("Begun.")
            await user.settle()
            assert "incomplete" not in user.text
        await user.sees("This reply is incomplete.")


async def test_the_app_names_the_folder_of_a_session_from_elsewhere(chat, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with running_app(continue_last=True) as user:
        await user.is_told(f"works in {chat.workspace},")
