import pytest

pytest_plugins = [
    "tests.support.llama_server",
    "tests.support.desks",
    "tests.support.apps",
    "tests.support.scripted_server",
    "tests.support.hub",
    "tests.support.extras",
    "tests.support.models",
    "tests.support.plugin_packages",
    "agentdesk.testing.fixtures",
]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has its own agentdesk home, and no port that discovery could look at."""
    folder = tmp_path / "home"
    folder.mkdir()
    (folder / "config.toml").write_text("[local]\ndiscovery_ports = []\nidle_seconds = 0\n")
    monkeypatch.setenv("AGENTDESK_HOME", str(folder))
    monkeypatch.setattr("agentdesk.store.reserve.RESERVE_BYTES", 1_000)  # Not 4 MB for each test.
    for key in ("OPENAI_API_KEY", "BRAVE_API_KEY", "AGENTDESK_TOOL"):
        monkeypatch.delenv(key, raising=False)
    return folder


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """An empty working folder."""
    folder = (tmp_path / "work").resolve()
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder
