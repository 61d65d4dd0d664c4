from __future__ import annotations

import asyncio
import threading
from datetime import date
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

import agentdesk as ad
from tests.support.programs import obliging
from tests.support.scripted_server import Call


@ad.tool
def book(day: date, /, json: Annotated[int, Field(gt=0)] = 1, *, session: ad.Session):
    """Book a room.

    Args:
        day: The first night.
    """
    return {"weekday": day.weekday(), "nights": json, "messages": session.length()}


@ad.tool(name="book_stay")
async def stay(request: Stay, context: ad.ToolContext) -> Stay:
    return Stay(city=f"{request.city} {context.agent.id}")


class Stay(BaseModel):
    city: str


async def results(task, server, *calls):
    server.reply(*calls)
    server.reply("ok")
    await task.run_until_breakpoint()
    return [each["content"] for each in server.requests[-1].messages if each["role"] == "tool"]


def test_the_schema_comes_from_hints_and_the_docstring():
    assert (book.spec.name, book.spec.description) == ("book", "Book a room.")
    assert book.spec.json_schema() == {
        "type": "object",
        "properties": {
            "day": {"type": "string", "format": "date", "description": "The first night."},
            "json": {"type": "integer", "exclusiveMinimum": 0, "default": 1},
        },
        "required": ["day"],
        "additionalProperties": False,
    }
    assert ad.tool(lambda a: a + 1, name="next")(1) == 2


async def test_arguments_are_validated_and_converted_and_results_are_json(task, server):
    task.add_tools([book, stay])
    calls = Call("book", day="2024-01-02"), Call("book_stay", city="Oslo"), Call("book", day="soon")
    good, whole, bad = await results(task, server, *calls)
    assert (good, whole) == ('{"weekday":1,"nights":1,"messages":2}', '{"city":"Oslo agent"}')
    assert "`day`: Input should be a valid date" in bad


async def test_a_blocking_tool_leaves_the_loop_free(task, server):
    loop, freed = asyncio.get_running_loop(), threading.Event()

    @ad.tool
    def block():
        loop.call_soon_threadsafe(freed.set)
        return freed.wait(30)

    task.add_tools([block])
    assert await results(task, server, Call("block")) == ["true"]


@pytest.mark.parametrize(
    ("options", "state"),
    [({"tool_type": "async"}, "awaiting_result"), ({"approval": "ask"}, "awaiting_approval")],
)
async def test_a_tool_may_make_the_run_stop(task, server, options, state):
    task.add_tools([ad.tool(lambda: pytest.fail("It ran."), name="wait", **options)])
    server.always(obliging)
    result = await task.run_until_breakpoint(output=int)
    assert result.last_run_result.tool_calls[0].state == state
    with pytest.raises(ad.OutputError, match="calls wait: wait"):
        _ = result.value


def test_a_function_that_cannot_be_a_tool_is_refused():
    def locked(lock: asyncio.Lock): ...

    async def lines():
        yield "one"

    causes = {"takes [*]a": lambda *a: 0, "Lock": locked, "name": lambda: 0, "yield": lines}
    for cause, function in causes.items():
        with pytest.raises(ad.DefinitionError, match=cause):
            _ = ad.tool(function).spec


class Clerk(ad.ClassAgent):
    """You keep
    the shop."""

    views = {"stock": "{{ item }} in {{ parameters.shop }}", "private": "{{ item.__class__ }}"}

    def __init__(self, spec, stock):
        super().__init__(spec)
        self.stock = stock

    @ad.tool
    def look(self, place: int) -> str:
        return self.render("stock", item=self.stock[place])

    def action_schemas(self):
        return [{"name": "sell", "variables": {"item": "string"}}]

    async def perform_action(self, action):
        self.stock.remove(action.arguments["item"])
        return self.stock


async def test_a_class_agent_runs_methods_and_schemas_with_its_own_state(task, server, spec):
    spec.parameters = {"shop": "Ghent"}
    other = Clerk(spec, ["nails"])
    task.agent = Clerk(spec, ["{{ rope }}", "tar"])
    calls = Call("look", place=0), Call("sell", item="tar"), Call("sell", item=[3])
    looked, sold, refused = await results(task, server, *calls)
    assert (looked, sold) == ("{{ rope }} in Ghent", '["{{ rope }}"]')
    assert "not of type 'string'" in refused
    assert server.requests[0].messages[0]["content"] == "You keep\nthe shop."
    assert other.look(0) == "nails in Ghent"


def test_a_wrong_view_is_refused_by_name(spec):
    causes = {"private": "unsafe", "stock": "no attribute 'shop'", "absent": "private, stock"}
    for view, cause in causes.items():
        with pytest.raises(ad.DefinitionError, match=cause):
            Clerk(spec, []).render(view, item="x")
