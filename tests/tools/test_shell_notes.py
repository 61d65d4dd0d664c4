"""What a command cannot do without a terminal, or leave behind, is said in its result."""

import psutil
import pytest

from agentdesk import ToolError
from tests.support.builtin_tools import builtin_tools, until_ended
from tests.support.tool_context import FakeContext


@pytest.fixture
def context(workspace):
    (workspace / "site/old pages").mkdir(parents=True)
    (workspace / "activate").write_text("A=1\n")
    return FakeContext(workspace)


@pytest.fixture
def shell(home):
    return builtin_tools(home)["shell"]


@pytest.fixture
def run(context, shell):
    return lambda command: context.call(shell, command=command)


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        ("cd site", "site"),
        ("cd -P site/ && ls", "site"),
        ("cd site || exit; false", "site"),
        ("pushd site >/dev/null; cd 'old pages' # there", "'site/old pages'"),
        ("mkdir new && cd new", "new"),
        ('D=site; cd "$D"; pwd', '"$D"'),
        ("cd /", "/"),
    ],
)
async def test_a_change_of_folder_is_said_not_to_last(context, run, command, folder):
    note = f"[cd does not last. To work there, begin each command with `cd {folder} &&`.]"
    assert (await run(command)).text.splitlines()[-1] == note
    assert (await run("pwd")).text == f"{context.workspace}\n"


@pytest.mark.parametrize(
    ("command", "step"),
    [
        ("export MODE=fast", "export MODE=fast"),
        ("MODE=fast # for later", "MODE=fast"),
        (". ./activate && echo $A", ". ./activate"),
        ("source activate", "source activate"),
    ],
)
async def test_a_setting_is_said_not_to_last(run, command, step):
    assert f"\n[`{step}` does not last." in (await run(command)).text


@pytest.mark.parametrize(
    "command",
    [
        "(cd site && ls); echo $(cd site; pwd); cd site | cat",
        "cd site & wait",
        "cd site; ls; cd ..",
        "cd site; cd -; pushd site; popd",
        "cd missing; cd .",
        "for d in s*; do cd $d; cd ..; done",
        "echo cd site; f() { cd site; }",
        "A=1 true; B=2; echo $B; export -p >/dev/null",
        "echo '\"editor.wrap\": false'; cat python",
        "echo a > >(cat)",
    ],
)
async def test_a_command_that_leaves_nothing_behind_gets_no_note(run, command):
    assert "[" not in (await run(command)).text


@pytest.mark.parametrize(
    "start", ["nohup sleep 600 &>/dev/null & disown", "set -m; sleep 600 >&- 2>&- & :"]
)
async def test_a_silent_background_process_is_said_to_have_ended(run, start):
    pid, note = (await run(f"{start}; echo $!")).text.splitlines()
    assert "end with the command" in note
    if psutil.pid_exists(int(pid)):
        await until_ended(psutil.Process(int(pid)))


async def test_a_detached_process_is_not_said_to_have_ended(run):
    pid, note = (await run("setsid sleep 600 & echo $!")).text.splitlines()
    psutil.Process(int(pid)).kill()
    assert "still running" in note


@pytest.mark.external
async def test_in_the_sandbox_a_detached_process_ends_too(context, run):
    context.agent.sandbox = True
    assert (await run("echo a")).text == "a\n"
    assert "end with the command" in (await run("setsid sleep 600 &>/dev/null &")).text


@pytest.mark.parametrize("command", ["git commit --amend --allow-empty", "git rebase -i --root"])
async def test_git_opens_no_editor_and_the_advice_works(context, run, command):
    waits = "sleep 600;:"
    context.variables |= dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR"), waits)
    settings = {"user.name": "A", "user.email": "a@example.com", "sequence.editor": waits}
    configure = "; ".join(f"git config {name} '{value}'" for name, value in settings.items())
    await run(f"git init; {configure}; git add .; git commit -m first")
    result = await run(command)
    assert result.error
    assert "begin with GIT_EDITOR=true" in result.text
    assert (await run(f"GIT_EDITOR=true {command}")).error is None


def test_an_editor_is_refused_unless_it_is_scripted(context, shell):
    with pytest.raises(ToolError, match="vim needs a terminal"):
        context.review(shell, command="cd site && /usr/bin/vim index.html")
    for command in ("vim -es -c wq a", "vi a < keys", "echo :q | vi a", "which vim"):
        assert context.review(shell, command=command).summary == command


@pytest.mark.parametrize(
    ("command", "instead"),
    [("python a.py", "python3"), ("/usr/bin/env python", "python3"), ("pip", "python3 -m pip")],
)
async def test_python3_is_named_where_it_is_the_only_one(context, run, tmp_path, command, instead):
    context.variables |= {"PATH": str(tmp_path), "LC_ALL": "C"}
    assert "python3" not in (await run(command)).text
    (tmp_path / "python3").touch(0o755)
    assert (await run(command)).text.endswith(f"Run it again with {instead}.]")


async def test_a_script_that_is_not_executable_is_given_its_interpreter(run, workspace):
    (workspace / "a.sh").write_text("echo hi")
    assert (await run("LC_ALL=C ./a.sh")).text.endswith("as in `bash ./a.sh`.]")


async def test_a_progress_bar_comes_as_its_last_state(run):
    result = await run(r"for n in {1..500}; do printf '\r\e[32m%d of 500\e[0m' $n; done")
    assert result.text == "500 of 500"
