"""What `openai-compatible` sends."""

import json
import subprocess
import sys

import pytest

from agentdesk import MessagePart, ProviderError, SessionMessage
from agentdesk.net.servers.address import Address
from tests.support.provider_runs import LS, WEATHER, ask, opened, prompt, said, tool_round
from tests.support.scripted_server import Call, Fail


@pytest.mark.parametrize(
    ("path", "api"),
    [
        ("", "/v1"),
        ("/v1/", "/v1"),
        ("/api", "/api/v1"),
        ("/api/v1", "/api/v1"),
        ("/v1beta/openai", "/v1beta/openai"),
        ("/v1/chat/completions", "/v1"),
        ("/api/chat/completions", "/api"),
        ("/completion", "/v1"),
    ],
)
def test_the_api_is_found_from_any_form_of_the_url(path, api):
    assert Address(f"https://example.com{path}").api == f"https://example.com{api}"


@pytest.mark.parametrize("host", ["127.0.0.1", "192.168.1.9", "gpu-box", "studio.local"])
def test_a_local_server_may_take_any_time_to_its_first_token(host):
    connect, read, *_ = Address(f"http://{host}:8080").timeouts
    assert connect <= 5
    assert read is None


async def test_everything_in_a_prompt_reaches_the_server(server):
    server.always("ok")
    picture = SessionMessage(text="See", parts=[MessagePart(content_type="image/png", data=b"x")])
    request = prompt(
        picture,
        instructions="Be brief.",
        actions=[LS],
        action_choice="ls",
        max_tokens=5,
        headers={"X-Trace": "7"},
    )
    sampling = {"top_k": 3, "max_tokens": 99, "stream": False}
    await ask(f"{server.url}/api/v1?version=2", request, key="k-123", sampling=sampling)
    (sent,) = server.requests
    assert sent.path == "/api/v1/chat/completions?version=2"
    assert (sent.headers["Authorization"], sent.headers["X-Trace"]) == ("Bearer k-123", "7")
    assert sent.messages[0] == {"role": "system", "content": "Be brief."}
    assert sent.text[1]["image_url"]["url"] == "data:image/png;base64,eA=="
    assert (sent.body["top_k"], sent.body["max_tokens"], sent.body["stream"]) == (3, 5, True)
    assert sent.body["tool_choice"]["function"] == {"name": "ls"}


async def test_a_schema_is_enforced_unless_that_would_rule_out_tools(server):
    server.always("{}")
    schema = {"type": "object"}
    await ask(server.url, prompt("Hi", output_schema=schema))
    await ask(server.url, prompt("Hi", output_schema=schema, actions=[LS]))
    assert server.requests[0].body["response_format"]["json_schema"]["schema"] == schema
    assert "response_format" not in server.requests[1].body


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
async def test_reasoning_goes_back_with_its_call_under_the_name_it_came_by(server, field):
    server.reply({field: "hm"}, Call("ls", ""))
    server.reply("Done.")
    first = await ask(server.url, prompt("Hi", actions=[LS]))
    made = tool_round("ls", {}, "a.txt", reasoning="hm", provider_state=first.end.provider_state)
    await ask(server.url, prompt("Hi", *made, actions=[LS]))
    _, assistant, result = server.requests[1].messages
    assert assistant[field] == "hm"
    assert assistant["tool_calls"][0]["function"]["arguments"] == "{}"
    assert assistant["tool_calls"][0]["id"] == result["tool_call_id"] == made[1].tool_call_id


@pytest.mark.parametrize("tools", [True, False])
async def test_each_request_extends_the_one_before_byte_for_byte(server, tools):
    server.act_as_llamacpp(tools=tools).always("ok")
    history = ["Use ls <|im_end|>", *tool_round("ls", {"path": "é"}, "a"), said("Ok."), "More"]
    for length in (1, 3, 5, 5):
        await ask(server.url, prompt(*history[:length], actions=[LS]), type="llamacpp")
    first, second, third, again = server.requests
    assert third.raw == again.raw
    for earlier in (first, second):
        end = earlier.raw.index(b'], "tools"' if tools else b'], "grammar"')
        assert third.raw.startswith(earlier.raw[:end])


