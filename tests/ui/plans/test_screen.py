import json

import pytest

from tests.support.scripted_server import Fail

PLAN = """
parameters:
  - name: topic
    schema: {type: string}
sessions:
  facts:
    iterateOn: '["size", "age"]'
    prompt: "The {{ .it }} of {{ .params.topic }}"
schema:
  properties:
    facts: {type: array, items: {type: string}, x-session: facts}
"""
WITH_A_COMMAND = """
sessions:
  greet:
    preCalls: [{name: shell, args: {command: "touch made"}}]
    prompt: Say hello
schema:
  properties:
    word: {type: string, x-session: greet}
"""


@pytest.fixture(autouse=True)
def plans(workspace):
    (workspace / "facts.yaml").write_text(PLAN)
    (workspace / "command.yaml").write_text(WITH_A_COMMAND)


async def test_a_plan_is_filled_in_watched_resumed_and_saved(open_app, server, workspace):
    server.reply('{"facts": ["large"]}')
    server.reply(Fail(400, "No luck"))
    async with open_app(size=(120, 40)) as user:
        await user.send("/plans")
        await user.sees("Run a plan")
        await user.press("enter")
        await user.sees("Which plan?")
        await user.send("facts")
        await user.sees("topic *")
        await user.send("Mars")
        await user.sees('"large"', "✗ failed", "1 of 2")
        await user.until(lambda: not user.chat.state.plan_runs)
        await user.sees("r resume")
        assert "s stop" not in user.text
        server.reply('{"facts": ["old"]}')
        await user.press("r")
        await user.sees('"old"', "2 of 2")
        await user.sees("enter open  f find")
        await user.press("x")
        await user.sees("facts-result.json")
        await user.press("enter")
        await user.is_told("Exported")
        await user.click("facts 2: age")
        await user.sees("The age of Mars")
        assert not user.chat.desk.store.sessions.listed()
    assert json.loads((workspace / "facts-result.json").read_text()) == {"facts": ["large", "old"]}
    assert len(server.requests) == 3


async def test_a_plans_command_waits_in_the_approval_pane(open_app, server, workspace):
    server.reply('{"word": "hello"}')
    async with open_app() as user:
        await user.send("/plans command.yaml")
        await user.sees("decides what waits")
        await user.press("ctrl+g")
        await user.until(lambda: not user.in_dialog)
        await user.attend("touch made")
        assert not (workspace / "made").exists()
        await user.press("y")
        await user.is_told("1 of 1 done")
    assert (workspace / "made").exists()
