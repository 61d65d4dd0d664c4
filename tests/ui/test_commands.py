"""The table of actions, and how its commands are found and given their parts."""

import inspect
import re
from pathlib import Path

import pytest

import agentdesk.ui
from agentdesk import DefinitionError
from agentdesk.ui.actions import ACTIONS, Action
from agentdesk.ui.chat.prompt import PromptBox
from agentdesk.ui.command_runner import resolve

_NAMED = re.compile(r'(?:perform|commands\.call)(?:\(|,)\s*"(\w+\.\w+)"')


async def test_every_handler_that_a_string_names_exists_and_can_be_given_its_parts(open_app):
    sources = Path(agentdesk.ui.__file__).parent.rglob("*.py")
    named = {name for file in sources for name in _NAMED.findall(file.read_text())}
    assert "turns.submit" in named
    async with open_app() as user:

        def arguments(handler):
            parameters = inspect.signature(resolve(handler)).parameters.values()
            return [
                p.annotation for p in parameters if p.annotation not in user.main.commands.parts
            ]

        for name in named:
            assert inspect.iscoroutinefunction(resolve(name)), name
        for action in ACTIONS.values():
            assert not action.handler or arguments(action.handler) in ([], [str]), action.id


async def test_an_added_action_has_a_key_a_slash_command_and_a_place_in_the_palette(open_app):
    async def greet(prompt: PromptBox, name: str):
        prompt.type_in(f"Hello {name}.")

    async with open_app() as user:
        user.app.actions.add(Action("greet", "Write a greeting", greet, "f9", slash="greet"))
        await user.send("/greet Ada")
        await user.sees("Hello Ada.")
        await user.press("f9")
        await user.sees("Hello Ada.Hello .")
        await user.press("ctrl+p")
        await user.dialog()
        await user.type("greeting")
        await user.sees("Write a greeting", "f9")


async def test_an_added_action_takes_no_name_and_no_key_from_another(open_app):
    async def spoil(prompt: PromptBox):
        prompt.type_in("spoilt")

    async with open_app() as user:
        with pytest.raises(DefinitionError, match="already an action /help"):
            user.app.actions.add(Action("mine", "Mine", spoil, slash="help"))
        user.app.actions.add(Action("mine", "Mine", spoil, "f1"))
        await user.press("f1")
        await user.sees("Keys and commands")
        assert not user.prompt.value
