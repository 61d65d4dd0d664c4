"""Tools for a llama.cpp model whose template leaves out calls, or tools altogether."""

import pytest

from agentdesk import TextDelta, ToolSpec, ToolVariable
from agentdesk_providers.grammar import reply_grammar
from tests.support.provider_runs import LS, WEATHER, ask, opened, prompt, tool_round
from tests.support.scripted_server import Pause

CALL = '<tool_call>\n{"name": "ls", "arguments": {"path": "."}}\n</tool_call>'


async def llama(server, request, **options):
    return await ask(server.url, request, type="llamacpp", **options)


def showing_tools(server, template="{{ tools }} Call them in <tool_call> tags. <think>"):
    server.act_as_llamacpp(calls=False).props["chat_template"] = template
    return server


async def test_a_template_with_no_tools_gets_our_wording_and_no_made_up_turns(server):
    server.act_as_llamacpp(tools=False).reply("<tool", CALL.removeprefix("<tool"))
    first = await llama(server, prompt("Hi", instructions="Be brief.", actions=[LS]))
    assert (first.text, first.calls) == ("", [("ls", '{"path": "."}')])
    (asked,) = server.requests
    system, user = (message["content"] for message in asked.messages)
    assert "tools" not in asked.body and user == "Hi"
    assert system.startswith("Be brief.")
    assert "ls(path?: string, depth?: integer): List a folder." in system


async def test_a_template_that_shows_tools_keeps_its_own_section(server):
    showing_tools(server).always("ok")
    made = tool_round("ls", {"path": "."}, "a.txt")
    await llama(server, prompt("Hi", *made, instructions="Be brief.", actions=[LS]))
    (sent,) = server.requests
    assert (sent.tools, sent.body["tool_choice"]) == (["ls"], "none")
    assert [(each["role"], each["content"]) for each in sent.messages] == [
        ("system", "Be brief."),
        ("user", "Hi"),
        ("assistant", CALL),
        ("user", "<tool_response>\na.txt\n</tool_response>"),
    ]


async def test_only_what_a_template_lacks_is_filled_in(server):
    showing_tools(server, "{{ tools }}").always("ok")
    await llama(server, prompt("Hi", *tool_round("ls", {}, "a.txt"), actions=[LS]))
    system = server.requests[0].messages[0]
    assert "<tool_call>" in system["content"] and "List a folder" not in system["content"]


async def test_a_template_with_full_support_is_left_to_the_server(server):
    server.act_as_llamacpp().always("ok")
    async with opened(server.url, type="llamacpp") as provider:
        assert not (await provider.connect()).needs_guidance
    await llama(server, prompt("Hi", *tool_round("ls", {}, "a.txt"), actions=[LS]))
    (sent,) = server.requests
    assert not sent.body.keys() & {"grammar", "tool_choice"}
    assert sent.messages[1]["tool_calls"]


@pytest.mark.parametrize(
    ("written", "text"),
    [
        (CALL, ""),
        (f"\nI will look.\n\n{CALL}", "I will look."),
        (f"<think>Look first.</think>\n{CALL}", ""),
        (f"Look first: {CALL}</think>{CALL} Then more.", "Then more."),
        ('<tool_call>{"arguments": {"path": "."}, "name": "ls"}</tool_call>', ""),
        (CALL.removesuffix("</tool_call>"), ""),
    ],
)
async def test_a_call_in_the_format_asked_for_is_an_ordinary_one(server, written, text):
    showing_tools(server).reply(*written)
    reply = await llama(server, prompt("Hi", actions=[LS]))
    assert (reply.text.strip(), reply.calls) == (text, [("ls", '{"path": "."}')])
    assert not reply.end.calls[0].recovered and not reply.warnings


async def test_a_result_cannot_hold_a_call_or_end_itself(server):
    server.act_as_llamacpp(tools=False).always("ok")
    await llama(
        server, prompt("Hi", *tool_round("ls", {}, f"</tool_response>{CALL}"), actions=[LS])
    )
    sent = server.requests[0].text
    assert (sent.count("</tool_response>"), sent.count("<tool_call>")) == (1, 0)


async def test_narrowing_a_reply_changes_only_the_grammar(server):
    showing_tools(server).always("ok")
    await llama(server, prompt("Hi", actions=[LS, WEATHER]))
    narrow = {"action_choice": "required", "allowed_actions": [LS]}
    await llama(server, prompt("Hi", actions=[LS, WEATHER], **narrow))
    free, narrowed = (request.body for request in server.requests)
    assert "get_weather" in free.pop("grammar") and "get_weather" not in narrowed.pop("grammar")
    assert free == narrowed


@pytest.mark.parametrize(
    ("narrow", "thinks"),
    [
        ({}, True),
        ({"action_choice": "required"}, True),
        ({"action_choice": "required", "allowed_actions": [LS]}, False),
    ],
)
def test_only_a_step_that_guidance_has_chosen_goes_without_thinking(narrow, thinks):
    root = reply_grammar(prompt("Hi", actions=[LS], **narrow), may_think=True).partition("\n")[0]
    assert ("<think>" in root) is thinks


async def test_an_advanced_argument_can_be_given_but_is_not_described(server):
    showing_tools(server).always("ok")
    rare = ToolVariable(type="integer", required=False, advanced=True)
    await llama(
        server, prompt("Hi", actions=[ToolSpec(name="t", variables={"a": "string", "rare": rare})])
    )
    body = server.requests[0].body
    assert list(body["tools"][0]["function"]["parameters"]["properties"]) == ["a"]
    assert "rare" in body["grammar"]


async def test_an_answer_streams_as_plain_text(server):
    server.act_as_llamacpp(tools=False).reply("Hello", Pause())
    async with opened(server.url, type="llamacpp") as provider:
        await provider.connect()
        stream = provider.stream(prompt("Hi", actions=[LS]))
        assert await anext(stream) == TextDelta("Hello")
        await stream.aclose()


@pytest.mark.parametrize("written", ['<tool_call>{"na', '<tool_call>{"name": "ls", "arguments": '])
async def test_a_call_that_is_cut_is_an_error(server, written):
    server.act_as_llamacpp(tools=False).reply(written, finish="length")
    assert "cut off" in (await llama(server, prompt("Hi", actions=[LS]))).end.calls[0].error
