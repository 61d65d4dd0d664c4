import asyncio
import json
import threading
import time

import pytest

from agentdesk import Plan, PlanSession, SessionBusyError, StepStatus
from tests.support.command_line import write_agent
from tests.support.plans import LIST, TEXT, echo, errors, schema, states, write_plan
from tests.support.scripted_server import Fail, Pause

ITEMS = {
    "sessions": {"each": {"iterateOn": "['a', 'b', 'c']", "prompt": "{{ .it }}"}},
    "schema": schema(all=("each", LIST)),
}


def one(**session):
    return {"sessions": {"one": {"prompt": "go"} | session}, "schema": schema(a=("one", TEXT))}


async def test_a_plan_that_is_built_in_python_runs(bench, server):
    plan = Plan(
        system_prompt="Speak {{ .params.tongue }}.",
        sessions={"one": PlanSession(prompt="first"), "free": PlanSession(prompt="second")},
        schema=schema(a=("one", TEXT)),
    )
    run = await bench.plans.run(bench.plans.create(plan, {"tongue": "Welsh"}))
    assert (run.info.state, run.result) == ("done", {"a": "first", "free": ["second"]})
    assert "Speak Welsh." in server.requests[0].messages[0]["content"]
    assert [len(request.messages) for request in server.requests] == [2, 2]
    assert bench.desk.store.sessions.newest() == []


async def test_iterations_fill_the_servers_slots_and_merge_in_order(bench, server, home):
    write_agent(home, server.act_as_llamacpp(slots=3), type="llamacpp")
    together, last_done = threading.Barrier(3, timeout=30), threading.Event()

    def answer(request):
        together.wait()
        assert request.text == "c" or last_done.wait(30)
        return echo(request)

    def listen(event):
        if isinstance(event, StepStatus) and (event.index, event.state) == (2, "done"):
            last_done.set()

    server.always(answer)
    bench.create(**ITEMS)
    assert (await bench.resume(listener=listen)).result == {"all": ["a", "b", "c"]}


async def test_no_more_requests_are_open_than_there_are_workers(bench, server):
    free, pair = threading.Semaphore(2), threading.Barrier(2, timeout=30)

    def answer(request):
        assert free.acquire(blocking=False)
        pair.wait()
        time.sleep(0.1)  # Time for a third to arrive, if one were sent.
        free.release()
        return "ok"

    server.always(answer)
    session = {"iterateOn": "[1, 2, 3, 4, 5, 6]", "prompt": "go"}
    run = await bench.run(sessions={"each": session}, workers=2)
    assert (run.result, len(server.requests)) == ({"each": ["ok"] * 6}, 6)


async def test_a_session_starts_as_soon_as_what_it_needs_has_ended(bench, server):
    slow = Pause()

    def answer(request):
        if request.text.endswith("after"):
            slow.release()
        return [slow, echo(request)] if request.text == "slow" else echo(request)

    server.always(answer)
    sessions = {
        "slow": {"prompt": "slow"},
        "fast": {"prompt": "fast"},
        "after": {"prompt": "after", "context": True, "dependsOn": [{"session": "fast"}]},
        "reader": {"prompt": "{{ .context.slow }}{{ .context.after }}{{ .context.later }}"},
        "later": {"prompt": "later"},
    }
    run = await bench.run(sessions=sessions, workers=4)
    assert run.result["reader"] == ["[slow][after]<no value>"]
    (seen,) = [request.text for request in server.requests if request.text.endswith("after")]
    assert '"fast"' in seen and "later" not in seen


async def test_iterations_that_read_their_own_results_take_turns(bench):
    session = {"iterateOn": "[1, 2, 3]", "prompt": "{{ .it }}{{ or .context.all `` }}"}
    run = await bench.run(**ITEMS | {"sessions": {"each": session}}, workers=4)
    assert run.result == {"all": ["1", "2[1]", "3[1 2[1]]"]}


async def test_a_false_expression_skips_a_session_and_its_dependants(bench):
    sessions = {
        "last": {"prompt": "last", "dependsOn": [{"session": "maybe"}]},
        "first": {"prompt": "first"},
        "maybe": {"prompt": "maybe", "dependsOn": [{"expression": "'first' not in context"}]},
        "none": {"prompt": "none", "iterateOn": "[]"},
    }
    run = await bench.run(sessions=sessions, workers=4)
    assert (run.info.state, run.result) == ("done", {"first": ["first"]})
    assert states(run) == {"first": "done", "maybe": "skipped", "last": "skipped", "none": "done"}


