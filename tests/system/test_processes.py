import os
import re
import sys
from pathlib import Path

import pytest

import agentdesk
from agentdesk.ui.clipboard import clipboard_programs


@pytest.fixture
def installed(workspace, tmp_path, monkeypatch):
    """The one real folder on PATH. The working folder holds a stranger's programs."""
    (folder := tmp_path / "bin").mkdir()
    for file in ("bash.cmd", "bash", "clip.exe", folder / "bash.exe", folder / "bash"):
        (workspace / file).touch(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join(["", ".", str(folder)]))
    monkeypatch.setenv("PATHEXT", ".CMD;.EXE")
    return folder


@pytest.mark.parametrize(("platform", "name"), [("linux", "bash"), ("win32", "bash.exe")])
def test_no_program_is_taken_from_the_working_folder(installed, monkeypatch, platform, name):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        assert clipboard_programs() == []
        assert agentdesk.find_program("bash") == str(installed / name)


def test_a_path_is_taken_as_it_is_given(installed, workspace):
    assert agentdesk.find_program("./bash") == str(workspace / "bash")
    assert agentdesk.find_program(str(installed / "bash"), []) == str(installed / "bash")


def test_the_product_has_no_other_look_up():
    root = Path(agentdesk.__file__).parents[2]
    files = [*root.glob("app/**/*.py"), *root.glob("plugins/**/*.py")]
    assert [file for file in files if re.search(rb"\bwhich\(", file.read_bytes())] == []
