import asyncio
from dataclasses import replace

import pytest
from textual.screen import Screen
from textual.widgets import OptionList, Static

from agentdesk.domain.specs import AgentSpec
from agentdesk.engine.desk import Desk
from agentdesk.engine.providers.connection import Providers
from agentdesk.local.discovery import ServerOffer
from agentdesk.local.library import list_models
from agentdesk.local.offers import download_offers
from agentdesk.ui.app import DeskApp
from agentdesk.ui.dialogs.dialog import Dialog
from agentdesk.ui.first_run import screen
from agentdesk.ui.first_run.offer_list import OfferList
from agentdesk.ui.first_run.screen import FirstRunScreen
from agentdesk.ui.options import Launch
from tests.support.apps import running_app
from tests.support.hub import gguf_bytes, tiny_llama
from tests.support.web_server import Page

RECOMMENDED = download_offers()[0].name
REPO = RECOMMENDED.partition(":")[0]


class FirstRunApp(DeskApp):
    """The screen alone, in the app's theme."""

    def __init__(self):
        super().__init__(Launch())
        self.desk = Desk()
        self.first_run = FirstRunScreen(self.desk)
        self.results = []

    def get_default_screen(self):
        return Screen()

    def on_mount(self):
        self.push_screen(self.first_run, self.results.append)

    @property
    def status(self):
        return str(self.first_run.query_one("#status", Static).content)

    @property
    def rows(self):
        return [str(option.prompt) for option in self.first_run.query_one(OfferList).options]