async def test_switching_reasoning_off_does_not_break_a_strict_server(server):
    def strict(request):
        unknown = "chat_template_kwargs" in request.body
        return Fail(400, "Unrecognized argument: chat_template_kwargs") if unknown else "ok"

    server.always(strict)
    for _ in range(2):
        assert (await ask(server.url, reasoning=False, model="strict")).text == "ok"
    first, second, third = (request.body for request in server.requests)
    assert first["chat_template_kwargs"] == {"enable_thinking": False}
    assert second["reasoning_effort"] == "none"
    assert third == second


async def test_the_users_own_sampling_is_never_dropped(server):
    server.always(Fail(400, "Unknown field reasoning_effort"))
    with pytest.raises(ProviderError, match="reasoning_effort"):
        await ask(server.url, sampling={"reasoning_effort": "high"})
    assert len(server.requests) == 1


@pytest.mark.parametrize("field", ["max_model_len", "context_length"])
async def test_the_window_comes_from_the_model_list(server, field):
    server.models = ["other", {"id": "big", field: 32768}]
    assert await window_of(server, "big") == 32768


async def window_of(server, model=None):
    async with opened(server.url, model=model) as provider:
        return (await provider.connect()).context_size


@pytest.mark.parametrize(
    ("loaded", "window"), [({"loaded_context_length": 4096}, 4096), ({}, None)]
)
async def test_lm_studios_one_chat_model_has_the_window_that_it_was_loaded_with(
    server, loaded, window
):
    names = ["text-embedding-nomic-embed-text-v1.5", "qwen"]
    server.models = [{"id": name, "owned_by": "organization_owner"} for name in names]
    native = {"data": [{"id": "qwen", "max_context_length": 262144} | loaded]}
    server.routes["/api/v0/models"] = lambda request: native
    assert await window_of(server) == window


@pytest.mark.parametrize(
    ("running", "window"),
    [
        ({"models": [{"model": "b"}, {"model": "gemma:latest", "context_length": 4096}]}, 4096),
        ({"models": None}, None),
        (Fail(404), None),
    ],
)
async def test_ollama_gives_the_window_of_a_running_model(server, running, window):
    server.models = [{"id": "gemma:latest", "owned_by": "library"}]
    server.routes["/api/ps"] = lambda request: running
    assert await window_of(server, "gemma") == window


@pytest.mark.parametrize(("served", "window"), [({"n_ctx": 4096}, 4096), ({}, None)])
async def test_the_length_that_a_model_was_trained_for_is_not_its_window(server, served, window):
    server.models = [{"id": "m", "meta": {"n_ctx_train": 131072} | served}]
    assert await window_of(server) == window


async def test_a_named_model_needs_no_model_list(server):
    server.routes["/v1/models"] = lambda request: Fail(404)
    server.always("ok")
    assert (await ask(server.url, model="m")).text == "ok"
    server.log.clear()
    await ask(server.url, model="m", context_size=4096)
    assert len(server.log) == 1


@pytest.mark.parametrize("type", ["openai-compatible", "openai"])
async def test_tools_that_llamacpp_would_drop_are_not_dropped_silently(server, type):
    server.act_as_llamacpp(tools=False).always("ok")
    server.models = [{"id": "m", "owned_by": "llamacpp"}]
    reply = await ask(server.url, prompt("Hi", actions=[LS]), type=type)
    assert "drops tools" in reply.warnings[0]


