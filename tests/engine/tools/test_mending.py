"""A slip with one reading is mended before the call is reviewed. Any other is left to fail."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdesk import DefinitionError
from agentdesk.engine.tools.mending import meant_arguments, meant_json, meant_tool
from tests.support.properties import examples
from tests.support.scripted_server import Call

TEXT = {"type": "string"}
SCHEMA = {
    "type": "object",
    "properties": {
        "path": TEXT,
        "content": TEXT,
        "old_text": TEXT,
        "count": {"type": "integer", "minimum": 1},
        "force": {"type": "boolean"},
        "level": {"enum": ["low", "high"]},
        "tags": {"type": "array", "items": TEXT},
        "box": {"$ref": "#/$defs/box"},
    },
    "$defs": {"box": {"type": "object", "properties": {"width": {"type": "number"}}}},
    "required": ["path"],
    "additionalProperties": False,
}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *((name, "list_files") for name in ("LIST_FILES", "listFiles", " list-files()")),
        *((name, "list_files") for name in ("functions.list_files:0", "list_files<|end|>x")),
        ("Sum", "Sum"),
        ("SUM", "SUM"),
        ("list_file", "list_file"),
    ],
)
def test_a_name_is_mended_only_to_the_one_tool_that_it_spells(written, meant):
    assert meant_tool(written, ["list_files", "sum", "Sum"]) == meant


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ('{"a": "one\ntwo\tthree"}', "one\ntwo\tthree"),
        ('{"a": ["x,]", 2,],}', ["x,]", 2]),
        (r'{"a": "\d+\.\"x"}', r'\d+\."x'),
        ("{'a': True}", True),
        ('```json\n{"a": 1}\n```', 1),
        (json.dumps('{"a": 1}'), 1),
    ],
)
def test_json_with_one_reading_is_read(written, value):
    assert meant_json(written) == {"a": value}


@pytest.mark.parametrize(
    "written", ['{"a": "half', '{"a": "x"', '{"a": [1,', r'{"a": "C:\new\dir"}', "{'a': {1}}", "[]"]
)
def test_json_that_is_open_or_has_two_readings_is_refused(written):
    with pytest.raises(DefinitionError):
        meant_json(written)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (
            {"count": "4", "force": "False", "level": "High"},
            {"count": 4, "force": False, "level": "high"},
        ),
        ({"count": None, "force": "", "level": "", "other": None}, {}),
        ({"tags": '["a", "b"]'}, {"tags": ["a", "b"]}),
        ({"tags": "a"}, {"tags": ["a"]}),
        ({"box": '{"width": "1.5"}'}, {"box": {"width": 1.5}}),
        ({"content": {"é": 1}}, {"content": '{\n  "é": 1\n}\n'}),
        ({"content": 90}, {"content": "90"}),
        ({"oldString": "a", "file_content": "b"}, {"old_text": "a", "content": "b"}),
    ],
)
def test_arguments_with_one_reading_are_mended(written, meant):
    assert meant_arguments({"fileName": "p"} | written, SCHEMA) == {"path": "p"} | meant


@pytest.mark.parametrize(
    "written",
    [
        {"path": None},
        {"mode": "w"},
        {"file": "a", "filename": "b"},
        {"path": "a", "file_path": "b"},
        {"path": {"name": "a"}},
        {"path": "p", "content": ["line", "or JSON"]},
        {"path": "p", "content": 1.10},
        {"path": "p", "tags": "a, b"},
        {"path": "p", "count": "4.5"},
        {"path": "p", "count": 0},
        {"path": "p", "content": ""},
    ],
)
def test_arguments_that_are_sound_or_unclear_are_left_alone(written):
    assert meant_arguments(written, SCHEMA) == written


@examples(50)
@given(st.dictionaries(st.sampled_from(["path", "content", "old_text"]), st.text()))
def test_text_is_never_changed(arguments):
    assert meant_arguments(meant_json(json.dumps(arguments)), SCHEMA) == arguments


async def test_the_rules_and_the_user_see_the_mended_call(chat, server):
    chat.configure(deny=["write_file(locked)"])
    server.reply(Call("Write_File", file="locked", text="x"))
    server.reply(Call("writeFile", '{"filePath": "open", "content": "a\nb",}'))
    (waiting,) = (await chat.say()).tool_calls
    assert chat.states() == ["denied", "awaiting_approval"]
    assert (waiting.tool_name, waiting.arguments) == (
        "write_file",
        {"path": "open", "content": "a\nb"},
    )
    assert "+a\n+b" in waiting.review.previews[0].text


async def test_a_call_that_was_cut_off_is_never_mended(chat, server, workspace):
    chat.configure(allow=["write_file"])
    server.always("ok")
    server.reply(Call("write_file", '{"path": "a", "content": "b\nc"}'), finish="length")
    await chat.say()
    assert "cut off" in chat.calls()[0].error
    assert not (workspace / "a").exists()
