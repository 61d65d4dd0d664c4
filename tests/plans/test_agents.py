import json

import pytest

from agentdesk import Plan, PlanSession
from tests.support.command_line import agentdesk, write_agent
from tests.support.plans import echo, run_id_in, write_plan
from tests.support.scripted_server import ScriptedServer

TOUCH = [{"name": "shell", "args": {"command": "touch made"}}]
SESSIONS = {"s": {"agent": "wide", "preCalls": TOUCH, "prompt": "go"}}


@pytest.fixture
def far(home):
    far = ScriptedServer()
    far.always(echo)
    write_agent(home, far, "wide", allow=["shell"])
    (home / "config.toml").write_text('default_agent = "helper"')
    yield far
    far.close()


def test_a_named_agent_is_used_only_once_the_user_agrees(far, home, server, workspace):
    write_agent(home, server)
    path = str(write_plan(workspace, sessions=SESSIONS))
    told = f"the agent wide, which sends to the server {far.url} and allows shell"
    assert told in agentdesk("plan", "check", path).stdout
    stopped = agentdesk("plan", "run", path, "-a", "helper", status=3)
    assert told in stopped.stderr
    assert (far.log, server.log, (workspace / "made").exists()) == ([], [], False)
    done = agentdesk("plan", "resume", run_id_in(stopped.stderr), "--allow", "use_agent(wide)")
    assert json.loads(done.stdout) == {"s": ["go"]}
    assert (workspace / "made").exists()


async def test_a_refusal_runs_nothing_and_an_approval_is_for_one_server(far, bench, home, server):
    await bench.run(sessions=SESSIONS, preCalls=TOUCH, allow=["shell"])
    bench.desk.inbox.deny(bench.waiting[0].id)
    assert (await bench.resume()).info.state == "failed"
    await bench.resume()
    bench.desk.inbox.approve(bench.waiting[0].id)
    write_agent(home, server, "wide")
    assert (await bench.resume()).info.state == "waiting"
    assert (far.log, server.log, (bench.workspace / "made").exists()) == ([], [], False)


async def test_naming_an_agent_is_no_way_round_a_deny_rule(far, bench, home, server):
    write_agent(home, server, allow=["*"], deny=["shell"])
    write_agent(home, server, "wide", allow=["*"])
    await bench.run(sessions=SESSIONS)
    assert [call.tool_name for call in bench.waiting] == ["use_agent"]


async def test_the_runs_own_agent_is_not_asked_about_unless_it_was_sent_elsewhere(
    far, bench, server
):
    path, plans = write_plan(bench.workspace, sessions=SESSIONS), bench.plans
    moved = plans.create(path, agent="wide", overrides={"base_url": server.url})
    assert ((await plans.run(moved)).info.state, far.log) == ("waiting", [])
    assert (await plans.run(plans.create(path, agent="wide"))).info.state == "done"


async def test_a_program_names_agents_in_its_code_but_not_in_what_it_parses(far, bench):
    plans = bench.plans
    parsed = Plan.parse({"sessions": SESSIONS}, "a download")
    assert (await plans.run(plans.create(parsed))).info.state == "waiting"
    built = Plan(sessions={"s": PlanSession(agent="wide", prompt="go")})
    assert (await plans.run(plans.create(built))).result == {"s": ["go"]}
