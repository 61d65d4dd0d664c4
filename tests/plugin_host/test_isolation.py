"""Someone else's plugin runs on a loop of its own, and works there as it would on ours."""

import asyncio
import sys
import threading

import pytest

from agentdesk import AgentSpec, IngestError, ProviderError, SessionFile, ToolSpec, tool
from agentdesk.plugin_host import event_loops, executors
from tests.support.command_line import write_plugin
from tests.support.desks import stop, until
from tests.support.scripted_server import Call

PLUGIN = """
import asyncio, sys, threading, time
from agentdesk import *

release, seen, failure = threading.Event(), [], None

def note(what):
    seen.append((what, asyncio.get_running_loop()))

def fail(place):
    if failure and failure[0] == place:
        raise failure[1]

@tool
async def work(how: str, context: ToolContext):
    note(how)
    fail("call")
    if how == "block":
        release.wait(60)
        seen.append((await context.ask("Too late?"), None))
    if how == "wait":
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.01)
            time.sleep(0.5)
            note("tidied")
    if how == "stray":
        asyncio.get_running_loop().call_soon(sys.exit, 1)
        await asyncio.sleep(0.01)
    return await context.ask("Why?") if how == "ask" else how

class Reviewed(SyncTool):
    spec = ToolSpec(name="reviewed")
    def review(self, tool_call):
        fail("review")
    def call(self, tool_call): ...

class Box(Toolbox):
    name = "box"
    async def tools(self):
        fail("box")
        return [work]

@sync_tool_executor
class Executor(SyncToolExecutor):
    tool_name = classmethod(lambda cls: "executed")
    @classmethod
    async def execute_call(cls, tool_call):
        note("executed")
        return ToolCallResult(tool_call=tool_call)

class Counting(Provider):
    async def list_models(self):
        fail("models")
    async def stream(self, prompt):
        self.context.report(StatusEvent("Counting"))
        record_request([("user", "as sent")])
        async with asyncio.timeout(60):
            for number in range(int(prompt.message.text)):
                seen.append(number)
                record_reply(".")
                yield TextDelta(f"{number} ")
                fail("stream")
        yield EndEvent()

@hookimpl
def agentdesk_tools():
    return [work, Reviewed(), Box()]

@hookimpl
def agentdesk_providers():
    return [ProviderType("counting", "", Counting)]

@hookimpl
def agentdesk_ingesters():
    return [Ingester("odd", (".odd",), lambda source: fail("read"))]
"""


class Odd(BaseException):
    pass


@pytest.fixture
def plugin(chat, home, monkeypatch):
    monkeypatch.setattr(executors, "_executors", {})
    write_plugin(home, PLUGIN)
    chat.configure(tools=["work", "reviewed", "box", ToolSpec(name="executed")], allow=["*"])
    chat.restart()
    chat.desk.plugins.tools()
    chat.server.always("Done")
    module = sys.modules["agentdesk_plugin_mine"]
    yield module
    module.release.set()


async def test_a_plugin_keeps_one_loop_and_a_programs_tool_keeps_ours(chat, server, plugin):
    @tool
    async def own():
        plugin.note("own")

    chat.tools = [own]
    server.reply(Call("work", how="a"), Call("executed"), Call("work", how="stray"), Call("own"))
    await chat.say()
    loops = dict(plugin.seen)
    assert loops["a"] is loops["executed"] is loops["stray"] is not loops["own"]
    assert loops["own"] is asyncio.get_running_loop()
    assert chat.states() == ["done"] * 4


async def test_listeners_hear_of_a_plugins_question_on_their_own_thread(chat, server, plugin):
    threads = set()
    chat.session.subscribe(lambda event: threads.add(threading.current_thread()))
    server.reply(Call("work", how="ask"))
    turn = asyncio.create_task(chat.say(wait_for=lambda call: True))
    [question] = await until(lambda: [call for call in chat.inbox.calls() if call.parent_id])
    await chat.inbox.answer(question.id, "Because")
    await turn
    assert "Because" in chat.texts()
    assert threads == {threading.current_thread()}


