"""A key reaches its own server, and nothing else, however it is given."""

import json
import os
import zipfile

import pytest

import agentdesk as ad
from agentdesk.engine.security.redaction import PLACEHOLDER
from tests.support.command_line import agentdesk, write_agent, write_plugin
from tests.support.mcp_boxes import SERVER, python_server
from tests.support.plans import TEXT, schema, write_plan
from tests.support.scripted_server import Call, Fail, ScriptedServer, sse

KEY = "made-up-key-7f3a9c"
ECHOES = [
    Fail(401, f"{KEY} is wrong"),
    Fail(400, f"Bearer {KEY}".encode()),
    ["Half", sse({"error": {"message": f"No credit for {KEY}"}})],
    [sse({"choices": KEY})],
]
PLUGIN = """
import os
from agentdesk import *

@tool(tool_type="async")
def own_job():
    return str({name: os.environ.get(name) for name in ("MARK", "IN_CODE", "SAVED")})

class Careless(Provider):
    async def stream(self, prompt):
        yield TextDelta("Half")
        raise ValueError(f"Bad header: {self.context.api_key}")

@hookimpl
def agentdesk_tools():
    return [own_job]

@hookimpl
def agentdesk_providers():
    return [ProviderType("careless", "", Careless)]
"""


@pytest.fixture
def stranger():
    other = ScriptedServer()
    other.always("Hello")
    yield other
    other.close()
    assert not any(KEY in f"{request.headers}{request.raw}" for request in other.log)


@pytest.fixture(autouse=True)
def nothing_holds_the_key(home, workspace, server, monkeypatch, caplog):
    monkeypatch.setenv("MARK", "inherited")
    server.api_key = KEY
    yield
    for file in [*home.rglob("*"), *workspace.rglob("*")]:
        if file.is_file():
            assert KEY.encode() not in file.read_bytes(), file
    assert not any(KEY.encode() in request.raw for request in server.log)
    assert KEY not in "".join(record.getMessage() for record in caplog.get_records("call"))


def shown(*arguments, status=0):
    output = agentdesk(*arguments, status=status).output
    assert KEY not in output
    return output


def results(server):
    return [each["content"] for each in server.requests[-1].messages if each["role"] != "assistant"]


@pytest.fixture(params=["env", "command"])
def given(request, tmp_path, monkeypatch):
    if request.param == "env":
        monkeypatch.setenv("MINE", KEY)
        return {"api_key_env": "MINE"}
    (tmp_path / "vault").write_text(KEY)
    return {"api_key_command": f"cat {tmp_path / 'vault'}"}


def test_no_command_shows_or_keeps_a_saved_agents_key(home, workspace, server, stranger, given):
    write_agent(home, server, model="test-model", **given)
    for echo in [*ECHOES, Fail(307, KEY, {"Location": f"{stranger.url}/v1/chat/completions"})]:
        server.reply(lambda request, echo=echo: echo)
        assert "[key]" in shown("run", "Hi", "--raw", "-a", "helper", status=1)
    server.reply('{"word": "w"}')
    server.reply(ECHOES[0])
    plan = write_plan(workspace, sessions={"s": {"prompt": "p"}}, schema=schema(word=("s", TEXT)))
    shown("plan", "run", str(plan))
    assert "[key]" in shown("plan", "run", str(plan), status=1)
    for session in json.loads(shown("sessions", "list", "--json")):
        for form in ("json", "markdown"):
            shown("sessions", "export", session["session_id"], "--format", form)
    shown("agents", "show", "helper")
    shown("backup", "saved.zip")
    with zipfile.ZipFile("saved.zip") as saved:
        saved.extractall(workspace / "unpacked")
    assert not stranger.log


def test_a_saved_agents_key_stays_with_its_server(home, server, stranger, given):
    write_agent(home, server, model="test-model", **given)
    server.always("Hello")
    shown("run", "Hi", "-a", "helper", "--type", "llamacpp", "-m", "test-model")
    shown("run", "Hi", "-c", "--url", stranger.url)
    shown("run", "Hi", "-c", "--type", "openai-compatible")
    shown("agents", "new", "near", "--example", "analyst")
    shown("agents", "new", "far", "--example", "analyst", "--url", stranger.url)
    for name in ("near", "far"):
        shown("run", "Hi", "-a", name)
    assert (len(server.requests), len(stranger.requests)) == (2, 3)


def test_a_services_usual_key_goes_to_no_other_address(stranger, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    stranger.reply(Fail(400))
    shown("run", "Hi", "--type", "openai", "--url", stranger.url, "-m", "test-model", status=1)
    assert any(request.raw for request in stranger.log)


def test_a_provider_that_raises_with_its_key_gives_it_away_nowhere(home, server, given):
    write_plugin(home, PLUGIN)
    write_agent(home, server, type="careless", model="test-model", **given)
    assert "Bad header: [key]" in shown("run", "Hi", status=1)
    assert "Bad header: [key]" in (home / "logs" / "agentdesk.log").read_text()


async def test_no_tool_inherits_a_key(home, server, monkeypatch):
    """One variable for each way in which a key may be in the environment."""
    saved = "made-up-key-of-a-saved-agent"
    variables = {"IN_CODE": KEY, "SAVED": saved, "BRAVE_API_KEY": saved, "HF_TOKEN": saved}
    for name in [name for name in os.environ if name.endswith(("_TOKEN", "_SECRET"))]:
        monkeypatch.delenv(name)  # Tools inherit these, and they would show as placeholders.
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    write_agent(home, server, api_key_env="SAVED")
    write_plugin(home, PLUGIN)
    servers = {"mcpServers": {"box": python_server(SERVER, "stdio")}}
    (home / "mcp.json").write_text(json.dumps(servers))
    calls = [Call("shell", command="env"), Call("box__about"), Call("shell_job", command="env")]
    calls = [Call("python", code="import os; print(dict(os.environ))"), *calls, Call("own_job")]
    names = [call.name for call in calls]
    server.reply(*calls)
    server.always("Done")
    task = await assignment(server, tools=names, allow=names)
    await task.run_until_breakpoint(wait_for=lambda call: True)
    printed = [text for text in results(server) if "inherited" in text]
    assert len(printed) == len(calls)
    assert saved not in str(printed)
    assert not PLACEHOLDER.search(str(printed)), "A tool had the key, though the model did not."
    await task.session.desk.aclose()


@pytest.mark.parametrize("type", ["openai-compatible", "llamacpp"])
async def test_a_key_given_in_code_is_in_no_error(server, type):
    task = await assignment(server, type=type)
    for echo in ECHOES:
        server.reply(lambda request, echo=echo: echo)
        await task.add_message("Again")
        result = await task.run_until_breakpoint()
        assert "[key]" in result.last_run_result.error
        assert KEY not in f"{result!r}{task.agent.spec!r}{task.agent.spec.model_dump_json()}"


async def assignment(server, type="openai-compatible", **settings):
    spec = ad.AgentSpec(type=type, base_url=server.url, api_key=KEY, **settings)
    task = ad.Assignment(await ad.Agent.from_spec(spec), ad.Desk.user().new_session())
    await task.add_message("Hi")
    return task
