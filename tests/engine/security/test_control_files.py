"""No rule allows a write that would make an allowed command run another program."""

import os
import subprocess
import sysconfig

import pytest

from tests.support.scripted_server import Call


@pytest.fixture
def state_of(chat, workspace, tmp_path, monkeypatch):
    """Runs the shell script, and then has the model write to the path under a bare rule."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{workspace / 'bin'}{os.pathsep}{os.environ['PATH']}")
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)

    async def write(script, path):
        subprocess.run(["sh", "-ec", script], check=True, capture_output=True)
        chat.configure(allow=["write_file"])
        chat.server.reply(Call("write_file", path=path, content="x"))
        await chat.add()
        await chat.assignment().run_once()
        return chat.states()[-1]

    return write


WORKTREE = """git init ../main; cd ../main; git config core.hooksPath checks
git -c user.name=a -c user.email=a@a commit --allow-empty -m a; git worktree add ../work"""
BARE = """git init ../a; git -C ../a -c user.name=a -c user.email=a@a commit --allow-empty -m a
git clone --bare ../a bare; git -C bare worktree add tree"""


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("git init", ".git/config"),
        ("git init", ".GIT/hooks/pre-commit"),
        ("", "vendor/lib/.git/config"),
        ("", "sub/.git"),
        ("", ".git. /config"),
        ("", ".hg/hgrc"),
        ("", "sub/HEAD"),
        ("git init; ln -s .git/config notes", "notes"),
        ("git init --bare sub/store", "sub/store/config"),
        ("git init --separate-git-dir store", "store/config"),
        ("mkdir store; ln -s store .git", "store/config"),
        ("git init; rm -r .git/hooks; ln -s ../checks .git/hooks", "checks/pre-commit"),
        ("git init; ln -s ../../check.sh .git/hooks/pre-commit", "check.sh"),
        ("git init; git config core.hooksPath 'my hooks'", "my hooks/pre-commit"),
        ("git init; git config core.hooksPath .husky/_", ".husky/pre-commit"),
        ("git init; git config include.path ../a; git config -f a include.path b", "b"),
        ("git init; git config --global core.hooksPath checks", "checks/pre-commit"),
        (WORKTREE, "checks/pre-commit"),
        (BARE, "bare/hooks/pre-commit"),
        ("", "~/.gitconfig"),
        ("ln -s work/dotfile ../.gitconfig", "dotfile"),
        ("mkdir bin; cp /bin/sh bin/ls", "bin/ls"),
        ("", f"{sysconfig.get_path('purelib')}/never-written.pth"),
    ],
)
async def test_a_control_file_asks_whatever_the_rules(state_of, script, path):
    assert await state_of(script, path) == "awaiting_approval"


@pytest.mark.parametrize("path", [".gitignore", ".github/ci.yml", "config", "hooks/a", "bin/new"])
async def test_other_files_in_a_repository_do_not(state_of, path):
    assert await state_of("git init; git config include.path config", path) == "approved"


@pytest.mark.parametrize(
    "script",
    [
        "git init; git config core.hooksPath ''",
        "git config --global core.hooksPath ''",
        "git config --global projects.path '~/work'",
        BARE,
    ],
)
async def test_no_usual_set_up_makes_every_file_a_control_file(state_of, script):
    assert await state_of(script, "bare/tree/a.py") == "approved"