async def test_a_stopped_tool_tidies_up_before_the_turn_ends(chat, server, plugin):
    server.reply(Call("work", how="wait"))
    turn = asyncio.create_task(chat.say())
    await until(lambda: plugin.seen)
    await stop(turn)
    assert list(dict(plugin.seen)) == ["wait", "tidied"]


async def test_a_blocked_call_times_out_and_holds_up_no_later_one(chat, server, plugin):
    chat.configure(tools=["work"], allow=["work"], tool_timeout=0.5)
    server.reply(Call("work", how="block"), Call("work", how="next"))
    await chat.say()
    assert chat.states() == ["failed", "done"]
    plugin.release.set()
    await asyncio.wrap_future(
        asyncio.run_coroutine_threadsafe(asyncio.sleep(0.05), plugin.seen[0][1])
    )
    assert chat.inbox.calls() == []


async def test_work_that_is_stopped_behind_blocked_work_never_begins():
    loop, release, begun = event_loops.PluginLoop("test"), threading.Event(), []

    async def work():
        begun.append(True)
        release.wait(60)

    first = asyncio.create_task(loop.run(work))
    await until(lambda: begun)
    second = asyncio.create_task(loop.run(work))
    await asyncio.sleep(0)
    await stop(second)
    release.set()
    await first
    await loop.run(lambda: asyncio.sleep(0.01))
    assert begun == [True]


@pytest.mark.parametrize(
    "error", [SystemExit(3), KeyboardInterrupt(), Odd(), asyncio.CancelledError()], ids=repr
)
async def test_whatever_a_plugin_raises_fails_only_its_own_work(
    chat, server, workspace, plugin, error
):
    name, events = type(error).__name__, []
    chat.session.subscribe(events.append)
    for place, call in (("call", Call("work", how="a")), ("review", Call("reviewed"))):
        plugin.failure = place, error
        server.reply(call)
        assert (await chat.say()).messages[0].text == "Done"
        assert name in chat.calls()[-1].error
    plugin.failure = "box", error
    assert (await chat.say()).messages[0].text == "Done"
    assert any("without the tools of box" in getattr(event, "text", "") for event in events)
    plugin.failure = "stream", error
    chat.configure(type="counting", tools=[])
    result = await chat.say("2")
    assert (result.messages[0].text, name in result.error) == ("0 ", True)
    plugin.failure = "models", error
    with pytest.raises(ProviderError, match=name):
        await chat.desk.providers.list_models(AgentSpec(type="counting"))
    plugin.failure = "read", error
    (workspace / "a.odd").write_text("text")
    with pytest.raises(IngestError, match=name):
        await chat.session.add_file(SessionFile(path=workspace / "a.odd"))


async def test_a_review_that_gives_none_fails_the_call(chat, server, plugin):
    server.reply(Call("reviewed"))
    await chat.say()
    assert "not a CallReview" in chat.calls()[0].error


async def test_a_providers_events_and_record_come_whole_and_in_order(chat, plugin):
    chat.configure(type="counting", tools=[])
    threads = set()
    chat.session.subscribe(lambda event: threads.add(threading.current_thread()))
    chat.session.wire.listener = lambda *_: threads.add(threading.current_thread())
    [reply] = (await chat.say("1000")).messages
    assert reply.text.split() == [str(number) for number in range(1000)]
    assert [turn.text for turn in chat.session.wire.turns_of(reply)] == ["as sent", "." * 1000]
    assert threads == {threading.current_thread()}


async def test_a_provider_that_never_pauses_can_be_stopped(chat, plugin):
    chat.configure(type="counting", tools=[])
    turn = asyncio.create_task(chat.say(str(10**7)))
    await until(lambda: len(plugin.seen) > 1000)
    await stop(turn)
    assert len(plugin.seen) - len(chat.texts()[-1].split()) <= 512
