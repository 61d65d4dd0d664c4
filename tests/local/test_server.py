"""Real servers. Most run a tiny random model, which loads at once."""

import asyncio
import os
import subprocess
import sys
from contextlib import aclosing, suppress
from unittest.mock import Mock

import httpx
import psutil
import pytest

from agentdesk.domain.config import LocalConfig
from agentdesk.domain.errors import ModelError, ProviderError
from agentdesk.domain.specs import AgentSpec
from agentdesk.engine.desk import Desk
from agentdesk.local import registry
from agentdesk.local.launch import server_program
from agentdesk.local.pull import delete_model
from agentdesk.local.server import serve_model
from tests.support.hub import tiny_llama
from tests.support.provider_runs import prompt

CLIENT = """
import asyncio, sys
from agentdesk.domain.config import LocalConfig
from agentdesk.domain.specs import AgentSpec
from agentdesk.local.server import serve_model
from agentdesk.system.files import user_folders

config = LocalConfig(llama_server="embedded", idle_seconds=float(sys.argv[1]))
endpoint = asyncio.run(serve_model(AgentSpec(), user_folders(), config, lambda event: None))
print(endpoint.base_url, *{"httpx", "numpy", "psutil", "xllamacpp"} & set(sys.modules), flush=True)
sys.stdin.read()
"""
on_both = pytest.mark.parametrize(
    "program", ["embedded", pytest.param("external", marks=pytest.mark.external)], indirect=True
)


@pytest.fixture
def program(request):
    external = getattr(request, "param", None) == "external"
    return os.environ["AGENTDESK_TEST_LLAMA_SERVER"] if external else "embedded"


@pytest.fixture(autouse=True)
async def tiny(hub, pull, folders):
    hub.publish("o/tiny", tiny_llama())
    yield await pull("o/tiny")
    registry.unload(folders)


@pytest.fixture
def serve(folders, program):
    async def serve(idle_seconds=0, report=lambda event: None, **spec):
        config = LocalConfig(llama_server=program, idle_seconds=idle_seconds)
        return await serve_model(AgentSpec(**spec), folders, config, report)

    return serve


@pytest.fixture
def start_client():
    clients = []

    def start(idle_seconds):
        command = [sys.executable, "-c", CLIENT, str(idle_seconds)]
        pipe = subprocess.PIPE
        clients.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))
        return clients[-1]

    yield start
    for client in clients:
        client.communicate() if client.returncode is None else client.stdout.close()


def ask(endpoint, path, body=None):
    headers = {"Authorization": f"Bearer {endpoint.api_key}"}
    with httpx.Client(headers=headers, trust_env=False, verify=False, timeout=120) as client:
        return client.request("POST" if body else "GET", endpoint.base_url + path, json=body).json()


def processes(folders):
    """The supervisor and the server."""
    [entry] = registry.entries(folders)
    return [psutil.Process(pid) for pid, _ in entry.read().processes]


async def ended(*processes):
    async with asyncio.timeout(30):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                while process.status() != psutil.STATUS_ZOMBIE:
                    await asyncio.sleep(0.01)


@pytest.mark.model
@on_both
async def test_the_converted_model_answers(serve, small_model):
    events = []
    settings = {"context_size": 512, "server": {"args": ["-t", "1"]}}
    endpoint = await serve(model=str(small_model), report=events.append, **settings)
    question = {"role": "user", "content": "What is the capital of France?"}
    body = {"messages": [question], "temperature": 0, "max_tokens": 8}
    reply = ask(endpoint, "/v1/chat/completions", body)
    assert "Paris" in reply["choices"][0]["message"]["content"]
    assert events[0].text == "Loading the model"


@on_both
async def test_the_agents_settings_reach_the_server(serve, workspace):
    (workspace / "t.jinja").write_text("mine{% for m in messages %}{{ m.content }}{% endfor %}")
    args = ["--top_k=7", "--chat-template-file", "t.jinja"]
    endpoint = await serve(context_size=512, server={"slots": 3, "gpu_layers": 0, "args": args})
    props = ask(endpoint, "/props")
    assert (props["default_generation_settings"]["n_ctx"], props["total_slots"]) == (512, 3)
    assert props["default_generation_settings"]["params"]["top_k"] == 7
    assert props["chat_template"].startswith("mine")


@on_both
async def test_the_server_is_private(serve, folders, workspace, monkeypatch):
    monkeypatch.setenv("MY_PROVIDER", "sk-provider")
    (workspace / "psutil.py").write_text("raise SystemExit('imported from the working folder')")
    endpoint = await serve()
    supervisor, server = processes(folders)

    refused = httpx.post(f"{endpoint.base_url}/tokenize", json={"content": "a"}, trust_env=False)
    assert refused.status_code == 401
    assert {each.laddr.ip for each in server.net_connections()} == {"127.0.0.1"}
    for process in (supervisor, server):
        assert endpoint.api_key not in str(process.cmdline())
        assert "sk-provider" not in str(process.environ())
    for path in (*folders.logs.iterdir(), *(folders.data / "servers").iterdir()):
        assert endpoint.api_key.encode() not in path.read_bytes()
    [entry] = registry.entries(folders)
    assert os.stat(os.path.dirname(entry.read().address)).st_mode & 0o077 == 0  # noqa: PTH116, PTH120
    assert entry.log.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("arg", ["--host", "--host=x", "--api_key", "--api-key-file", "--tools"])