@pytest.fixture(autouse=True)
def caches(tmp_path, monkeypatch, hub):
    """Nothing of the real user's is found. Gives llama.cpp's cache."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hf"))
    monkeypatch.setenv("LLAMA_CACHE", str(tmp_path / "llama"))
    (tmp_path / "llama").mkdir()
    return tmp_path / "llama"


@pytest.fixture
def discovered(home, server):
    port = server.url.rpartition(":")[2]
    (home / "config.toml").write_text(f"[local]\ndiscovery_ports = [{port}]\n")
    return server


async def until(pilot, condition):
    async with asyncio.timeout(30):
        while not condition():
            await pilot.pause(0.01)


async def choose(pilot, text):
    await until(pilot, lambda: any(text in row for row in pilot.app.rows))
    offers = pilot.app.first_run.query_one(OfferList)
    offers.highlighted = next(n for n, row in enumerate(pilot.app.rows) if text in row)
    await pilot.press("enter")


async def answer(pilot, text):
    await until(pilot, lambda: isinstance(pilot.app.screen, Dialog) and pilot.app.focused)
    pilot.app.focused.value = text
    await pilot.pause()
    await pilot.press("enter")


async def saved(pilot):
    await until(pilot, lambda: pilot.app.results)
    [spec] = pilot.app.results
    assert pilot.app.desk.agents.get(spec.id) == spec
    return spec


def stall_download(hub):
    hub.publish(REPO, {"m-Q4_K_M.gguf": gguf_bytes(5_000_000)})
    hub.pages[f"/{REPO}/resolve/main/m-Q4_K_M.gguf"] = Page(
        gguf_bytes(2_000_000), headers={"Content-Length": 5_000_000}, stall=True
    )


async def test_a_running_llamacpp_is_one_key_away(discovered, hub):
    discovered.act_as_llamacpp()
    async with FirstRunApp().run_test() as pilot:
        await until(pilot, lambda: "Running now" in pilot.app.rows)
        await pilot.press("enter")
        assert await saved(pilot) == AgentSpec(id="assistant", base_url=discovered.url)
    assert hub.requests == []


async def test_a_new_user_goes_from_the_first_screen_to_an_answer(discovered, workspace):
    discovered.act_as_llamacpp().reply("Welcome aboard")
    async with running_app() as user:
        await user.sees("Running now")
        await user.press("enter")
        await user.sees("Write a message to assistant")
        await user.send("Hello")
        await user.sees("Welcome aboard")


async def test_one_of_a_servers_models_is_picked_by_typing(discovered):
    discovered.models = ["llama", "qwen[/x]:4b", "qwen[b:9b"]
    async with FirstRunApp().run_test() as pilot:
        await choose(pilot, "3 models")
        await until(pilot, lambda: isinstance(pilot.app.screen, Dialog))
        await pilot.press("q", "down", "enter")
        spec = await saved(pilot)
    assert (spec.type, spec.model) == ("openai-compatible", "qwen[b:9b")


async def test_a_file_is_chosen_with_the_mouse(caches):
    (caches / "[bold]m.gguf").write_bytes(gguf_bytes())
    async with FirstRunApp().run_test() as pilot:
        await until(pilot, lambda: "[bold]m" in pilot.app.rows[1])
        await pilot.pause()
        await pilot.click(OfferList, offset=(6, 2))
        assert (await saved(pilot)).model == str(caches / "[bold]m.gguf")


async def test_a_late_find_does_not_move_the_users_highlight():
    async with FirstRunApp().run_test() as pilot:
        await pilot.press("down")
        offers = pilot.app.first_run.query_one(OfferList)
        offers.add_offers(ServerOffer("http://late", "llamacpp", (), wants_key=False))
        assert offers.offer_at(offers.highlighted) == download_offers()[1]


async def test_a_url_that_wants_a_key_gets_a_variables_name(server, monkeypatch):
    server.api_key = "sk-right"
    monkeypatch.setenv("WRONG", "sk-wrong")
    monkeypatch.setenv("RIGHT", "sk-right")
    async with FirstRunApp().run_test() as pilot:
        for typed, said in (("sk-right", "No environment variable"), ("WRONG", "refused the key")):
            await choose(pilot, "URL")
            await answer(pilot, server.url)
            await answer(pilot, typed)
            await until(pilot, lambda said=said: said in pilot.app.status)
            assert "sk-" not in pilot.app.status
        await choose(pilot, "URL")
        await answer(pilot, server.url.removeprefix("http://") + "/v1/")
        await answer(pilot, "RIGHT")
        spec = await saved(pilot)
    assert (spec.base_url, spec.api_key_env) == (f"{server.url}/v1", "RIGHT")
    assert spec.model == "test-model"


async def test_openai_is_asked_nothing_until_it_is_picked(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    server.models = ["gpt-a", "gpt-b"]
    app = FirstRunApp()
    list_there, there = Providers.list_models, {"base_url": server.url}
    monkeypatch.setattr(
        Providers, "list_models", lambda self, spec: list_there(self, spec.model_copy(update=there))
    )
    async with app.run_test() as pilot:
        await app.workers.wait_for_complete()
        assert server.log == []
        await choose(pilot, "OPENAI_API_KEY")
        await answer(pilot, "gpt-b")
        assert await saved(pilot) == AgentSpec(id="assistant", type="openai", model="gpt-b")


async def test_a_refused_download_returns_to_the_list(hub):
    hub.pages[f"/api/models/{REPO}/tree/main"] = Page(status=403)
    hub.publish("o/tiny", tiny_llama())
    async with FirstRunApp().run_test() as pilot:
        await pilot.press("enter")
        await until(pilot, lambda: "was refused" in pilot.app.status)
        await choose(pilot, "repository")
        await answer(pilot, "missing.gguf")
        await until(pilot, lambda: "There is no file" in pilot.app.status)
        await choose(pilot, "repository")
        await answer(pilot, "o/tiny")
        assert (await saved(pilot)).model == "o/tiny"


async def test_escape_cancels_a_download_and_then_leaves(hub):
    stall_download(hub)
    async with FirstRunApp().run_test() as pilot:
        await pilot.press("enter")
        await until(pilot, lambda: "2 MB of 5 MB" in pilot.app.status)
        await pilot.press("escape")
        await until(pilot, lambda: "Stopped" in pilot.app.status)
        assert isinstance(pilot.app.focused, OptionList)
        await pilot.press("escape")
        assert pilot.app.results == [None]
        assert pilot.app.desk.agents.ids() == list_models(pilot.app.desk.folders) == []


@pytest.mark.parametrize("download", [True, False])
async def test_quitting_half_way_saves_nothing(hub, download):
    stall_download(hub)
    async with running_app() as user:
        await user.click("recommended" if download else "URL")
        await user.sees("2 MB" if download else "The address")
        await user.burst("ctrl+q")
        await user.until(lambda: user.app.return_code == 0)
    assert Desk.user().agents.ids() == []


def test_the_list_looks_right(snap_compare, discovered, caches, monkeypatch):
    discovered.act_as_llamacpp()
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    (caches / "gemma-3-4b-it-Q4_K_M.gguf").write_bytes(gguf_bytes(3_000_000))
    server_on = screen.server_on

    async def at_a_steady_address(port):
        return replace(await server_on(port), url="http://127.0.0.1:8080")

    async def settle(pilot):
        await pilot.app.workers.wait_for_complete()

    monkeypatch.setattr(screen, "server_on", at_a_steady_address)
    assert snap_compare(FirstRunApp(), run_before=settle, terminal_size=(80, 24))


def test_a_download_looks_right(snap_compare, hub, monkeypatch):
    monkeypatch.setattr("textual.eta.ETA.get_eta", lambda self, time: 83)
    stall_download(hub)

    async def download(pilot):
        await pilot.press("enter")
        await until(pilot, lambda: "2 MB of 5 MB" in pilot.app.status)

    assert snap_compare(FirstRunApp(), run_before=download, terminal_size=(80, 24))
