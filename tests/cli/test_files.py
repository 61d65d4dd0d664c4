import json

import pytest

from tests.support.command_line import agentdesk, as_json, write_agent, write_plugin
from tests.support.documents import SCAN, long_pdf, pdf, pdf_text
from tests.support.scripted_server import Call

EXPORTER = """
from agentdesk import SyncTool, ToolCallResult, ToolContext, ToolSpec, hookimpl

class Export(SyncTool):
    spec = ToolSpec(name="export", approval="never")
    def call(self, call):
        attach = ToolContext.current().attach
        files = [attach(b"a,b\\n1,2\\n", "t.csv"), attach(b"%PDF-1.4\\nx", "cut.pdf")]
        return ToolCallResult(tool_call=call, files=files)

@hookimpl
def agentdesk_tools():
    return [Export()]
"""


@pytest.fixture(autouse=True)
def files(home, server, workspace):
    server.act_as_llamacpp(4096)
    write_agent(home, server, type="llamacpp")
    (workspace / "note.txt").write_text("It costs 15,50 €.", "utf-16")
    (workspace / "mixed.pdf").write_bytes(pdf([pdf_text("Typed words."), SCAN]))
    (workspace / "log.pdf").write_bytes(long_pdf(40, {12: "The keeper is Orsolya.", 31: "Zebras."}))


def test_ingest_prints_the_text_and_keeps_nothing(home):
    printed = agentdesk("ingest", "mixed.pdf").stdout
    assert "[page 1]\nTyped words." in printed
    assert "Scanned, or with no text to read: page 2" in printed
    assert '<file name="note.txt">' in agentdesk("ingest", ".").stdout
    assert not list(home.glob("agentdesk*"))


def test_a_bad_file_fails_before_a_session_is_made(server):
    result = agentdesk("run", "Read.", "-f", "note.txt", "-f", "gone.txt", status=1)
    assert "gone.txt: No such file" in result.stderr
    assert as_json("sessions", "list") == server.requests == []


def test_user_and_model_are_told_of_a_scan_that_the_model_cannot_see(server):
    server.always("Done.")
    result = agentdesk("run", "Read.", "-f", "note.txt", "-f", "mixed.pdf")
    sent = server.requests[-1].text
    assert "15,50 €" in sent
    assert "cannot see" in sent
    assert "no text to read: page 2" in sent
    assert "no text to read: page 2" in result.stderr
    assert (result.stderr.count("sent whole"), result.stderr.count("sent in part")) == (1, 1)


def test_a_big_file_answers_later_questions_without_changing_earlier_turns(server):
    server.always("Done.")
    assert "passages (page 12)" in agentdesk("run", "The keeper?", "-f", "log.pdf").stderr
    assert "passages (page 31)" in agentdesk("run", "-c", "Any zebra?").stderr
    first, second = server.requests
    assert "Orsolya" in first.text
    assert "Zebras." in second.text
    assert second.messages[: len(first.messages)] == first.messages
    assert not first.tools


def test_a_file_whose_turn_never_reached_the_server_goes_with_the_next(server, home):
    write_agent(home, server, api_key_command="false")
    agentdesk("run", "Read.", "-f", "note.txt", status=1)
    write_agent(home, server)
    server.always("Done.")
    agentdesk("run", "-c", "Again.")
    assert str(server.requests[-1].messages).count("15,50 €") == 1


def test_a_model_with_tools_searches_and_pages_unasked(server):
    server.reply(Call("search_attachments", query="zebra"))
    server.reply(Call("read_attachment", start="Page 40"))
    server.reply(Call("read_attachment", file="other.pdf"))
    server.reply("Done.")
    agentdesk("run", "The keeper?", "-f", "log.pdf", "--tool", "read_file")
    found, page, missing = (each.messages[-1]["content"] for each in server.requests[1:])
    assert "page 31]" in found
    assert "Zebras." in found
    assert "Entry 40.0 " in page
    assert "For more, use start=" in page
    assert "The attached files are: log.pdf" in missing


def test_the_files_of_a_result_reach_the_model_as_text(server, home):
    write_plugin(home, EXPORTER)
    server.reply(Call("export"), Call("ask_user", question="Price?"))
    server.reply("Done.")
    agentdesk("run", "Go.", "--tool", "export", "--tool", "ask_user", status=3)
    (call,) = as_json("inbox")
    agentdesk("inbox", "answer", call["id"], "--file", "gone.txt", status=1)
    agentdesk("inbox", "answer", call["id"], "--file", "note.txt")
    agentdesk("resume", call["session_id"])
    for part in ("| 1 | 2 |", "cut.pdf is damaged", "15,50 €"):
        assert part in str(server.requests[-1].messages)


def test_a_model_that_sees_is_given_the_pages_of_a_scan(server, workspace):
    server.act_as_llamacpp(8192, vision=True)
    server.always("Done.")
    (workspace / "scan.pdf").write_bytes(pdf([SCAN, SCAN]))
    assert "no text to read: pages 1-2" in agentdesk("run", "Read.", "-f", "scan.pdf").stderr
    parts = server.requests[-1].messages[-1]["content"]
    assert [part["type"] for part in parts].count("image_url") == 2
    assert "no text to read: pages 1-2" in str(parts)


def test_no_lone_surrogate_reaches_the_server_or_the_store(server, workspace):
    server.always("Done.")
    (workspace / "a.ipynb").write_text(r'{"cells": [{"cell_type": "raw", "source": "x\ud83d"}]}')
    (workspace / "old.txt").write_bytes(b"From 9 \x96 5 on weekdays.")
    files = "-f", "a.ipynb", "-f", "old.txt"
    agentdesk("run", "Read \udc96.", *files, input=b"cut \xed\xa0\xbd here")
    (listed,) = as_json("sessions", "list")
    exported = agentdesk("sessions", "export", listed["session_id"]).stdout
    for text in (server.requests[0].text, json.dumps(json.loads(exported), ensure_ascii=False)):
        for part in ("Read \ufffd.", "x\ufffd", "9 – 5", " here"):
            assert part.encode() in text.encode()


def test_big_files_share_the_window(server, workspace):
    server.always("Done.")
    for name in "abc":
        (workspace / f"{name}.log").write_text(f"Log {name} has nothing new.\n" * 5000)
    result = agentdesk("run", "Summarise.", "-f", "*.log")
    assert result.stderr.count("sent the beginning") == 3
    (request,) = server.requests
    assert all(f"Log {name} has" in request.text for name in "abc")
