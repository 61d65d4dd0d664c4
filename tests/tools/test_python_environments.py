"""Which Python the tool uses, and what it gives back in each."""

import asyncio
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from agentdesk import EXTRAS, Desk, ToolError
from agentdesk_tools import process
from agentdesk_tools.python.environment import Environment
from tests.support.builtin_tools import builtin_tools, cancel
from tests.support.tool_context import FakeContext

PREFIX = "import sys; print(sys.prefix)"
CONFINED_OR_NOT = pytest.mark.parametrize(
    "sandbox", [False, pytest.param(True, marks=pytest.mark.external)]
)


@pytest.fixture
def context(workspace):
    return FakeContext(workspace)


@pytest.fixture
async def python(home):
    python = builtin_tools(home)["python"]
    yield python
    await python.aclose()


@pytest.fixture
def run(context, python):
    return lambda code: context.call(python, code=code)


@pytest.fixture
def title(context, python):
    return lambda: context.review(python, code="1").previews[0].title


def make_venv(folder):
    venv.create(folder, symlinks=True)
    return folder


def packages_of(folder):
    return Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))


@CONFINED_OR_NOT
async def test_the_workspaces_environment_is_named_used_and_left_as_it_was(
    context, run, title, sandbox
):
    context.agent.sandbox = sandbox
    folder = make_venv(context.workspace / ".venv")
    (packages_of(folder) / "theirs.py").write_text("n = 20")
    (context.workspace / "socket.py").write_text("raise SystemExit(9)")
    (context.workspace / "plain.py").write_text("m = 1")
    before = sorted(folder.rglob("*"))
    assert title().startswith("Runs in .venv/bin/python")
    assert (await run("import theirs, plain\nx = theirs.n + plain.m\nx * 2")).text == "42\n"
    mixed = f"import os; print('é', end=''); os.system('python -c \"{PREFIX}\"'); x"
    assert (await run(mixed)).text == f"é{folder}\n21\n"
    assert sorted(folder.rglob("*")) == before


async def test_it_keeps_its_state_through_errors_and_interrupts(context, run, monkeypatch):
    make_venv(context.workspace / "venv")
    assert (await run("x = 1; exit()")).error is None
    assert (await run("input()")).error.startswith(("EOFError", "ValueError"))
    task = asyncio.create_task(run("print('running')\nwhile True: pass"))
    await context.until_printed("running")
    await cancel(task)
    assert "variables are kept" in context.printed
    assert (await run("print('\\0' * 70_000); 'y' * 300_000")).text.count("y") == 300_000
    monkeypatch.setattr(process, "OUTPUT_LIMIT", 10_000)
    assert "variables are kept" in (await run("while True: print('y' * 99)")).error
    assert (await run("x")).text == "1\n"
    assert "status 7" in (await run("import os; os._exit(7)")).error


async def test_its_own_matplotlib_gives_plots(context, run):
    packages = packages_of(make_venv(context.workspace / ".venv"))
    (packages / "outer.pth").write_text(sysconfig.get_path("purelib"))
    result = await run("import matplotlib.pyplot as p; p.plot([1]); p.show(); p.plot([2]);")
    assert [context.attached[plot.id][:4] for plot in result.files] == [b"\x89PNG"] * 2
    assert result.text == "[Picture attached: plot-1.png]\n[Picture attached: plot-2.png]\n"
    assert not (await run("1")).files


@pytest.mark.parametrize("own", [True, False])
async def test_a_traceback_holds_only_the_models_and_the_workspaces_lines(context, run, own):
    if not own:
        make_venv(context.workspace / ".venv")
    (context.workspace / "mine.py").write_text("import json\ndef load():\n    json.loads('')")
    failed = await run("import mine\nmine.load()")
    assert failed.error.startswith("JSONDecodeError: Expecting value")
    assert failed.text == "  line 2: mine.load()\n  mine.py, line 3, in load: json.loads('')\n"
    assert (await run("def f(): f()\nf()")).text == "  line 2: f()\n  line 1, in f: def f(): f()\n"
    old = "import warnings; warnings.warn('old', DeprecationWarning); 1"
    assert (await run(old)).text == "1\n"
    assert (await run("1\nif x")).text == "  line 2: if x\n"


