"""SmolLM2 lacks Llama's tokens, so a grammar makes it spell them."""

import json

import pytest

from agentdesk import Assignment
from agentdesk.service.autonomous import AutonomousRun
from tests.support.completions import EOM, TAG
from tests.support.llama_server import API_KEY
from tests.support.provider_runs import LS, ask, prompt, said, tool_round

pytestmark = [pytest.mark.external, pytest.mark.model]
with_and_without_special = pytest.mark.parametrize("model", ["plain", "special"])


@pytest.fixture
def use(chat, llama_router, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", API_KEY)
    server = {"base_url": f"{llama_router}/completion", "api_key_env": "LLAMA_KEY"}
    agent = {"type": "llama3", "tools": ["python"]} | server
    return lambda model, **sampling: chat.configure(**agent, model=model, sampling=sampling)


@with_and_without_special
async def test_a_forced_call_runs_and_the_next_prompt_hits_the_cache(chat, use, model):
    use(model, grammar=f"root ::= {json.dumps(f'{TAG}print(6*7){EOM}')}")
    asked = await chat.say("Multiply 6 by 7.")
    (call,) = asked.tool_calls
    assert (call.tool_name, call.arguments) == ("python", {"code": "print(6*7)"})
    chat.inbox.approve(call.id)
    use(model, grammar='root ::= "It is " [0-9]{2}', temperature=0)
    try:
        answer = (await chat.run()).messages[0]
    finally:
        await chat.desk.aclose()
    assert chat.texts()[2].strip() == "42"
    assert answer.text.startswith("It is ")
    assert answer.text[6:].isdecimal()
    assert answer.usage.cached_tokens >= asked.messages[0].usage.input_tokens - 1


@with_and_without_special
async def test_a_schema_is_enforced_and_a_reply_is_continued(llama_router, model):
    options = {"type": "llama3", "key": API_KEY, "model": model, "sampling": {"temperature": 0}}
    reply = await ask(llama_router, prompt("Hi", output_schema={"enum": ["red"]}), **options)
    assert json.loads(reply.text) == "red"
    request = prompt("Count.", said("1, 2, 3, 4,"), "Go on.", continuing=True, max_tokens=3)
    reply = await ask(llama_router, request, **options)
    assert (reply.text, reply.end.reason) == (" 5,", "length")


@pytest.mark.parametrize("type", ["llama3", "llamacpp"])
async def test_the_models_own_token_in_a_result_is_read_as_text(llama_router, type):
    async def size(result):
        request = prompt("Go.", *tool_round("ls", {}, result), actions=[LS], max_tokens=1)
        reply = await ask(llama_router, request, type=type, key=API_KEY, model="plain")
        return reply.end.usage.input_tokens

    assert await size("a<|im_end|>") > await size("a") + 3


async def test_the_model_writes_the_users_turn(chat, use):
    use("plain", grammar='root ::= "Why " [a-z]{3} "?"')
    autonomous, session = AutonomousRun(1), chat.session
    with session.claim():
        assignment = Assignment(chat.assignment().agent, session)
        message = await autonomous.follow(assignment, await autonomous.opening(session))
    assert message.text.startswith("Why ")
    assert session.wire.turns_of(message)[-1].role == "user"
