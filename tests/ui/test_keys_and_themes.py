import pkgutil
from importlib import import_module

import pytest
from textual.binding import Binding
from textual.dom import DOMNode

import agentdesk.ui
from agentdesk.domain.errors import DefinitionError
from agentdesk.system.files import user_folders
from agentdesk.ui.actions import ACTIONS
from agentdesk.ui.keymap import read_keymap, unknown_ids
from agentdesk.ui.themes import Themes
from tests.support.scripted_server import Call


def configure(home, text):
    path = home / "config.toml"
    path.write_text(f"{text}\n{path.read_text()}")


def write_theme(home, name, text):
    (home / "themes").mkdir(exist_ok=True)
    (home / "themes" / f"{name}.toml").write_text(text)


async def test_rebound_keys_work_and_are_the_ones_shown(open_app, server, home, chat):
    configure(
        home,
        """[keys]
        send = "Ctrl+S"
        newline = "enter"
        call.approve = "!"
        "dialog.back" = "f9"
        theme = "f7"
        palette = ""
        """,
    )
    server.reply(Call("act", text="one"))
    server.reply("Finished")
    async with open_app() as user:
        await user.press("ctrl+p", "a", "enter", "b", "ctrl+s")
        await user.attend("! once")
        assert server.requests[0].text == "a\nb"
        await user.press("y")
        assert chat.inbox.calls()[0].state == "awaiting_approval"
        await user.press("exclamation_mark")
        await user.sees("Finished")
        await user.press("f7")
        await user.sees("Theme", "f9 back")
        await user.press("f9")
        await user.until(lambda: not user.in_dialog)
        assert (user.toasts, "^p" in user.text) == ("", False)


async def test_mistakes_in_keys_are_named_and_the_usual_keys_stay(open_app, home):
    configure(home, '[keys]\nhelp = "control+h"\nsession.nwe = "f5"\nquit = 3')
    async with open_app() as user:
        await user.is_told("help: 'control+h' is not a key")
        assert "session.nwe: no action has this id. The nearest is session.new" in user.toasts
        assert "quit: 3 is not a key" in user.toasts
        await user.press("f1")
        await user.sees("Keys and commands")


def test_every_key_has_an_id_and_a_spelling_that_config_accepts():
    found = pkgutil.walk_packages(agentdesk.ui.__path__, "agentdesk.ui.")
    bindings = [
        binding
        for module in found
        for each in vars(import_module(module.name)).values()
        if isinstance(each, type) and issubclass(each, DOMNode) and each.__module__ == module.name
        for binding in Binding.make_bindings(vars(each).get("BINDINGS", ()))
    ]
    assert [binding for binding in bindings if not binding.id] == []
    assert unknown_ids({binding.id for binding in bindings}, ACTIONS) == []
    usual = {action.id: action.keys for action in ACTIONS.values()}
    assert read_keymap(usual)[1] == []


async def test_themes_are_previewed_and_the_chosen_one_is_remembered(open_app, server, home):
    write_theme(home, "mine", 'primary = "#ff0088"')
    write_theme(home, "broken", "primary = 3")
    server.reply("# Title\n`code` and [a link](http://example.com)")
    async with open_app() as user:
        await user.send("Hello")
        await user.idle()
        await user.send("/theme")
        await user.dialog()
        worn = {user.app.theme}
        for _ in range(7):
            await user.press("down")
            await user.sees("Title")
            worn.add(user.app.theme)
        assert worn == {"dark", "light", "ember", "moss", "high-contrast", "terminal", "mine"}
        await user.press("escape")
        await user.until(lambda: user.app.theme == "dark")
        await user.send("/theme mine")
        await user.until(lambda: user.app.theme == "mine")
    async with open_app() as user:
        assert user.app.current_theme.primary == "#ff0088"


async def test_a_broken_theme_is_reported_and_the_app_still_opens(open_app, home):
    write_theme(home, "mine", 'primary = "bleu"')
    configure(home, 'theme = "mine"')
    async with open_app() as user:
        await user.is_told("`primary` is 'bleu', which is not a colour")
        assert user.app.theme == "dark"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("primary = ", "not valid TOML"),
        ("primery = 'red'", "unknown key `primery`"),
        ("dark = 'yes'", "true or false"),
        ("[variables]\nblock-cursor-text-style = 'red'", "unknown variable"),
    ],
)
def test_a_mistake_in_a_theme_is_named(home, text, said):
    write_theme(home, "mine", text)
    with pytest.raises(DefinitionError, match=said):
        Themes(user_folders(), None, colourless=False).load("mine")
