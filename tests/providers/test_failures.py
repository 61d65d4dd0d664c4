"""Servers that fail, for every provider."""

import asyncio
import time
from email.utils import formatdate

import pytest

from agentdesk import ContextOverflowError, ProviderError
from agentdesk.net.servers.address import Address
from tests.support.provider_runs import ask, opened, prompt
from tests.support.scripted_server import Fail, Pause, ScriptedServer, sse


@pytest.fixture(params=["llamacpp", "openai-compatible", "openai"])
def type(request, server):
    if request.param == "llamacpp":
        server.act_as_llamacpp()
    return request.param


async def failure(server, *steps, **options):
    server.reply(*steps)
    with pytest.raises(ProviderError) as caught:
        await ask(server.url, **options)
    assert caught.value.hint
    return caught.value


async def test_a_local_server_that_is_down_fails_at_once(server, type):
    server.close()
    error = await failure(server, type=type, model="m")
    assert f"{server.url}: no server is running" in error.message
    assert not error.retryable


async def test_a_wrong_key_is_explained_and_never_quoted(server, type):
    error = await failure(server, Fail(401, "Bad key sk-secret/1"), type=type, key="sk-secret/1")
    assert "refused the API key" in error.message
    assert "secret" not in f"{error} {vars(error)} {error.__cause__}"
    assert not error.retryable


async def test_a_key_that_cannot_be_a_header_is_not_quoted(server, type):
    assert "secret" not in str(await failure(server, type=type, key="sk-secret\nx"))


async def test_a_redirect_is_reported_and_not_followed(server, type):
    elsewhere = ScriptedServer()
    moved = Fail(307, headers={"Location": f"{elsewhere.url}/v1/chat/completions"})
    error = await failure(server, moved, type=type, key="sk-secret")
    elsewhere.close()
    assert elsewhere.url in error.message
    assert elsewhere.log == []


@pytest.mark.parametrize("status", [200, 404])
async def test_a_web_page_is_not_taken_for_an_api(server, type, status):
    page = Fail(status, b"<!DOCTYPE html><p>Hello", {"Content-Type": "text/html"})
    error = await failure(server, page, type=type)
    assert "web page" in error.message
    assert "base_url" in error.hint


@pytest.mark.parametrize("type", ["openai-compatible", "openai"])
async def test_with_several_models_or_an_unknown_one_the_error_lists_them(server, type):
    server.models = ["alpha", "beta"]
    assert (
        "alpha, beta" in (await failure(server, Fail(404, "model 'bta' not found"), type=type)).hint
    )
    assert "beta, alpha" in (await failure(server, type=type, model="bta")).hint


async def test_a_busy_server_is_asked_once_and_says_how_long_to_wait(server, type):
    error = await failure(server, Fail(429, headers={"Retry-After": "7"}), type=type)
    assert (error.retryable, error.retry_after, len(server.requests)) == (True, 7, 1)


async def test_retry_after_may_be_a_date_or_nonsense(server):
    later = {"Retry-After": formatdate(time.time() + 3600, usegmt=True)}
    assert 3000 < (await failure(server, Fail(503, headers=later))).retry_after <= 3600
    assert (await failure(server, Fail(503, headers={"Retry-After": "nan"}))).retry_after is None


@pytest.mark.parametrize(
    ("status", "message", "retryable"),
    [
        (500, "Internal error", True),
        (500, "Failed to parse tool call arguments as JSON", False),
        (500, "image input is not supported - hint: provide the mmproj", False),
        (500, "Jinja Exception: Conversation roles must alternate", False),
        (429, {"message": "No credit", "code": "insufficient_quota"}, False),
        (429, "Request too large for m on tokens per min (TPM): Limit 200, Requested 208", False),
        (429, {"message": "Over the rate limit", "type": "invalid_request_error"}, True),
        (500, "this model is missing data required for image input", False),
        (402, "Insufficient credits", False),
        (400, "Bad temperature", False),
    ],
)
async def test_only_what_may_pass_is_retryable(server, status, message, retryable):
    assert (await failure(server, Fail(status, message))).retryable is retryable


@pytest.mark.parametrize(
    ("step", "wait"),
    [
        (Fail(429, headers={"Retry-After": "1", "retry-after-ms": "250"}), 0.25),
        (Fail(402, headers={"Retry-After": "3"}), 3),
        (Fail(429, "Quota exceeded.\nPlease retry in 3h45m59.5s."), 13_559.5),
        (Fail(429, "Please try again in 50ms.", {"Retry-After": "2"}), 2),
        (sse({"error": {"code": "rate_limit_exceeded", "message": "try again in 50ms."}}), 0.05),
        (sse({"error": {"code": "server_error", "message": "Provider disconnected"}}), None),
        (Fail(400, headers={"x-should-retry": "true"}), None),
    ],
)
async def test_a_wait_is_found_wherever_the_server_puts_it(server, type, step, wait):
    error = await failure(server, step, type=type)
    assert (error.retryable, error.retry_after) == (True, wait)


