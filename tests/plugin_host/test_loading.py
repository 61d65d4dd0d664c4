import sys

import pytest

from agentdesk import DefinitionError, Desk, NotFoundError
from agentdesk.plugin_host import event_loops, loading
from agentdesk.plugin_host.report import survey, unread_tables
from tests.support.desks import PROBES

HOOK = "from agentdesk import hookimpl\n@hookimpl\n"


@pytest.fixture
def install(home):
    (home / "plugins").mkdir()
    return lambda name, source: (home / "plugins" / f"{name}.py").write_text(source)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_library", "absent_library"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(1)", "SystemExit"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        (HOOK + "def agentdesk_tools(): return 1 / 0", r"ZeroDivisionError.*broken.py, line 3"),
        (PROBES.replace("Job()]", "Act()]"), "two named 'act'"),
        (HOOK + "def agentdesk_tools(): return ['text']", "no Tool"),
        (HOOK + "def agentdesk_tolls(): return []", "agentdesk_tolls"),
    ],
)
def test_a_broken_plugin_is_reported_and_skipped(install, source, cause):
    install("broken", source)
    install("probes", PROBES)
    host = Desk().plugins
    assert {"act", "shell"} <= host.tools().keys()
    (failed,) = [report.plugin for report in survey(host) if report.error]
    assert failed.name == "broken"
    with pytest.raises(NotFoundError, match=cause):
        host.tool("its_tool")


def test_a_broken_entry_point_is_skipped(tmp_path, monkeypatch):
    (info := tmp_path / "stranger-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: stranger\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[agentdesk]\nstranger = absent_library\n")
    monkeypatch.syspath_prepend(tmp_path)
    host = Desk().plugins
    assert [report.plugin.origin for report in survey(host) if report.error] == ["stranger"]
    assert "shell" in host.tools()


def test_the_users_plugins_can_be_left_out(install):
    install("probes", PROBES)
    assert Desk(built_in_only=True).plugins.tools().keys() & {"act", "shell"} == {"shell"}


def test_plugins_never_load_from_the_working_folder(workspace):
    for folder in (workspace, workspace / "plugins", workspace / ".agentdesk" / "plugins"):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "probes.py").write_text(PROBES)
    assert "act" not in Desk().plugins.tools()


def test_a_plugin_does_not_displace_a_built_in_tool(install):
    install("probes", PROBES.replace("Act", "Shell"))
    assert type(Desk().plugins.tools()["shell"]).__module__.startswith("agentdesk_tools")


async def test_a_tool_that_fails_to_close_does_not_keep_the_others_open(install, workspace):
    closing = "async def aclose(self): open(self.spec.name, 'w').close(); 1 / 0"
    install("probes", PROBES.replace("@property", f"{closing}\n    @property"))
    desk = Desk()
    desk.plugins.tools()
    await desk.aclose()
    assert {path.name for path in workspace.iterdir()} == {"act", "job"}


HANGING = "import threading\nrelease = threading.Event()\n"


@pytest.mark.parametrize("rest", ["release.wait()", HOOK + "def agentdesk_tools(): release.wait()"])
def test_a_plugin_that_hangs_is_given_up_on(install, monkeypatch, rest):
    monkeypatch.setattr(loading, "PATIENCE_SECONDS", 1)
    install("hanging", HANGING + rest)
    install("probes", PROBES)
    host = Desk().plugins
    assert "act" in host.tools()
    sys.modules["agentdesk_plugin_hanging"].release.set()
    with pytest.raises(NotFoundError, match="hanging failed: It did not load within 1 s"):
        host.provider("its_provider")


async def test_a_tool_that_hangs_while_closing_is_left(install, monkeypatch):
    closing = "async def aclose(self): await asyncio.Event().wait()"
    install("probes", PROBES.replace("@property", f"{closing}\n    @property"))
    desk = Desk()
    assert "act" in desk.plugins.tools()
    monkeypatch.setattr(event_loops, "CLEAN_UP_SECONDS", 0.01)
    await desk.aclose()


def test_a_plugin_that_is_off_is_not_imported_and_a_running_desk_follows(install, workspace):
    install("probes", PROBES + "open('imported', 'w').close()")
    desk, other = Desk(), Desk()
    other.switches.turn(other.installed.named("probes").full_name, on=False)
    assert not survey(desk.plugins)[-1].enabled
    with pytest.raises(NotFoundError, match="probes is switched off"):
        desk.plugins.tool("act")
    assert not (workspace / "imported").exists()
    other.switches.turn("probes@file", on=True)
    assert desk.plugins.tool("act")


def test_a_file_that_is_named_like_a_built_in_plugin_has_its_own_switch(install):
    install("tools", PROBES)
    desk = Desk()
    with pytest.raises(DefinitionError, match="tools@agentdesk-tui or tools@file"):
        desk.installed.named("tools")
    desk.switches.turn(desk.installed.named("tools@file").full_name, on=False)
    assert desk.plugins.tools().keys() & {"act", "shell"} == {"shell"}


def test_clashes_are_reported_where_they_can_be_mended(install, package):
    reader = "def agentdesk_ingesters(): return [Ingester('mine', ('.pdf',), print)]"
    package("first", PROBES, helper="")
    package("second", f"from agentdesk import Ingester\n{HOOK}{reader}", helper="")
    install("third", PROBES.replace("Job", "Shell"))
    assert {each.plugin.name: each.clashes for each in survey(Desk().plugins) if each.clashes} == {
        "second": [
            "Its agent helper is not used: the plugin first has one too.",
            "It takes over the reader of .pdf files from ingest.",
        ],
        "third": [
            "Its tool act is not used: the plugin first has one too.",
            "Its tool shell is not used: the plugin tools has one too.",
        ],
    }


def test_only_a_table_that_is_nobodys_counts_as_unread(home):
    (home / "config.toml").write_text("[plugins.mcp]\n[plugins.brave_search]\n[plugins.brave]\n")
    host = Desk().plugins
    assert unread_tables(host, survey(host)) == ["brave"]