async def test_a_failed_attempt_tells_the_model_what_was_wrong(bench, server):
    server.reply('{"a": 5}')
    server.reply(Fail(400, "not now"))
    server.reply('{"a": "right", "foreign": 1}')
    assert (await bench.run(**one(attempts=3))).result == {"a": "right"}
    assert len(server.requests) == 3
    assert server.requests[2].text.count("5 is not of type 'string'") == 1


async def test_a_timeout_holds_for_each_attempt(bench, server):
    server.always(Pause())
    assert "timed out after 50ms" in errors(await bench.run(**one(timeout="50ms")))
    server.always(echo)
    server.reply(Pause())
    assert (await bench.run(**one(timeout="1s", attempts=10))).result == {"a": "go"}


async def test_the_plan_itself_fills_a_property_that_has_a_value(bench, server):
    row = {"properties": {"from": {"x-value": "$(it)"}, "n": {}}, "required": ["from", "n"]}
    server.always('{"all": [{"n": 1}]}')
    run = await bench.run(**ITEMS | {"schema": schema(all=("each", LIST | {"items": row}))})
    assert run.result == {"all": [{"from": item, "n": 1} for item in "abc"]}
    assert "from" not in json.dumps(server.requests[0].body["response_format"])


async def test_one_failed_item_keeps_the_others_and_is_all_that_resume_does(bench, server):
    server.always(lambda request: "no" if request.text == "b" else echo(request))
    after = {"after": {"prompt": "{{ len .context.all }}"}, "apart": {"prompt": "apart"}}
    run = await bench.run(**ITEMS | {"sessions": ITEMS["sessions"] | after})
    assert (run.info.state, run.result) == ("failed", {"all": ["a", "c"], "apart": ["apart"]})
    assert states(run) == {"each": "failed", "after": "blocked", "apart": "done"}
    (bench.workspace / "plan.yaml").write_text("changed since")
    server.always(echo)
    run = await bench.resume()
    assert run.result == {"all": ["a", "b", "c"], "after": ["3"], "apart": ["apart"]}
    assert [request.text for request in server.requests[4:]] == ["b", "3"]


async def test_a_server_that_only_fails_is_not_sent_every_item(bench, server):
    server.always(Fail(400, "gone"))
    session = {"iterateOn": "vars.many", "prompt": "go"}
    run = await bench.run(sessions={"each": session}, vars={"many": list(range(50))})
    assert len(server.requests) == 20 and "30 were left untried" in errors(run)


async def test_a_run_has_one_worker_at_a_time_and_can_be_cancelled(bench, server):
    server.reply(echo)
    server.reply(pause := Pause())
    bench.create(**ITEMS)
    task = asyncio.create_task(bench.resume())
    await asyncio.to_thread(pause.reached.wait, 30)
    so_far = bench.plans.state(bench.run_id)
    assert (so_far.info.state, so_far.result) == ("running", {"all": ["a"]})
    assert [step.state for step in so_far.steps] == ["running", "done", "running", "queued"]
    with pytest.raises(SessionBusyError):
        await bench.resume()
    with pytest.raises(SessionBusyError):
        bench.plans.delete(bench.run_id)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert [(run.state, run.done, run.total) for run in bench.plans.runs()] == [("stopped", 1, 3)]
    assert (await bench.resume()).result == {"all": ["a", "b", "c"]}


async def test_a_session_may_name_its_agent(bench, server, home):
    write_agent(home, server, "poet", model="test-model", prompt="Rhyme.", tools=["shell"])
    path = write_plan(bench.workspace, **one(agent="poet", prePrompt="think"))
    await bench.plans.run(bench.plans.create(path, agent="helper"))
    assert all("Rhyme." in each.messages[0]["content"] for each in server.requests)
    assert [request.tools for request in server.requests] == [[], []]


async def test_deleting_a_run_removes_its_sessions(bench):
    await bench.run(**one(prompt="xyzzy", preCalls=[{"name": "list_files"}]))
    bench.plans.delete(bench.run_id)
    assert bench.plans.runs() == []
    assert bench.desk.store.database.value("SELECT count(*) FROM sessions") == 0
    assert b"xyzzy" not in bench.desk.database.read_bytes()


async def test_an_expression_that_fails_on_the_data_fails_only_its_session(bench):
    sessions = {"bad": {"prompt": "x", "iterateOn": "vars.none"}, "good": {"prompt": "y"}}
    run = await bench.run(sessions=sessions)
    assert json.dumps(run.result) == '{"good": ["y"]}' and "gives nil, not a list" in errors(run)
