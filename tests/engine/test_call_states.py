"""The table of a call's moves, and the events that mark a turn."""

import asyncio
import re

import pytest

from agentdesk import CallState, ToolCall, TurnEndEvent, TurnStartEvent
from agentdesk.engine.call_states import MOVES
from tests.support.desks import until
from tests.support.programs import ROOT
from tests.support.scripted_server import Pause


def test_the_manuals_diagram_is_the_table():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    drawn = {
        event: (set(sources.split(", ")), set(targets.split(", ")))
        for sources, event, targets in re.findall(r"(?m)^(\S.*?) +─+ (\w+) ─+▶ (.*)$", page)
    }
    assert drawn == {event: (set(m.sources), set(m.targets)) for event, m in MOVES.items()}


def test_only_given_history_moves_a_call_that_has_ended():
    leaving = [event for event, move in MOVES.items() if any(s.ended for s in move.sources)]
    assert leaving == ["record_given_result"]
    assert {state for move in MOVES.values() for state in move.targets} == set(CallState)


async def test_a_turns_events_come_first_and_last(chat, server):
    events = []
    await chat.add()
    chat.session.subscribe(events.append)
    server.reply("Hi.")
    result = await chat.run()
    assert (events[0], events[-1]) == (TurnStartEvent(), TurnEndEvent(result))


async def test_a_cancelled_turn_ends_without_a_result(chat, server):
    events = []
    chat.session.subscribe(events.append)
    server.reply(Pause())
    turn = asyncio.create_task(chat.say())
    await until(lambda: server.requests)
    turn.cancel()
    with pytest.raises(asyncio.CancelledError):
        await turn
    assert events[-1] == TurnEndEvent(None)


async def test_a_question_that_was_already_open_is_no_move_of_its_call(chat):
    calls, states = chat.desk.store.calls, chat.desk.call_states
    message = await chat.session.add_message("Go.")
    call = calls.add(ToolCall(tool_name="t", state="interrupted"), chat.session.id, message.id)
    question = ToolCall(tool_name="q", state="awaiting_result", parent_id=call.id)
    calls.add(question, chat.session.id, message.id)
    assert not await states.changed([call], lambda _: False)
    assert await states.changed([call], lambda _: False, questions=True)
