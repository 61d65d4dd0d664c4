"""The app while another program keeps the database locked."""

import sqlite3
from contextlib import ExitStack, closing, contextmanager

import pytest

from agentdesk import StoreError
from tests.support.scripted_server import Pause

WAITING = "Waiting for the database"


@pytest.fixture(autouse=True)
def endless_patience(monkeypatch):
    monkeypatch.setattr("agentdesk.store.database.BUSY_SECONDS", 3600)
    monkeypatch.setattr("agentdesk.store.database._LEAVING_SECONDS", 0.2)


@contextmanager
def locked(desk):
    with closing(sqlite3.connect(desk.database, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


async def test_after_enter_keys_are_echoed_and_the_message_goes_later(open_app, chat, server):
    server.reply("At last.")
    async with open_app() as user:
        with locked(chat.desk):
            await user.send("Hello")
            await user.sees(WAITING)
            await user.type("more")
            await user.sees("more")
            await user.press("f1")
            await user.sees("Keys and commands")
            await user.press("escape")
        await user.sees("At last.")
        await user.sees_no(WAITING)
        assert user.prompt.value == "more" and not user.toasts


async def test_a_reply_goes_on_arriving_and_is_saved_afterwards(open_app, chat, server):
    server.reply("One.", pause := Pause(), " Two.")
    async with open_app() as user:
        await user.send("Hello")
        await user.sees("One.")
        with locked(chat.desk):
            pause.release()
            await user.sees("One. Two.", WAITING)
            session = user.chat.state.session
            await user.press("ctrl+n")
            await user.sees_no("One.")
            user.chat.view.open(session.id)
            await user.sees("One. Two.")
        await user.idle()
        assert (session.last().text, session.last().incomplete) == ("One. Two.", False)


async def test_a_message_sent_from_a_session_that_was_then_left_is_no_draft(open_app, chat, server):
    server.always("Fine.")
    async with open_app() as user:
        await user.send("First")
        await user.idle()
        session = user.chat.state.session
        with locked(chat.desk):
            await user.send("Second")
            await user.press("ctrl+n")
            await user.until(lambda: user.chat.state.session is None)
        await user.until(lambda: session.length() == 4)
        assert user.prompt.value == ""
        user.chat.view.open(session.id)
        assert user.prompt.value == ""


async def test_quitting_does_not_wait_and_hands_back_what_is_unsaved(open_app, chat, server):
    server.reply("Half a reply", Pause())
    with (
        pytest.raises(StoreError, match=r"(?s)locked.*my draft.*Half a reply"),
        ExitStack() as later,
    ):
        async with open_app() as user:
            await user.send("Hello")
            await user.sees("Half a reply")
            later.enter_context(locked(chat.desk))
            await user.type("my draft")
            await user.press("ctrl+q")


async def test_the_screens_thread_cannot_write_at_all(open_app):
    async with open_app() as user:
        with pytest.raises(RuntimeError, match="must not write"):
            user.chat.desk.new_session()
