"""A git command that only reads starts nothing that the repository names."""

import shutil
import subprocess

import pytest

from tests.support.builtin_tools import builtin_tools
from tests.support.tool_context import FakeContext

# `spy` notes that it ran. `repo` makes a repository in which the file `a` has changed.
SET_UP = r"""
printf '#!/bin/sh\necho "$0" >> "$HOME/ran"\n' > ~/spy; chmod +x ~/spy
printf '[user]\nname = a\nemail = a@a\n' > ~/.gitconfig
repo() {
    git init -q --template=; echo old > a; echo same > b
    git add . 2>/dev/null; git commit -qm first; echo new > a; touch -t 200001010000 b
    echo '* diff=x filter=x=y' > .gitattributes
}
"""
NESTED = """mkdir -p 'sü"b/in'; (cd s*/in; repo); (cd s*; repo); repo
git -C s*/in config filter.x=y.clean ~/spy; git -C s* config core.fsmonitor ~/spy"""
SIGNED = r"""repo; git config gpg.program ~/spy; git config log.showSignature true
git update-ref HEAD $(git cat-file commit HEAD |
    awk '{print} /^committer/ {print "gpgsig -----BEGIN PGP SIGNATURE-----"}' |
    git hash-object -wt commit --stdin)"""
PARTIAL = """repo; git config remote.o.promisor true; git config remote.o.url .
git config remote.o.uploadpack ~/spy
rm -f .git/objects/$(git rev-parse HEAD:a | sed 's,..,&/,')"""
MONITORED = "repo; git config core.fsmonitor ~/spy"


@pytest.fixture
def run(home, workspace, tmp_path, monkeypatch):
    """Runs the script, and then the command as a tool. Gives its text, and whether the spy ran."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_NO_LAZY_FETCH"):
        monkeypatch.delenv(name, raising=False)

    async def run(script, command):
        subprocess.run(["bash", "-ec", SET_UP + script], check=True)
        result = await FakeContext(workspace).call(builtin_tools(home)["shell"], command=command)
        return result.text, (tmp_path / "ran").exists()

    return run


@pytest.mark.parametrize(
    ("script", "command", "shown"),
    [
        (MONITORED, "git status -s", " M a"),
        (MONITORED, f"{shutil.which('git')} status -s", " M a"),
        (MONITORED, "cd ..; env 'g'it -C work ls-files -m", "a"),
        (f"{MONITORED}; git config --global alias.st status", "git st -s", " M a"),
        ("repo; mkdir .git/hooks; cp ~/spy .git/hooks/post-index-change", "git status -s", " M a"),
        ("repo; git config diff.external ~/spy", "git diff", "+new"),
        ("repo; git config diff.x.command ~/spy", "git diff", "+new"),
        ("repo; git config diff.x.textconv ~/spy", "git log -p; git blame a", "+old"),
        ("repo; git config core.pager ~/spy; git config pager.log ~/spy", "git -p log", "first"),
        (
            "repo; git config include.path ../more; git config -f more filter.x=y.process ~/spy"
            "; git config filter.x=y.required true",
            "git diff",
            "+new",
        ),
        (
            "repo; git config man.viewer v; git config man.v.cmd ~/spy",
            "git status --help >/dev/null; echo ended",
            "ended",
        ),
        (NESTED, "git status -s", " M a"),
        (SIGNED, "git log", "first"),
        (PARTIAL, "git show", "not allowed"),
    ],
)
async def test_reading_starts_nothing_that_the_repository_names(run, script, command, shown):
    text, spied = await run(script, command)
    assert not spied
    assert shown in text


async def test_the_users_own_programs_still_run_and_what_is_ignored_is_named(run):
    script = "repo; git config --global diff.x.textconv 'tr a-z A-Z <'"
    text, spied = await run(f"{script}; git config diff.x.textconv ~/spy", "git diff")
    assert ("+NEW" in text, "diff.x.textconv" in text, spied) == (True, True, False)


async def test_a_command_that_writes_keeps_the_repositorys_hooks(run):
    script = "repo; mkdir .git/hooks; cp ~/spy .git/hooks/pre-commit"
    text, spied = await run(
        script, "git status && git commit -am b; git rev-parse --git-path hooks"
    )
    assert spied
    assert text.endswith(".git/hooks\n")
