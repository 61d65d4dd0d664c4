import psutil
import pytest

from agentdesk import EXTRAS, AgentdeskError
from tests.support.builtin_tools import until_ended
from tests.support.extras import left_in
from tests.support.scripted_server import Call


async def test_a_failed_import_offers_the_extra_and_the_same_kernel_then_has_it(
    open_app, chat, server, tiny_extra
):
    chat.configure(tools=["python"], allow=["python"])
    server.reply(Call("python", code="x = 40\nimport tinyframes"))
    server.reply("I cannot.")
    server.reply(Call("python", code="import tinyframes\ntinyframes.total(x, 2)"))
    server.reply(lambda request: f"It is {request.text}")
    async with open_app() as user:
        await user.send("Add them.")
        await user.is_told("To install it: /extras")
        await user.sees("I cannot.")
        await user.send("/extras")
        await user.sees("not installed", "55 MB download")
        await user.press("enter")
        await user.sees("installing")
        await user.press("escape")
        await user.is_told("The extra data is ready.")
        await user.send("Again.")
        await user.sees("It is 42")
        await user.send("/extras")
        await user.sees("● installed")
        await user.press("d")
        await user.sees("Remove data?")
        await user.press("y")
        await user.sees("not installed")


async def test_an_install_can_be_stopped_and_keeps_others_out(open_app, chat, home, stuck_extra):
    async with open_app() as user:
        await user.send("/extras")
        await user.sees("not installed")
        await user.press("enter")
        await user.until(stuck_extra.exists)
        build = psutil.Process(int(stuck_extra.read_text()))
        with pytest.raises(AgentdeskError, match="being installed"):
            await chat.desk.extras.install(EXTRAS["data"])
        await user.press("d")
        await user.sees("not installed")
    await until_ended(build)
    assert left_in(home) == []