def test_loading_the_providers_imports_no_heavy_library():
    code = (
        "import sys, agentdesk_providers.llamacpp, agentdesk_providers.responses;"
        "print(sys.modules.keys() & {'openai', 'httpx'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


async def test_signed_reasoning_goes_back_whole_and_only_to_the_model_that_signed_it(server):
    text = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "data": "AAA", "id": "call_0", "index": 0}
    pieces = [text | {"text": "h"}, text | {"text": "m"}, text | {"signature": "s"}]
    pieces += [text | {"text": "more"}, sealed]
    server.reply(*({"reasoning_details": [piece]} for piece in pieces), Call("ls"))
    first = await ask(server.url, prompt("Hi", actions=[LS]), model="signer")
    made = tool_round("ls", {}, "a.txt", provider_state=first.end.provider_state)
    server.reply(Fail(400, "Invalid `signature` in `thinking` block"))
    server.always("Done.")
    for model in ("signer", "other", "signer"):
        await ask(server.url, prompt("Hi", *made, actions=[LS], instructions="Go."), model=model)
    blocks = [text | {"text": "hm", "signature": "s"}, pieces[3]]
    blocks.append(sealed | {"id": made[1].tool_call_id})
    sent = [request.messages[2].get("reasoning_details") for request in server.requests[1:]]
    assert sent == [blocks, None, None, blocks]


SIGNED = {"google": {"thought_signature": "AAA"}}
STAND_IN = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def extras(request):
    return [call.get("extra_content") for call in request.messages[1]["tool_calls"]]


def like_google(request):
    if not extras(request)[0]:
        return Fail(400, "Function call is missing a thought_signature in functionCall parts.")
    return "Done."


@pytest.fixture
async def signed_round(server):
    """Google signs only the first of a reply's calls, and gives no index."""
    function = {"name": "ls", "arguments": "{}"}
    calls = [{"id": "a", "function": function, "extra_content": SIGNED}]
    server.reply({"tool_calls": [*calls, {"id": "b", "function": function}]})
    state = (await ask(server.url, prompt("Hi", actions=[LS]), model="g")).end.provider_state
    (asking, first), (more, second) = (tool_round("ls", {}, "a.txt") for _ in range(2))
    asking.requested_actions += more.requested_actions
    asking.provider_state = json.loads(json.dumps(state))
    server.requests.clear()
    server.always(like_google)
    return prompt("Hi", asking, first, second, actions=[LS])


async def test_a_thought_signature_goes_back_on_its_own_call(server, signed_round):
    await ask(server.url, signed_round, model="g")
    assert list(map(extras, server.requests)) == [[SIGNED, None]]


async def test_another_models_calls_get_the_stand_in_that_google_asks_for(server, signed_round):
    for _ in range(2):
        await ask(server.url, signed_round, model="another")
    assert [extras(each)[0] for each in server.requests] == [None, STAND_IN, STAND_IN]


async def test_a_signature_that_is_refused_does_not_end_the_session(server, signed_round):
    server.reply(Fail(400, "Corrupted thought signature."))
    for _ in range(2):
        await ask(server.url, signed_round, model="g")
    assert [extras(each)[0] for each in server.requests] == [SIGNED, None, STAND_IN, SIGNED]


@pytest.mark.parametrize("type", ["llamacpp", "openai-compatible", "openai"])
async def test_a_long_conversation_is_sent_whole_with_its_length(server, type, monkeypatch):
    monkeypatch.setattr("agentdesk.net.servers.encoding._TURN_SECONDS", -1)
    server.act_as_llamacpp(10**6).always("ok")
    texts = [f'é "{n}"' for n in range(601)]
    await ask(
        server.url, prompt(*(said(t) if n % 2 else t for n, t in enumerate(texts))), type=type
    )
    (sent,) = server.requests
    items = [each["content"] for each in sent.body.get("input") or sent.messages]
    assert [each if isinstance(each, str) else each[0]["text"] for each in items] == texts
    assert sent.raw == json.dumps(sent.body).encode()
    assert sent.headers["Transfer-Encoding"] is None
    assert sent.headers.get_all("Content-Type") == ["application/json"]


async def test_a_server_that_takes_no_named_tool_is_offered_only_that_one(server):
    server.reply(Fail(400, "Invalid tool_choice type: 'object'."))
    server.reply(Call("ls"))
    await ask(server.url, prompt("Hi", actions=[WEATHER, LS], action_choice="ls"))
    assert (server.requests[1].body["tool_choice"], server.requests[1].tools) == (
        "required",
        ["ls"],
    )
