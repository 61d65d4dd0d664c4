import tomllib

import pytest

from tests.support.command_line import write_agent

COMMENTED = '# Keep me.\ntype   = "llamacpp"  # and me\nmodel = "a.gguf"\n'


async def test_a_new_agent_is_filled_in_tested_and_saved(open_app, server, home):
    server.models = ["test-model", "larger"]
    server.always("OK")
    async with open_app(size=(120, 40)) as user:
        await user.send("/new-agent poet")
        await user.sees("Provider")
        await user.press("tab", "ctrl+l")
        await user.sees("larger")
        await user.send("larger")
        await user.sees_no("Type to search")
        await user.click("Sampling")
        await user.type("temperature = 0.2")
        await user.press("ctrl+r")
        await user.sees("larger answers")
        await user.click("read_file")
        await user.sees("[✓] read_file")
        await user.press("ctrl+s")
        await user.sees("● poet")
    saved = tomllib.loads((home / "agents/poet.toml").read_text())
    assert (saved["model"], saved["tools"]) == ("larger", ["read_file"])
    assert server.requests[-1].body["temperature"] == saved["sampling"]["temperature"] == 0.2


async def test_a_file_with_comments_opens_as_text_and_is_saved_verbatim(open_app, home):
    path = home / "agents/noted.toml"
    path.write_text(COMMENTED)
    async with open_app(agent_id="tester") as user:
        await user.send("/edit-agent noted")
        await user.sees("# Keep me.", "has comments")
        await user.type("# New.")
        await user.press("enter", "ctrl+s")
        await user.until(lambda: not user.in_dialog)
    assert path.read_text() == f"# New.\n{COMMENTED}"


async def test_a_mistake_keeps_the_form_open_and_the_file_unchanged(open_app, home):
    path = home / "agents/noted.toml"
    path.write_text(COMMENTED)
    async with open_app(agent_id="tester") as user:
        await user.send("/edit-agent noted")
        await user.sees("has comments")
        await user.type("promt = 1")
        await user.press("enter", "ctrl+s")
        await user.sees("`promt`")
        await user.press("escape")
        await user.sees("Leave without saving?")
        await user.press("y")
        await user.until(lambda: not user.in_dialog)
    assert path.read_text() == COMMENTED


async def test_an_edit_made_outside_meanwhile_is_not_overwritten_unasked(open_app, home):
    path = home / "agents/noted.toml"
    path.write_text(COMMENTED)
    async with open_app(agent_id="tester") as user:
        await user.send("/edit-agent noted")
        await user.sees("has comments")
        path.write_text('model = "theirs"\n')
        await user.press("ctrl+s")
        await user.sees("changed outside")
    assert "theirs" in path.read_text()


async def test_agents_are_duplicated_and_deleted_and_outside_ones_appear(open_app, home):
    async with open_app(size=(120, 40), agent_id="tester") as user:
        (home / "agents/noted.toml").write_text(COMMENTED)
        await user.sees("noted")
        await user.send("/copy-agent noted")
        await user.sees("noted-copy")
        await user.press("enter")
        await user.sees("has comments")
        await user.press("ctrl+s")
        await user.sees("● noted-copy")
        await user.send("/drop-agent noted")
        await user.sees("Delete noted?")
        await user.press("y")
        await user.until(lambda: not (home / "agents/noted.toml").exists())
    assert (home / "agents/noted-copy.toml").read_text() == COMMENTED


@pytest.mark.parametrize("key", [{"api_key_env": "MINE"}, {"api_key_command": "echo made-up"}])
async def test_a_key_does_not_follow_to_another_server(open_app, server, home, monkeypatch, key):
    monkeypatch.setenv("MINE", "made-up")
    path = write_agent(home, server, base_url="https://former.invalid", **key)
    server.always("OK")
    async with open_app(agent_id="tester", size=(120, 40)) as user:
        await user.send("/edit-agent helper")
        await user.sees("Provider", "former.invalid")
        await user.dialog()
        user.app.screen.query_one("#base_url").value = server.url
        await user.press("ctrl+r")
        await user.sees("for the former server")
        await user.press("ctrl+r")
        await user.sees("test-model answers")
        await user.press("ctrl+s")
        await user.until(lambda: not user.in_dialog)
    assert not any(request.headers["Authorization"] for request in server.log)
    assert "api_key" not in path.read_text()


async def test_a_new_agent_keeps_the_settings_of_its_model_but_no_rights(open_app, server, home):
    write_agent(home, server, "base", context_size=1234, allow=["shell"])
    (home / "config.toml").write_text('[keys]\n"agent.form.save" = "f9"\n')
    async with open_app(agent_id="base") as user:
        await user.send("/new-agent poet")
        await user.sees("Provider", "f9 save")
        await user.press("f9")
        await user.until(lambda: not user.in_dialog)
    saved = tomllib.loads((home / "agents/poet.toml").read_text())
    assert saved == {"type": "openai-compatible", "base_url": server.url, "context_size": 1234}


async def test_what_is_typed_right_after_tab_reaches_the_next_field(open_app, home):
    async with open_app() as user:
        await user.send("/new-agent poet")
        await user.dialog()
        await user.burst(*["tab"] * 4, *"Rhyme")
        await user.press("ctrl+s")
        await user.until(lambda: not user.in_dialog)
    assert tomllib.loads((home / "agents/poet.toml").read_text())["prompt"].endswith("Rhyme")
