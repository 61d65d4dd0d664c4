import json
import subprocess
import sys
import zipfile
from base64 import b64encode
from io import BytesIO

import pytest
from PIL import Image

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import IngestError
from agentdesk.domain.messages import MessagePart, SessionMessage, Usage
from agentdesk.domain.specs import Overrides
from agentdesk.engine.desk import Desk
from agentdesk.service.sessions import Sessions
from agentdesk.service.transfer import bundle
from agentdesk.service.transfer.markdown import export_markdown
from tests.support.stored_sessions import attached, chat, exported, imported, texts


@pytest.fixture
def desk(workspace):
    return Desk.user()


@pytest.fixture
def file(tmp_path):
    return tmp_path / "export.json"


def without_ids(value):
    if isinstance(value, dict):
        return {k: without_ids(v) for k, v in value.items() if k != "id" and k[-3:] != "_id"}
    return [without_ids(each) for each in value] if isinstance(value, list) else value


def node(parent, role, *parts, **fields):
    message = {"author": {"role": role}, "content": {"content_type": "text", "parts": parts}}
    return {"parent": parent, "message": message | fields}


def chatgpt(name, current, **nodes):
    return {"id": name, "current_node": current, "mapping": {"r": {"message": None}, **nodes}}


def llm_row(second, prompt, response, **fields):
    when = f"2026-01-01T00:00:0{second}+00:00"
    row = {"conversation_id": "c", "datetime_utc": when, "system": "Be brief."}
    return row | {"prompt": prompt, "response": response, **fields}


def test_an_export_imports_back_without_loss(desk, file):
    source = Desk()
    call = ToolCall(tool_name="shell", arguments={"n": 2**70, "x": 0.1}, state="done")
    question = ToolCall(tool_name="ask_user", parent_id=call.id, state="done")
    session = chat(source, attached(source, b"\0bytes"), "side")
    session.rewind(1)
    reply = session.append(SessionMessage(role="assistant", requested_actions=[call]))
    source.store.calls.add(question, session.id, reply.id)
    source.store.calls.store_result(call.id, "whole " * 9000)
    session.append(SessionMessage(role="tool", text="…", tool_call_id=call.id, tool_name="shell"))
    extras = {"parts": [MessagePart(content_type="a/b", data=b"\xff")], "usage": Usage()}
    session.append(SessionMessage(role="assistant", text="cut", incomplete=True, **extras))
    Sessions(source).pin(session.id)
    before = exported(source.store, session.id)
    (copy,) = imported(desk, file, before)
    after = exported(desk.store, copy.id)
    assert list(after.pop("results").values()) == list(before.pop("results").values())
    assert without_ids(after) == without_ids(before)
    assert after["messages"][-1]["incomplete"] is True
    assert copy.messages()[2].tool_call_id == copy.messages()[1].requested_actions[0].id != call.id
    assert imported(desk, file) == [copy]
    assert len(desk.store.messages.everything(copy.id)) == 5


def test_an_import_brings_no_rights_and_nothing_that_could_run(desk, file):
    source = Desk()
    call = ToolCall(tool_name="shell", state="approved")
    session = chat(source, "x", SessionMessage(role="assistant", requested_actions=[call]))
    session.allow("shell")
    source.store.sessions.update(session.id, agent_id="root", overrides=Overrides(tools=["shell"]))
    (copy,) = imported(desk, file, exported(source.store, session.id))
    assert (copy.info.agent_id, copy.info.overrides) == (None, Overrides())
    assert desk.store.sessions.rules(copy.id) == desk.store.calls.unsettled() == []
    assert copy.last().requested_actions[0].state == "cancelled"


def test_a_file_cannot_reach_a_local_session_or_blob_by_naming_it(desk, file):
    own = chat(desk, attached(desk, b"private"))
    export = exported(desk.store, own.id)
    assert imported(desk, file, export) == [own]
    export["messages"][0]["text"] = "changed"
    export["messages"][0]["files"][0] |= {"images": ["../x"], "path": "a.txt"}
    export["attachments"] = dict.fromkeys([*export["attachments"], "../x"], "eA==")
    (copy,) = imported(desk, file, export)
    (carried,) = copy.last().files
    assert (texts(own), texts(copy)) == (["see this"], ["changed"])
    assert (carried.id, carried.images, carried.path) == (None, [], None)


def test_openai_messages_keep_parts_and_calls_with_reused_ids(desk, file):
    Image.new("RGB", (1, 1)).save(webp := BytesIO(), "WEBP")
    url = f"data:image/webp;base64,{b64encode(webp.getvalue()).decode()}"
    picture = {"type": "image_url", "image_url": {"url": url}}
    messages = [{"role": "user", "content": [{"type": "text", "text": "cut \ud83d"}, picture]}]
    for arguments, result in (('{"a": 1}', "one"), ("{broken", "two")):
        request = {"id": "0", "function": {"name": "f", "arguments": arguments}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [request]})
        messages.append({"role": "tool", "tool_call_id": "0", "content": result})
    (session,) = imported(desk, file, messages)
    calls = [call for message in session.messages() for call in message.requested_actions]
    assert texts(session) == ["cut \ufffd", "", "one", "", "two"]
    assert [desk.store.calls.result(call.id) for call in calls] == ["one", "two"]
    assert (calls[0].arguments, calls[1].raw_arguments) == ({"a": 1}, "{broken")
    (kept,) = session.messages()[0].files
    assert desk.store.blobs.read(kept.id) == webp.getvalue()
    assert Image.open(desk.store.blobs.path(kept.images[0])).format == "JPEG"
    assert imported(desk, file, {"messages": messages}) == [session]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_any_encoding_is_read(desk, file, encoding):
    text = "Le café de la gare était fermé, déjà très tôt à Noël."
    file.write_text(json.dumps([{"role": "user", "content": text}], ensure_ascii=False), encoding)
    assert texts(imported(desk, file)[0]) == [text]


