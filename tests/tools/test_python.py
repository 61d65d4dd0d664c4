import asyncio
import time
from pathlib import Path

import psutil
import pytest

from agentdesk_tools import process
from agentdesk_tools.python import kernel, tool
from tests.support.builtin_tools import (
    builtin_tools,
    call_in_another_process,
    cancel,
    until,
    until_ended,
)
from tests.support.tool_context import FakeContext

SOCKET_FOLDER = "import os, ipykernel; os.path.dirname(ipykernel.get_connection_file())"


@pytest.fixture
def context(workspace):
    return FakeContext(workspace)


@pytest.fixture
async def python(home):
    python = builtin_tools(home)["python"]
    yield python
    await python.aclose()


async def cancel_once_running(context, python, code):
    context.printed = ""
    task = asyncio.create_task(context.call(python, code=code))
    await context.until_printed("running")
    await cancel(task)


def test_no_pattern_can_allow_code(context, python):
    review = context.review(python, code="print(1)", restart=True)
    assert review.opaque
    assert not review.patterns
    assert (review.previews[0].text, review.previews[0].title) == (
        "print(1)",
        "Runs in agentdesk's own Python. Restarts Python first",
    )


async def test_a_session_keeps_its_state_through_errors_and_interrupts(
    context, python, monkeypatch
):
    async def run(code):
        return await context.call(python, code=code)

    (context.workspace / "ipykernel_launcher.py").write_text("raise SystemExit(9)")
    (context.workspace / "mine.py").write_text("n = 20")
    assert "just started" in (await run("x")).text
    assert (
        await run("from mine import n\nx = n + 1\nprint('hi', end='')\nx * 2")
    ).text == "hi\n42\n"
    assert (await run("Out[2] + 1")).text == "43\n"

    assert "number of items" in (await run("len?")).text

    failed = await run("print('before')\n1 / 0")
    assert failed.error == "ZeroDivisionError: division by zero"
    assert failed.text.startswith("before\n")
    assert "1 / 0" in failed.text
    assert "\x1b" not in failed.text
    assert "StdinNotImplemented" in (await run("input()")).error

    await cancel_once_running(context, python, "print('running', flush=True)\nwhile True: pass")
    assert "variables are kept" in context.printed
    monkeypatch.setattr(process, "OUTPUT_LIMIT", 10_000)
    flood = await run("while True: print('y' * 99)")
    assert len(flood.text) == 10_000
    assert "variables are kept" in flood.error
    assert (await run("x")).text == "21\n"

    folder = Path((await run(SOCKET_FOLDER)).text.strip("'\n"))
    assert folder.stat().st_mode & 0o777 == 0o700
    assert any(path.is_socket() for path in folder.iterdir())
    assert not list(folder.rglob("*.sqlite"))
    await python.aclose()
    assert not folder.exists()


async def test_every_kind_of_message_from_the_kernel_is_understood(context, python):
    async def run(code):
        return await context.call(python, code=f"from IPython.display import *\n{code}")

    assert "UsageError" in (await run("%nonesuch")).error
    assert (await run("display(Markdown('**a**'), JSON({'b': 1}))")).text == '**a**\n{"b": 1}\n'
    assert (await run("display(1, display_id=True).update(2)")).text == "1\n2\n"
    odd = await run("display({'image/png': 'a'}, {'text/plain': 5}, raw=True)")
    assert odd.text == "[A picture was left out: it is damaged.]\n5\n"
    await run("exit()")
    assert "restarted because the code ended it" in (await run("1")).text


async def test_a_burst_of_output_is_not_lost_while_the_host_is_busy(context, python):
    def stall(text):
        while not (context.workspace / "finished").exists():
            time.sleep(0.01)

    context.output = stall
    code = "for n in range(3000): print(n, flush=True)\nopen('finished', 'w').close()"
    result = await asyncio.wait_for(context.call(python, code=code), 60)
    assert result.text.split() == [str(n) for n in range(3000)]


async def test_a_plot_comes_back_as_an_attachment(context, python):
    result = await context.call(python, code="import matplotlib.pyplot as p; p.plot([1, 3]);")
    [plot] = result.files
    assert context.attached[plot.id].startswith(b"\x89PNG")
    assert plot.file_name in result.text


async def test_the_model_is_told_whenever_state_is_lost(context, python, monkeypatch, tmp_path):
    async def told(why, **arguments):
        code = "print('x' in dir()); x = 1; import os; print(os.getcwd())"
        text = (await context.call(python, code=code, **arguments)).text
        return why in text and text.endswith(f"False\n{context.workspace}\n")

    monkeypatch.setattr(kernel, "INTERRUPT_SECONDS", 0.3)
    deaf = (
        "import signal, time; signal.signal(2, signal.SIG_IGN); print('running'); time.sleep(600)"
    )
    await cancel_once_running(context, python, deaf)
    assert "variables are gone" in context.printed
    assert await told("would not stop")
    assert await told("you asked", restart=True)
    context.workspace = tmp_path
    assert await told("workspace")
    crashed = await context.call(python, code="os._exit(7)")
    assert "status 7" in crashed.error
    assert "variables are gone" in crashed.error


async def test_sessions_share_nothing_and_idle_kernels_are_bounded(context, python, monkeypatch):
    monkeypatch.setattr(tool, "IDLE_KERNELS", 1)
    first = psutil.Process(int((await context.call(python, code="import os; os.getpid()")).text))
    other = FakeContext(context.workspace, "other")
    assert (await other.call(python, code="'os' in dir()")).text == "False\n"
    await until_ended(first)
    assert "other sessions" in (await context.call(python, code="1")).text


async def test_the_kernel_and_its_folder_go_when_the_host_is_killed(home, workspace):
    code = SOCKET_FOLDER.replace("; ", "; print(os.getpid(), ") + ", flush=True)\nwhile True: pass"
    with call_in_another_process(home, workspace, "python", code=code) as host:
        pid, folder = host.stdout.readline().split()
        running = psutil.Process(int(pid))
        host.kill()
    await until_ended(running)
    await until(lambda: not Path(folder).exists())