async def test_a_wrong_column_is_answered_with_the_real_ones(context, run):
    (context.workspace / "pandas.py").write_text("class DataFrame(dict): columns = ['day', 'mm']")
    failed = await run("import pandas; df = pandas.DataFrame(); df['rain']")
    assert failed.text.endswith("The columns of df: ['day', 'mm']\n")


async def test_a_review_starts_nothing_and_a_broken_environment_is_passed_over(context, run, title):
    program = context.workspace / ".venv/bin/python"
    program.parent.mkdir(parents=True)
    program.symlink_to("/no/such/python")
    passed_over = "Runs in agentdesk's own Python, as the workspace's .venv does not start"
    assert title() == passed_over
    program.unlink()
    program.write_text("#!/bin/sh\ntouch ran; exit 1")
    program.chmod(0o755)
    assert title() == "Runs in .venv/bin/python"
    assert not (context.workspace / "ran").exists()
    assert (await run(PREFIX)).text == f"[{passed_over}.]\n{sys.prefix}\n"
    assert title() == passed_over
    context.agent.python = ".venv"
    with pytest.raises(ToolError, match="status 1"):
        await run("1")


async def test_an_agent_chooses_and_a_change_restarts_the_kernel(context, run, title, tmp_path):
    own, other = make_venv(context.workspace / ".venv"), make_venv(tmp_path / "other")
    await run("1")
    shutil.rmtree(own)
    make_venv(own)
    assert "its environment changed, to .venv/bin/python" in (await run("1")).text
    for choice, prefix in [("../other", other), ("agentdesk", sys.prefix)]:
        context.agent.python = choice
        text = (await run(PREFIX)).text
        assert "environment changed" in text
        assert text.endswith(f"\n{prefix}\n")
    context.agent.python = str(other / "bin/python")
    assert title() == f"Runs in {other}/bin/python"
    context.agent.python = "nowhere"
    with pytest.raises(ToolError, match="no Python there"):
        title()


async def test_an_extra_is_asked_for_only_where_it_could_help(context, run):
    asked = []

    async def offer_extra(module):
        asked.append(module)
        return False

    context.offer_extra = offer_extra
    optional = "try: import reader\nexcept ImportError: raise ImportError('Get it.') from None"
    assert "[reader is missing from agentdesk's own Python." in (await run(optional)).text
    assert "missing" not in (await run("import json.nonesuch")).text
    make_venv(context.workspace / ".venv")
    assert "[pandas is missing from .venv/bin/python." in (await run("import pandas")).text
    assert asked == ["reader"]


@pytest.mark.external
async def test_a_confined_kernel_gets_an_extra_at_once_and_cannot_change_it(
    context, run, home, tiny_extra
):
    context.agent.sandbox = True
    assert "No module" in (await run("import tinyframes")).error
    await Desk().extras.install(EXTRAS["data"])
    assert (await run("import tinyframes; tinyframes.total(1, 2)")).text == "3\n"
    assert "Read-only" in (await run("open(tinyframes.__file__, 'w')")).error
    assert (await run(f"import os; os.listdir({str(home)!r})")).text == "['extras']\n"


@pytest.mark.external
async def test_a_copied_interpreter_outside_the_workspace_runs_confined(context, run, tmp_path):
    venv.create(tmp_path / "other", symlinks=False)
    context.agent.sandbox, context.agent.python = True, "../other"
    assert (await run(PREFIX)).text == f"{tmp_path / 'other'}\n"


def test_links_in_the_workspace_do_not_widen_the_sandbox(workspace, tmp_path):
    private = tmp_path / "private"
    (private / "bin").mkdir(parents=True)
    (private / "bin/key").touch()
    folder = make_venv(workspace / ".venv")
    shutil.rmtree(folder / "lib")
    (folder / "lib").symlink_to(private)
    (folder / "bin/python").unlink()
    (folder / "bin/python").symlink_to(private / "bin/key")
    (folder / "pyvenv.cfg").write_text(f"home = {private}/bin")
    assert Environment(folder / "bin/python", stamp=("", 0)).readable(workspace) == []