def test_a_split_chatgpt_zip_keeps_branches_pictures_and_calls(desk, tmp_path):
    pointer = {"content_type": "image_asset_pointer", "asset_pointer": "sediment://file_1a"}
    thoughts = {"content_type": "thoughts", "thoughts": [{"content": "hm"}]}
    first = chatgpt(
        "one",
        "b",
        s=node("r", "system", "hidden"),
        u=node("s", "user", pointer, "Colour?"),
        t=node("u", "assistant", content=thoughts),
        b=node("t", "assistant", "Teal.\ue200cite\ue202turn0search3\ue201"),
        a=node("u", "assistant", "Red."),
    )
    second = chatgpt(
        "two", None, c=node("r", "assistant", "1+1", recipient="python"), o=node("c", "tool", "2")
    )
    Image.new("RGB", (1, 1)).save(png := BytesIO(), "PNG")
    with zipfile.ZipFile(path := tmp_path / "chats.zip", "w") as archive:
        archive.writestr("x/conversations-000.json", json.dumps([first]))
        archive.writestr("x/conversations-001.json", json.dumps({"conversations": [second]}))
        archive.writestr("x/file_1a.dat", png.getvalue())
        archive.extractall(tmp_path / "unpacked")
    one, two = imported(desk, path)
    assert texts(one) == ["Colour?", "Teal."]
    assert (one.last().reasoning, one.siblings(one.last())) == ("hm", (1, 2))
    assert desk.store.blobs.read(one.messages()[0].files[0].images[0]) == png.getvalue()
    assert desk.store.calls.result(two.last().tool_call_id) == "2"
    assert imported(desk, tmp_path / "unpacked") == [one, two]
    assert len(desk.store.messages.everything(one.id)) == 3


def test_a_grown_conversation_adds_what_is_new_and_leaves_the_users_branch(desk, file):
    nodes = {"u": node("r", "user", "1")}
    (session,) = imported(desk, file, [chatgpt("c", "u", **nodes)])
    nodes["a"] = node("u", "assistant", "2")
    imported(desk, file, [chatgpt("c", "a", **nodes)])
    session.append(SessionMessage(text="mine"))
    imported(desk, file, [chatgpt("c", "v", **nodes, v=node("a", "user", "3"))])
    assert texts(session) == ["1", "2", "mine"]
    assert len(desk.store.messages.everything(session.id)) == 4


def test_llm_rows_unfold_and_a_later_excerpt_joins_on(desk, file):
    rows = [
        llm_row(1, "Time?", "", tool_calls=[{"name": "now", "tool_call_id": "t"}]),
        llm_row(
            2, "", "Noon.", tool_results=[{"name": "now", "tool_call_id": "t", "output": "12"}]
        ),
        llm_row(3, "Thanks", "Welcome."),
    ]
    (session,) = imported(desk, file, rows[:2])
    assert imported(desk, file, rows[1:]) == imported(desk, file, rows) == [session]
    assert texts(session) == ["Be brief.", "Time?", "", "12", "Noon.", "Thanks", "Welcome."]
    assert len(desk.store.messages.everything(session.id)) == 7
    assert session.messages()[2].requested_actions[0].state == "done"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"[]", "no messages"),
        (b"# A title", "not JSON. A Markdown export"),
        (b'[{"role": "user", "content": "a"}, {"ro', "not valid JSON"),
        (b'[{"role": "user", "content": "a"}, 3]', "message 2"),
        (b'{"a": 1}', "not a conversation"),
        (b'{"format": "agentdesk-session", "version": 2}', "newer agentdesk"),
        (b"[" * 5000, "nested"),
        (b"PK\x03\x04cut", "damaged"),
        (b" " * 20_000, "more than"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_named_with_the_cause(desk, file, monkeypatch, content, cause):
    monkeypatch.setattr(bundle, "JSON_LIMIT", 10_000)
    file.write_bytes(content)
    with pytest.raises(IngestError, match=f"export.json: .*{cause}"):
        imported(desk, file)
    assert desk.store.sessions.newest() == []


def test_a_killed_import_leaves_no_half_session(desk, file):
    file.write_text(json.dumps([{"role": "user", "content": "walrus"}] * 1500))
    script = (
        "import os, sys, time; from agentdesk.cli import main\n"
        "time.sleep = lambda seconds: os._exit(9)\n"
        "sys.argv[1:] = ['sessions', 'import', sys.argv[1]]; main()"
    )
    assert subprocess.run([sys.executable, "-c", script, file]).returncode == 9
    assert 0 < desk.store.database.value("SELECT count(*) FROM messages") < 1500
    assert desk.store.sessions.newest() == Sessions(desk).search("walrus") == []
    Sessions(desk).purge_expired()
    assert desk.store.database.value("SELECT count(*) FROM messages") == 0
    assert imported(desk, file)[0].length() == 1500


def test_markdown_closes_a_cut_code_block(desk):
    cut = SessionMessage(role="assistant", text="```py\nx =", incomplete=True)
    assert "".join(export_markdown(desk.store, chat(desk, "a *b*", cut).id)) == (
        "# a \\*b\\*\n\n## User\n\na *b*\n\n## Assistant\n\n```py\nx =\n```\n\n"
        "*This reply is incomplete.*\n"
    )
