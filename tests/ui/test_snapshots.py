"""How the screens look. `pytest tests/ui --snapshot-update` takes new pictures."""

import asyncio

import pytest

from agentdesk.ui.app import DeskApp
from agentdesk.ui.options import Launch
from agentdesk.ui.widgets import plain
from tests.support.apps import User
from tests.support.command_line import until
from tests.support.scripted_server import Call

ANSWER = """Add **273.15**, so 32 °C is `305.15 K`.

```python
def kelvin(celsius: float) -> float:
    return celsius + 273.15  # exact
```

| city | °C | K |
|---|--:|--:|
| 北京 | 32 | 305.15 |
| Oslo | -4 | 269.15 |
"""


@pytest.fixture
def looks_right(snap_compare, monkeypatch, server, chat):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(plain, "folder", lambda *_: "~/notes")
    server.act_as_llamacpp()
    chat.configure(type="llamacpp")

    def compare(act, size=(80, 24), **launch):
        async def run_before(pilot):
            user = User(pilot)
            await user.ready()
            await act(user)
            await user.idle()

        return snap_compare(DeskApp(Launch(**launch)), run_before=run_before, terminal_size=size)

    return compare


def reply(server, *steps):
    server.reply(*steps, usage={"prompt_tokens": 2000, "completion_tokens": 90})


@pytest.mark.parametrize("size", [(80, 24), (120, 40)], ids=["80", "120"])
@pytest.mark.parametrize("theme", ["dark", "light"])
def test_chat(looks_right, open_app, server, theme, size):
    reply(server, ANSWER)

    async def act(user):
        user.app.apply_theme(theme)
        await user.send("Convert 32 °C to kelvin")
        await user.sees("Oslo", "context")

    assert looks_right(act, size)


@pytest.mark.parametrize(("name", "key"), [("palette", "ctrl+p"), ("help", "f1")])
def test_menu(looks_right, open_app, name, key):
    async def act(user):
        await user.press(key)
        await user.dialog()

    assert looks_right(act)


@pytest.mark.parametrize(
    ("call", "shown"),
    [
        pytest.param(Call("shell", command="grep -c '°C' *.md | sort"), "Approve", id="command"),
        pytest.param(Call("write_file", path="a.md", content="# K\n305\n"), "Approve", id="diff"),
        pytest.param(Call("ask_user", question="Which city?"), "Answer", id="question"),
        pytest.param(Call("job", text="survey", until=True), "so far", id="job"),
    ],
)
def test_pane(looks_right, open_app, chat, server, workspace, call, shown):
    tools = ["shell", "write_file", "ask_user", "job"]
    chat.configure(type="llamacpp", tools=tools, allow=["job"])
    (workspace / "a.md").write_text("# K\n300\n")
    reply(server, call)

    async def act(user):
        await user.send("Go ahead")
        await user.attend(shown)

    assert looks_right(act)


def test_pane_for_an_interrupted_call(looks_right, chat, server):
    chat.configure(allow=["act"])
    reply(server, Call("act", text="one", until=True))
    asyncio.run(chat.add())
    with chat.killed_afterwards():
        until(lambda: any(call.output for call in chat.inbox.calls()))
    assert looks_right(lambda user: user.attend("Interrupted"), continue_last=True)
