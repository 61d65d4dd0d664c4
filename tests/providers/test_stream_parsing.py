"""However a stream is cut into pieces, it reads the same."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdesk.net.servers import sse
from agentdesk.testing import Reply
from agentdesk_providers.call_fragments import CallAssembler
from agentdesk_providers.reply_text import ReplyText
from agentdesk_providers.written_calls import WrittenCalls
from tests.support.properties import examples

cuts = st.lists(st.integers(0, 10_000), max_size=20)


def pieces(whole, places):
    edges = sorted({0, len(whole), *(place % (len(whole) + 1) for place in places)})
    return [whole[start:end] for start, end in pairwise(edges)]


def parse(reads):
    parser = sse.EventParser()
    return [event for data in reads for event in parser.feed(data)] + parser.close()


def split(texts):
    words, reply = ReplyText(), Reply()
    for text in [*texts, None]:
        words.close() if text is None else words.add_content(text)
        for event in words.drain():
            reply.add(event)
    assert (reply.reasoning, reply.text) == (words.reasoning, words.text)
    return reply.reasoning, reply.text


@examples(150)
@given(
    st.lists(st.text('a北😀\u2028\u2029\x85\n\r:"', max_size=6), max_size=5),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["data:", "data: "]),
    st.sampled_from([None, 1]),
    cuts,
)
def test_events_survive_any_framing_and_any_cuts(texts, newline, field, indent, places):
    events = [{"content": text} for text in texts]
    lines = []
    for event in events:
        data = json.dumps(event, ensure_ascii=False, indent=indent).split("\n")
        lines += [": ping", "", "event: x", *(field + line for line in data), ""]
    wire = "".join(line + newline for line in lines).encode()
    assert parse(pieces(wire, places)) == events
    assert parse(wire[n : n + 1] for n in range(len(wire))) == events


def test_events_need_no_blank_line_or_last_line_end():
    assert parse([b'\xef\xbb\xbfdata: {"a": 1}\ndata: {"a": 2}']) == [{"a": 1}, {"a": 2}]


def test_an_endless_line_is_refused(monkeypatch):
    monkeypatch.setattr(sse, "MAX_EVENT_BYTES", 100)
    parser = sse.EventParser()
    parser.feed(b"data: " + b"x" * 200)
    assert parser.broken


@examples(150)
@given(
    st.lists(
        st.tuples(st.sampled_from(["ls", "cat"]), st.text('a{}"\\', max_size=5), cuts),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(["own", "zero", "absent"]),
    st.sampled_from(["first", "every", "absent", "shared"]),
)
def test_calls_are_assembled_whatever_the_server_does_with_ids_and_indexes(calls, indexes, ids):
    assembler, expected = CallAssembler(), []
    for number, (name, value, places) in enumerate(calls):
        arguments = json.dumps({"p": value})
        expected.append((name, arguments))
        for place, piece in enumerate(pieces(arguments, places)):
            fragment = {"function": {"arguments": piece} | ({} if place else {"name": name})}
            if indexes != "absent":
                fragment["index"] = number if indexes == "own" else 0
            if ids == "every" or (ids != "absent" and not place):
                fragment["id"] = "same" if ids == "shared" else f"c{number}"
            assembler.add(fragment)
    assert [(call.name, call.arguments) for call in assembler.calls()] == expected


@examples(50)
@given(st.lists(st.tuples(st.integers(0, 2), st.text('a{}"', min_size=1, max_size=3))))
def test_calls_whose_pieces_are_interleaved_are_kept_apart(fragments):
    assembler, expected = CallAssembler(), {}
    for index, piece in fragments:
        opening = {} if index in expected else {"name": f"tool{index}"}
        assembler.add({"index": index, "function": {"arguments": piece} | opening})
        expected[index] = expected.get(index, "") + piece
    assert [(call.name, call.arguments) for call in assembler.calls()] == [
        (f"tool{index}", arguments) for index, arguments in expected.items()
    ]


@examples(150)
@given(
    st.lists(
        st.sampled_from(["<think>", "</think>", "`", "```", "~~~", "\n", " ", "a", "<", "</thi"]),
        max_size=12,
    ).map("".join),
    cuts,
)
def test_think_tags_split_the_same_in_any_pieces(text, places):
    assert split(pieces(text, places)) == split(list(text)) == split([text])


@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        ("\n<think>\nhm</think>\n\n4", "hm", "4"),
        ("hm</think>4", "hm", "4"),
        ("<think>unfinished", "unfinished", ""),
        ("<think>```open</think>4", "```open", "4"),
        ("<think>the `</think>` tag</think>4", "the `</think>` tag", "4"),
        ("<think>a</think>b</think>c", "a", "b</think>c"),
        *[
            (text, "", text)
            for text in (
                "End with `</think>`.",
                "```html\n</think>\n```",
                "Use <think> and </think>.",
                "  a < b <thi",
            )
        ],
    ],
)
def test_think_tags_are_reasoning_only_where_they_are_not_quoted(text, reasoning, answer):
    assert split(list(text)) == (reasoning, answer)


@examples(150)
@given(cuts)
def test_a_prompted_call_never_shows_as_text(places):
    call = '<tool_call>{"name": "ls", "arguments": {"p": "}</tool_call>"}}</tool_call>'
    words = f"As in `{call}` or\n```\n{call}\n```\n<tool_call> is a tag, and a < b.\n"
    written = WrittenCalls()
    reply = ReplyText(written)
    for piece in pieces(f"<think>{call}</think>\n{words}{call}", places):
        reply.add_content(piece)
    reply.close()
    assert (reply.reasoning, reply.text.strip()) == (call, words.strip())
    assert [(c.name, c.arguments) for c in written.calls] == [("ls", '{"p": "}</tool_call>"}')]
