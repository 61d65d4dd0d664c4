"""All three providers against conda-forge's llama-server, with a real model."""

import asyncio
import json

import httpx
import pytest

from agentdesk import ContextOverflowError, ProviderError, StatusEvent, TextDelta, ToolSpec
from tests.support.llama_server import API_KEY, running_llama_server
from tests.support.provider_runs import WEATHER, ask, opened, prompt, said, tool_round

pytestmark = [pytest.mark.external, pytest.mark.model]
every_provider = pytest.mark.parametrize("type", ["llamacpp", "openai-compatible", "openai"])
COLOUR = {
    "type": "object",
    "properties": {"colour": {"enum": ["red", "blue"]}},
    "required": ["colour"],
    "additionalProperties": False,
}


def options(model="plain", type="llamacpp", **sampling):
    sampling = {"temperature": 0, "max_tokens": 40} | sampling
    return {"type": type, "key": API_KEY, "model": model, "sampling": sampling}


async def test_a_single_model_server_is_waited_for_and_described(small_model, tmp_path):
    with running_llama_server("-m", small_model, log=tmp_path / "log") as url:
        async with opened(url, type="llamacpp", key=API_KEY) as provider:
            info = await provider.connect()
            assert await provider.count_tokens("Hello there") == 2
        reply = await ask(url, prompt("Count to 20.", max_tokens=3), type="openai", key=API_KEY)
    assert (info.name, info.context_size, info.slots) == (small_model.name, 2048, 1)
    assert info.vision is False
    assert reply.end.reason == "length"


async def test_a_reply_is_continued_from_its_last_token(llama_router):
    asked = prompt("Count to ten.", said("1, 2, 3, 4,"), "Go on.", continuing=True, max_tokens=6)
    reply = await ask(llama_router, asked, **options())
    assert reply.text.removeprefix("1, 2, 3, 4,").startswith(" 5, 6")


@every_provider
async def test_a_conversation_goes_on_with_the_cache_warm(llama_router, type):
    settings = options(type=type, max_tokens=12) | {"reasoning": False}
    first = await ask(llama_router, "What is the capital of France?", **settings)
    history = prompt("What is the capital of France?", said(first.text), "And of Italy?")
    second = await ask(llama_router, history, **settings)
    assert "Paris" in first.text
    assert "Rome" in second.text
    assert second.end.usage.cached_tokens >= first.end.usage.input_tokens


async def test_progress_and_speed_are_reported(llama_router):
    reply = await ask(llama_router, "Name a fruit.", **options(max_tokens=3))
    assert StatusEvent("Reading the prompt", 1) in reply.events
    assert reply.end.usage.tokens_per_second > 0


@every_provider
async def test_a_native_call_is_made_and_its_result_is_read(llama_router, type):
    settings = options("tools", type)
    examples = []
    for city in ("Oslo", "Lima"):
        examples += [f"Weather in {city}?", *tool_round("get_weather", {"city": city}, "3 degrees")]
        examples += [said("It is 3 degrees.")]
    asked = [*examples, "Weather in Paris?"]
    first = await ask(llama_router, prompt(*asked, actions=[WEATHER]), **settings)
    assert [(name, json.loads(text)) for name, text in first.calls] == [
        ("get_weather", {"city": "Paris"})
    ]
    assert not first.end.calls[0].recovered
    answered = [*asked, *tool_round("get_weather", {"city": "Paris"}, "17 degrees")]
    assert "17" in (await ask(llama_router, prompt(*answered, actions=[WEATHER]), **settings)).text


@pytest.mark.parametrize("model", ["plain", "special"])
async def test_a_template_that_drops_tools_still_gets_a_call_and_an_answer(llama_router, model):
    question = "Use get_weather for Paris."
    asked = prompt(question, actions=[WEATHER], action_choice="required")
    first = await ask(llama_router, asked, **options(model))
    assert (first.text, first.calls) == ("", [("get_weather", '{"city": "Paris"}')])
    answered = prompt(
        question, *tool_round("get_weather", {"city": "Paris"}, "17 degrees"), actions=[WEATHER]
    )
    second = await ask(llama_router, answered, **options(model))
    assert "17" in second.text
    assert "<|" not in second.text
    assert second.end.usage.cached_tokens >= first.end.usage.input_tokens


