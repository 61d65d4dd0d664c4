"""Settings in the environment that no client can be made with. Nothing is connected to."""

import pytest

from agentdesk import IngestError, ProviderError, ServerConnection
from agentdesk.domain.errors import AgentdeskError
from agentdesk.domain.folders import Folders
from agentdesk.local.discovery import identify
from agentdesk.local.pull import pull_model
from agentdesk.net import download as downloads

URL = "https://models.invalid"


@pytest.fixture(
    params=[
        {"https_proxy": "nonsense://user:secret@proxy.invalid"},
        {"https_proxy": "http://user:secret@proxy.invalid:port"},
    ],
    ids=["scheme", "port"],
    autouse=True,
)
def settings(request, monkeypatch):
    for name, value in ({"no_proxy": ""} | request.param).items():
        monkeypatch.setenv(name, value)
    return request.param


async def explained(kind, work):
    with pytest.raises(kind, match="HTTPS_PROXY") as caught:
        await work
    assert "secret" not in f"{caught.value} {caught.value.__cause__}"


async def test_a_provider_explains_them():
    await explained(ProviderError, ServerConnection(URL, None).fetch(URL))


async def test_the_first_run_explains_them():
    await explained(ProviderError, identify(URL))


async def test_a_pull_explains_them(home, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", URL)
    await explained(AgentdeskError, pull_model(Folders(home, home), "o/r", print))


async def test_a_download_explains_them(tmp_path, settings, monkeypatch):
    monkeypatch.setattr(downloads, "_route", lambda url: ([], settings["https_proxy"]))
    await explained(IngestError, downloads.download(URL, tmp_path / "page", limit=9, timeout=20))
