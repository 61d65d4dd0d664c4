import pytest

from agentdesk import DefinitionError, SessionMessage
from agentdesk.engine.loop.options import TurnOptions
from agentdesk.engine.loop.prompt import preview
from agentdesk.engine.loop.turn import Turn
from agentdesk.engine.tools.toolset import gather_tools
from tests.support.desks import FunctionTool
from tests.support.scripted_server import Call

AGE = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}


def look():
    return "seen"


async def run(chat, once=False, **framing):
    agent, session = chat.assignment().agent, chat.session
    with session.claim():
        offers = await gather_tools(agent, session)
        turn = Turn(agent, session, offers, lambda call: False, TurnOptions(**framing))
        return await turn.run(once=once)


@pytest.mark.parametrize(
    "answer", ['{"age": 3}', '```json\n{"age": 3}\n```', 'Here:\n```\n{"age": 3}\n```\nDone.']
)
async def test_a_typed_answer_is_unfenced_and_read_again_without_a_request(chat, server, answer):
    server.reply(answer)
    await chat.add()
    assert (await run(chat, output_schema=AGE)).output == {"age": 3}
    assert '"required": ["age"]' in server.requests[0].messages[0]["content"]
    chat.restart()
    assert (await run(chat, output_schema=AGE, validate=lambda v: v["age"])).output == 3
    assert len(server.requests) == 1


@pytest.mark.parametrize("once", [False, True])
async def test_a_repair_names_the_fault_and_is_held_to_the_schema(chat, server, once):
    server.reply('{"age": "three"}')
    server.reply('{"age": 3}')
    await chat.add()
    assert (await run(chat, once, output_schema=AGE)).output == {"age": 3}
    first, repair = server.requests
    assert "response_format" not in first.body
    assert "age: 'three' is not of type 'integer'" in repair.text
    assert repair.body["tool_choice"] == "none"
    assert repair.body["response_format"]["json_schema"]["schema"] == AGE
    assert chat.desk.store.messages.recent_prompts(5) == ["Go."]


async def test_repairs_are_bounded(chat, server):
    def adult(value):
        raise ValueError("Too young.")

    server.always('{"age": 3}')
    await chat.add()
    result = await run(chat, output_schema=AGE, validate=adult, repairs=1)
    assert (result.result_type, result.output, len(server.requests)) == ("error", None, 2)
    assert "Too young." in result.error


async def test_a_forced_choice_holds_for_the_first_round_only(chat, server):
    chat.tools = [FunctionTool(look)]
    server.reply(Call("look"))
    server.reply("ok")
    await chat.add()
    await run(chat, action_choice="required", headers={"X-Run": "7"})
    assert [each.body.get("tool_choice") for each in server.requests] == ["required", None]
    assert server.requests[1].headers["X-Run"] == "7"
    with pytest.raises(DefinitionError, match="'lock' names no tool"):
        await run(chat, action_choice="lock")


async def test_a_preview_is_what_is_then_sent_and_changes_nothing(chat, server):
    server.act_as_llamacpp(4096).always("ok")
    chat.configure(type="llamacpp", prompt="Be kind.", sampling={"max_tokens": 9000})
    await chat.say("One.")
    agent = chat.assignment().agent
    offers = await gather_tools(agent, chat.session)
    draft = SessionMessage(text="Two.")
    prompt = await preview(
        agent, chat.session, offers, TurnOptions(instructions="Be brief."), draft
    )
    assert (chat.texts(), len(server.requests)) == (["One.", "ok"], 1)
    await chat.add("Two.")
    await run(chat, instructions="Be brief.")
    sent = server.requests[1]
    texts = [prompt.instructions, *(each.text for each in prompt.messages)]
    assert texts == [each["content"] for each in sent.messages]
    assert prompt.max_tokens == sent.body["max_tokens"] < 4096