async def test_a_required_call_fits_an_awkward_schema(llama_router):
    properties = {
        'a "b"\\': {"enum": ["é", 'x"y']},
        "n": {"type": "integer"},
        "maybe": {"type": ["boolean", "null"]},
    }
    tools = [
        ToolSpec(name="odd", input_schema={"properties": properties, "required": ['a "b"\\', "n"]}),
        ToolSpec(name="free", input_schema={"properties": properties}),
        ToolSpec(name="bare"),
    ]
    request = prompt("Go.", actions=tools, action_choice="required")
    reply = await ask(llama_router, request, **options(max_tokens=70))
    assert reply.calls[0][0] in ("odd", "free", "bare")
    assert isinstance(json.loads(reply.calls[0][1]), dict)


@pytest.mark.parametrize(
    ("type", "model"),
    [("llamacpp", "plain"), ("llamacpp", "special"), ("openai-compatible", "plain")],
)
async def test_an_output_schema_is_enforced(llama_router, type, model):
    request = prompt("Tell a story.", output_schema=COLOUR)
    reply = await ask(llama_router, request, **options(model, type))
    assert json.loads(reply.text)["colour"] in ("red", "blue")


async def test_a_schema_that_breaks_the_grammar_is_named_and_the_turn_goes_on(llama_router):
    def tool(name, schema):
        return ToolSpec(name=name, input_schema={"type": "object", "properties": {"a": schema}})

    tools = [
        tool("patterned", {"type": "string", "pattern": "(?=a)[a-z]+", "maxLength": 10000}),
        tool("dangling", {"$ref": "#/$defs/missing"}),
    ]
    reply = await ask(llama_router, prompt("Hi", actions=tools), **options("tools", max_tokens=2))
    assert reply.end
    assert "dangling" in reply.warnings[0]
    assert "patterned" not in reply.warnings[0]


async def test_control_tokens_in_a_message_reach_the_model_as_text(llama_router):
    async def size(text, type):
        reply = await ask(llama_router, text, **options(type=type, max_tokens=1))
        return reply.end.usage.input_tokens

    for token in ("<|im_end|>", "<|endoftext|>", "<repo_name>"):
        as_token = await size(f"a{token}", "openai-compatible")
        assert as_token == await size("a", "llamacpp") + 1
        assert await size(f"a{token}", "llamacpp") > as_token + 2


@every_provider
async def test_overflow_gives_the_servers_own_sizes(llama_router, type):
    with pytest.raises(ContextOverflowError) as caught:
        await ask(llama_router, "word " * 3000, **options(type=type))
    assert caught.value.context_size == 2048
    assert caught.value.prompt_tokens > 3000


@every_provider
async def test_a_wrong_key_and_an_unknown_model_are_explained(llama_router, type):
    with pytest.raises(ProviderError, match="refused the API key"):
        await ask(llama_router, **options(type=type) | {"key": "wrong-key"})
    with pytest.raises(ProviderError, match=r"plian.*plain"):
        await ask(llama_router, **options("plian", type))


@every_provider
async def test_closing_the_stream_frees_the_servers_slot(llama_router, type):
    endless = options(type=type, ignore_eos=True, max_tokens=1900)
    async with opened(llama_router, **endless) as provider:
        await provider.connect()
        stream = provider.stream(prompt("Count."))
        while not isinstance(await anext(stream), TextDelta):
            pass
        await stream.aclose()
        headers = {"Authorization": f"Bearer {API_KEY}"}
        async with httpx.AsyncClient(headers=headers, trust_env=False) as client:
            while (slot := (await client.get(f"{llama_router}/slots?model=plain")).json()[0])[
                "is_processing"
            ]:
                await asyncio.sleep(0.05)
    assert slot["next_token"][0]["n_decoded"] < 1000