async def test_arguments_cannot_open_the_server_up(serve, folders, arg):
    with pytest.raises(ModelError, match=r"`server\.args` cannot have --"):
        await serve(server={"args": [arg]})
    assert registry.entries(folders) == []


@on_both
async def test_a_failure_is_told_with_its_cause(serve, tiny, workspace):
    with pytest.raises(ModelError, match="--bogus"):
        await serve(server={"args": ["--bogus"]})
    (workspace / "cut.gguf").write_bytes(tiny.path.read_bytes()[:-5000])
    with pytest.raises(ModelError, match="corrupted or incomplete"):
        await serve(model="cut.gguf")
    (workspace / "text.gguf").write_text("hello")
    with pytest.raises(ModelError, match="not a GGUF"):
        await serve(model="text.gguf")


async def test_a_llama_server_on_the_path_is_preferred(folders, tmp_path, monkeypatch):
    script = tmp_path / "llama-server"
    script.write_text("#!/bin/sh\necho '0.1 E failed to allocate buffer'\nexit 1\n")
    script.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert server_program(LocalConfig()) == str(script)
    with pytest.raises(ModelError, match=r"failed to allocate buffer\. Memory"):
        await serve_model(AgentSpec(), folders, LocalConfig(), lambda event: None)
    with pytest.raises(ModelError, match="cannot be run"):
        server_program(LocalConfig(llama_server="missing"))


async def test_racing_processes_share_a_server_that_ends_when_they_are_killed(
    start_client, folders
):
    clients = [start_client(0) for _ in range(3)]
    [said] = {client.stdout.readline() for client in clients}
    url, *heavy_imports = said.split()
    assert heavy_imports == []
    running = processes(folders)
    for client in clients:
        assert httpx.get(f"{url}/health", trust_env=False).is_success
        client.kill()
        client.wait()
    await ended(*running)
    assert registry.entries(folders) == []


async def test_an_idle_server_is_joined_and_later_makes_room(start_client, serve, folders):
    first = start_client(600).communicate()[0]
    running = processes(folders)
    assert start_client(600).communicate()[0] == first
    await serve(context_size=256)
    await ended(*running)


async def test_a_model_stays_while_a_task_needs_it_and_no_longer(serve, folders):
    turn_ends = asyncio.Event()
    started = asyncio.Queue()

    async def turn():
        started.put_nowait(await serve(context_size=256))
        await turn_ends.wait()

    task = asyncio.create_task(turn())
    first = await started.get()
    running = processes(folders)
    second = await asyncio.create_task(serve(context_size=512))
    assert ask(first, "/props")["default_generation_settings"]["n_ctx"] == 256
    turn_ends.set()
    await task
    await ended(*running)
    assert await serve(context_size=512) == second


@on_both
@pytest.mark.parametrize("victim", [0, 1], ids=["supervisor", "server"])
async def test_a_crash_leaves_no_orphan_and_the_next_turn_restarts(serve, folders, victim):
    first = await serve()
    running = processes(folders)
    running[victim].kill()
    await ended(running[victim])
    second = await serve()
    assert second != first
    assert ask(second, "/health") == {"status": "ok"}
    await ended(*running)


@pytest.mark.parametrize(
    ("victim", "cause"),
    [(0, "supervised it was killed"), (1, r"signal 9 \(Killed\)\. Memory")],
    ids=["supervisor", "server"],
)
async def test_a_killed_server_is_reported_with_its_cause_and_log(folders, victim, cause):
    async with aclosing(Desk.user().providers.connection(AgentSpec())) as connection:
        await connection.open()
        [entry], running = registry.entries(folders), processes(folders)
        running[victim].kill()
        await ended(*running)
        with pytest.raises(ProviderError, match=f"model server stopped: .*{cause}") as failure:
            await connection.stream(prompt("Hi"), Mock(begun=False))
    assert str(entry.log) in failure.value.hint


async def test_cancelling_a_load_ends_the_server(folders, tmp_path):
    script = tmp_path / "slow-server"
    script.write_text("#!/bin/sh\nexec sleep 600\n")
    script.chmod(0o700)
    config = LocalConfig(llama_server=str(script), idle_seconds=0)
    task = asyncio.create_task(serve_model(AgentSpec(), folders, config, lambda event: None))
    while not registry.entries(folders) or len(running := processes(folders)) < 2:
        await asyncio.sleep(0.01)
    task.cancel()
    await ended(*running)
    assert task.cancelled()


async def test_deleting_a_model_unloads_it(serve, folders, tiny):
    await serve(idle_seconds=600)
    running = processes(folders)
    assert registry.loaded_models(folders) == [tiny.path]
    delete_model(folders, "o/tiny")
    assert registry.loaded_models(folders) == []
    await ended(*running)