async def test_a_server_may_forbid_a_retry(server, type):
    error = await failure(server, Fail(500, headers={"x-should-retry": "false"}), type=type)
    assert not error.retryable


@pytest.mark.parametrize(
    ("step", "hint"),
    [
        (Fail(400, "gemma:2b does not support tools"), "tools away"),
        (Fail(400, '"auto" tool choice requires --enable-auto-tool-choice'), "tools away"),
        (Fail(404, "No endpoints found that support tool use."), "tools away"),
        (Fail(404, "No endpoints found matching your data policy"), "model and sampling"),
        (Fail(402, "Insufficient credits"), "credit"),
        (Fail(403, "Your input was flagged"), "moderation"),
        (Fail(413, b"<html>Request Entity Too Large"), "/compact"),
        (Fail(429, "Request too large for m on tokens per min"), "/compact"),
    ],
)
async def test_the_next_step_suits_the_refusal(server, step, hint):
    assert hint in (await failure(server, step, key="k-123")).hint


async def test_a_reply_is_held_only_to_the_servers_own_timeout_and_not_asked_for_again(
    server, type, monkeypatch
):
    monkeypatch.setattr(Address, "timeouts", (5, 0.05, None, None))
    async with opened(server.url, type=type, model="m", context_size=999) as provider:
        server.reply(Pause())
        await provider.connect()
        with pytest.raises(ProviderError, match="did not answer in time") as caught:
            await asyncio.wait_for(anext(provider.stream(prompt("Hi"))), 20)
    assert not caught.value.retryable


LLAMA_OVERFLOW = {"type": "exceed_context_size_error", "n_prompt_tokens": 5000, "n_ctx": 4096}


@pytest.mark.parametrize(
    ("step", "sizes"),
    [
        (Fail(400, LLAMA_OVERFLOW), (5000, 4096)),
        (Fail(500, LLAMA_OVERFLOW), (5000, 4096)),
        (sse({"error": LLAMA_OVERFLOW}), (5000, 4096)),
        (
            Fail(400, "This model's maximum context length is 4096 tokens. You requested 5000."),
            (5000, 4096),
        ),
        (
            Fail(400, "It is greater than the context length (n_keep: 5000 >= n_ctx: 4096)."),
            (5000, 4096),
        ),
        (
            Fail(
                400,
                "The maximum context length is 4096 tokens. You requested 1000 output tokens"
                " and your prompt contains 4000 input tokens, for a total of at least 5000 tokens.",
            ),
            (5000, 4096),
        ),
        (
            Fail(
                400,
                "You passed 5000 input tokens and requested 100 output tokens."
                " However, the model's context length is only 4096 tokens.",
            ),
            (5000, 4096),
        ),
        (
            Fail(
                400,
                b'[{"error": {"message": "The input token count (5000) exceeds the maximum'
                b' number of tokens allowed (4096)."}}]',
            ),
            (5000, 4096),
        ),
        (
            sse({"error": "request (5000 tokens) exceeds the available context size (4096)"}),
            (5000, 4096),
        ),
        (sse({"error": "Reached context length of 4096 tokens with model m"}), (None, 4096)),
        (Fail(400, "prompt is too long: 5000 tokens > 4096 maximum"), (5000, 4096)),
        (Fail(400, {"message": "Too much", "code": "context_length_exceeded"}), (None, None)),
    ],
)
async def test_overflow_is_recognised_in_each_servers_form(server, step, sizes):
    error = await failure(server, step)
    assert isinstance(error, ContextOverflowError)
    assert (error.prompt_tokens, error.context_size) == sizes


async def test_a_proxy_is_never_used_for_this_machine(server, type, monkeypatch):
    proxy = ScriptedServer()
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("all_proxy", "nonsense://x")
    monkeypatch.setenv("no_proxy", "")
    error = await failure(server, Fail(400, "reached"), type=type)
    proxy.close()
    assert "reached" in error.message
    assert proxy.log == []


async def test_closing_the_stream_hangs_up(server, type):
    server.reply("a", sse({"type": "response.output_text.delta", "delta": "a"}), Pause())
    async with opened(server.url, type=type) as provider:
        await provider.connect()
        stream = provider.stream(prompt("Hi"))
        await anext(stream)
        await stream.aclose()
        assert await asyncio.to_thread(server.disconnected.wait, 10)


async def test_cancelling_before_the_first_token_hangs_up(server, type):
    server.reply(pause := Pause())
    async with opened(server.url, type=type) as provider:
        await provider.connect()
        waiting = asyncio.ensure_future(anext(provider.stream(prompt("Hi"))))
        assert await asyncio.to_thread(pause.reached.wait, 10)
        waiting.cancel()
        assert await asyncio.to_thread(server.disconnected.wait, 10)
    assert server.requests[0].headers["Connection"] == "close"


async def test_a_distant_server_is_reached_through_the_proxy(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("https_proxy", server.url.replace("http", "socks5h"))
    monkeypatch.setenv("no_proxy", "")
    server.reply("Hello")
    assert (await ask("http://models.invalid", model="m", context_size=999)).text == "Hello"
    assert server.requests[0].path == "http://models.invalid/v1/chat/completions"
