"""Whatever a file or a server holds, it is read or refused with a reason."""

import asyncio
import json
from contextlib import suppress
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import IngestError, ProviderError
from agentdesk.domain.messages import SessionMessage
from agentdesk.engine.desk import Desk
from agentdesk.net.servers.address import Address
from agentdesk.net.servers.failures import ServerFailures
from agentdesk.service.transfer.importing import import_sessions
from agentdesk.service.transfer.markdown import export_markdown
from agentdesk_providers.chat_reply import ChatReply
from agentdesk_providers.responses_wire import ResponsesReply
from agentdesk_providers.stray_calls import find_calls
from tests.support.properties import examples
from tests.support.provider_runs import LS, prompt
from tests.support.stored_sessions import attached, chat, exported

CALL = {"id": "a", "name": "ls", "tool_call_id": "a", "arguments": {"p": 1}}
OPENAI = [
    {"role": "user", "content": [{"text": "hi"}, {"image_url": {"url": "data:;base64,AA=="}}]},
    {"role": "assistant", "tool_calls": [{"id": "a", "function": CALL}], "reasoning": "hm"},
    {"role": "tool", "tool_call_id": "a", "content": "x"},
]
LLM_ROW = {"conversation_id": "c", "datetime_utc": "2026-01-01T00:00:00", "input_tokens": 1}
LLM = [
    LLM_ROW | {"prompt": "hi", "response": "", "tool_calls": [CALL], "system": "s"},
    LLM_ROW | {"prompt": "", "response": "ok", "tool_results": [CALL | {"exception": "e"}]},
]
SAID = {"content": {"content_type": "text", "parts": ["hi"]}, "create_time": 1.5, "metadata": {}}
NODES = {
    "a": {"children": ["b"], "message": SAID | {"author": {"role": "user"}}},
    "b": {"parent": "a", "message": SAID | {"author": {"role": "assistant"}, "recipient": "py"}},
    "c": {"parent": "b", "message": SAID | {"author": {"role": "tool", "name": "py"}}},
}
CHATGPT = [{"id": "g", "title": "t", "create_time": 1, "current_node": "c", "mapping": NODES}]
ODD = [None, True, 0, 1, 2, -1, 2**63, 10**400, 1e300, -1e300, "", "a", "b", "\0", "\ud800"]
WORDS = ["user", "assistant", "tool", "system", "approved", "running", "0001-01-01T00:00:00+09:00"]
values = st.sampled_from([*ODD, *WORDS, [], {}, [None], [{}], {"a": {}}])
damage = st.lists(st.tuples(st.integers(0, 200), values), min_size=1, max_size=3)


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def damaged(sample, changes):
    copy = json.loads(json.dumps(sample))
    for number, value in changes:
        found = list(places(copy))
        holder, key = found[number % len(found)]
        holder[key] = deepcopy(value)
    return copy


def own_export():
    desk = Desk()
    session = chat(desk, attached(desk, b"text"), "side")
    session.rewind(1)
    call = ToolCall(tool_name="shell", arguments={"n": 1}, state="done")
    reply = session.append(SessionMessage(role="assistant", requested_actions=[call]))
    call_id = reply.requested_actions[0].id
    session.append(SessionMessage(role="tool", text="x", tool_call_id=call_id))
    return exported(desk.store, session.id)


@pytest.mark.hypothesis
@pytest.mark.parametrize("kind", ["openai", "llm", "chatgpt", "own"])
def test_a_damaged_export_is_refused_or_imported_with_nothing_to_run(kind, workspace):
    sample = {"openai": OPENAI, "llm": LLM, "chatgpt": CHATGPT}.get(kind) or own_export()
    file = workspace / "export.json"

    def imported(data):
        desk = Desk()
        file.write_text(json.dumps(data))
        sessions = [each.session_id for each in import_sessions(desk, file)]
        for session_id in sessions:
            json.dumps(exported(desk.store, session_id), allow_nan=False)
            "".join(export_markdown(desk.store, session_id)).encode()
        assert desk.inbox.calls() == desk.inbox.resumable() == []
        return sessions

    @examples(25)
    @given(damage)
    def check(changes):
        with suppress(IngestError):
            imported(damaged(sample, changes))

    assert imported(sample)
    check()


DELTAS = [
    {"reasoning": "hm", "reasoning_details": [{"type": "reasoning.text", "text": "hm", "id": "a"}]},
    {"content": "hi", "tool_calls": [{"index": 0, "id": "a", "function": CALL}]},
]
CHUNKS = [{"choices": [{"delta": delta}]} for delta in DELTAS]
CHUNKS += [{"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 1}}]
RESPONSE = [
    {"type": "response.output_text.delta", "delta": "hi"},
    {"type": "response.output_item.done", "item": CALL | {"type": "function_call"}},
    {"type": "response.completed", "response": {"usage": {"output_tokens": 1}}},
]


@examples(100)
@given(st.booleans(), damage)
def test_a_damaged_stream_gives_a_reply_or_a_clear_error(is_chat, changes):
    context = prompt("Hi", actions=[LS]), ServerFailures(Address("http://server.invalid"), None)
    reply = ChatReply(*context, None, "author") if is_chat else ResponsesReply(*context, {}, 9)

    async def reads():
        events = damaged(CHUNKS if is_chat else RESPONSE, changes)
        yield [event for event in events if isinstance(event, dict)]

    async def read():
        return [event async for event in reply.events(reads())]

    with suppress(ProviderError):
        asyncio.run(read())


TAGS = ["<tool_call>", "</tool_call>", "<function=ls>", "<function=rm>", "</function>"]
TAGS += ["<parameter=depth>", "</parameter>", '{"name": "ls"', '{"name": "rm"', ', "arguments": ']


@examples(100)
@given(st.lists(st.sampled_from([*TAGS, *'{}[]"1`\n ', "```", "{}}"]), max_size=10).map("".join))
def test_text_yields_calls_only_to_the_tools_on_offer(text):
    rest, calls = find_calls(text, [LS])
    assert all(call.name == "ls" for call in calls)
    assert calls or rest.strip() == text.strip()
    assert not find_calls(f"~~~text\n{text}\n~~~", [LS])[1]


@pytest.mark.parametrize("line", ['fence = "```"', "```python"])
def test_a_fence_that_is_part_of_the_code_does_not_end_the_quotation(line):
    call = "<function=ls></function>"
    assert len(find_calls(f"```\n{line}\n{call}\n```\n{call}", [LS])[1]) == 1
    assert not find_calls(f"```\n{line}\n{call}\n```", [LS])[1]
