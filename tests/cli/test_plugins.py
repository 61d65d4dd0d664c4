import json
import subprocess
import sys

import pytest

from agentdesk import AgentdeskError
from agentdesk.plugin_host.installer import Installer
from tests.support.command_line import agentdesk, as_json, write_agent, write_plugin
from tests.support.desks import PROBES
from tests.support.scripted_server import Call


def row(name):
    return next(each for each in as_json("plugins", "list") if each["name"] == name)


def test_a_new_plugin_installs_passes_its_tests_and_uninstalls(environment, workspace):
    agentdesk("plugins", "new", "my-notes")
    assert "my_notes_count" in environment.agentdesk("plugins", "install", "my-notes").stdout
    tested = environment.run("-m", "pytest", "-q", "-o", "pythonpath=", cwd=workspace / "my-notes")
    assert "5 passed" in tested.stdout
    environment.agentdesk("plugins", "uninstall", "my-notes")
    listed = json.loads(environment.agentdesk("plugins", "list", "--json").stdout)
    assert all(each["built_in"] for each in listed)


def test_a_plugin_cannot_bring_in_the_other_agentdesk(environment, workspace):
    agentdesk("plugins", "new", "needy")
    project = workspace / "needy" / "pyproject.toml"
    project.write_text(project.read_text().replace("ies = []", 'ies = ["agentdesk"]'))
    assert (
        "another-project" in environment.agentdesk("plugins", "install", "needy", status=1).stderr
    )


@pytest.mark.parametrize("name", ["1st", "two words", "a.b", "tools", "agentdesk-tui", "taken"])
def test_a_bad_name_writes_nothing(workspace, name):
    (workspace / "taken").mkdir()
    (workspace / "taken" / "README.md").write_text("Mine.")
    agentdesk("plugins", "new", name, status=1)
    assert [path.name for path in workspace.rglob("*")] == ["taken", "README.md"]


@pytest.mark.parametrize("spec", ["agentdesk", "AgentDesk_tui>=1", "agentdesk[x]", "--pre", " "])
def test_what_is_no_plugin_reaches_no_installer(workspace, monkeypatch, spec):
    monkeypatch.delattr(subprocess, "run")
    assert "is not a" in agentdesk("plugins", "install", "--", spec, status=1).stderr


@pytest.mark.parametrize(
    ("mark", "program"), [("pipx_metadata.json", "pipx"), ("uv-receipt.toml", "uv")]
)
def test_the_installer_that_made_the_environment_is_needed(tmp_path, monkeypatch, mark, program):
    (tmp_path / mark).touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(AgentdeskError, match=f"with {program}, which is not on PATH"):
        Installer.current().install(str(tmp_path), editable=False)


def test_only_packages_are_uninstalled(home):
    write_plugin(home, PROBES)
    assert "part of agentdesk" in agentdesk("plugins", "uninstall", "tools", status=1).stderr
    assert "mine.py" in agentdesk("plugins", "uninstall", "mine", status=1).stderr
    assert "no plugin 'yours'" in agentdesk("plugins", "uninstall", "yours", status=1).stderr


def test_switching_leaves_the_config_alone(home):
    write_plugin(home, PROBES)
    before = (home / "config.toml").read_bytes()
    agentdesk("--no-plugins", "plugins", "disable", "mine")
    assert (row("mine")["enabled"], row("mine")["tools"]) == (False, [])
    agentdesk("plugins", "enable", "mine")
    assert row("mine")["tools"] == ["act", "job"]
    assert (home / "config.toml").read_bytes() == before


def test_a_job_does_not_import_a_plugin_that_is_off(home, package, server, workspace):
    package("earlier", f"open({str(workspace / 'imported')!r}, 'w').close()")
    write_plugin(home, PROBES)
    write_agent(home, server, tools=["job"], allow=["job"])
    agentdesk("plugins", "disable", "earlier")
    server.reply(Call("job", text="it", until=True))
    server.reply("Done.")
    session_id = as_json("run", "Go", status=3)["session_id"]
    (workspace / "go").touch()
    agentdesk("resume", session_id, "--wait")
    assert server.requests[-1].text == "did it"
    assert not (workspace / "imported").exists()


def test_clashes_and_unread_tables_are_told(home):
    write_plugin(home, PROBES.replace("Job", "Shell"))
    (home / "config.toml").write_text("[plugins.mien]\n")
    clash = "Its tool shell is not used"
    assert clash in agentdesk("plugins", "list").stdout
    found = agentdesk("doctor").stdout
    assert f"plugin mine: {clash}" in found
    assert "reads [plugins.mien]" in found
