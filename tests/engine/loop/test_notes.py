"""What a model is told of its surroundings, and that telling it keeps the prompt cache."""

import subprocess
from datetime import date

import pytest

from agentdesk import SessionMessage
from agentdesk.engine.agent_choice import Choice
from tests.support.scripted_server import Call


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"Text of {name}.")


def on_branch(folder, name):
    subprocess.run(["git", "init", "-q", folder], check=True)
    subprocess.run(["git", "-C", folder, "symbolic-ref", "HEAD", f"refs/heads/{name}"], check=True)


def last_sent(server):
    return server.requests[-1].messages[-1]["content"]


def listed(server):
    return last_sent(server).partition("Files: ")[2].partition("\n")[0]


@pytest.fixture(autouse=True)
def answering(server):
    server.always("ok")


async def test_the_first_message_says_where_the_model_is(chat, server, workspace):
    on_branch(workspace, "fix/tides")
    make(workspace, "a.txt", "src/b.py", "build/c.o", ".env", "private/d", "x\n<y>")
    (workspace / ".gitignore").write_text("build/")
    chat.configure(deny=["read_file(private*)"])
    await chat.say("Hi")
    for fact in (str(workspace), "System: ", date.today().isoformat(), "Git branch: fix/tides"):
        assert fact in last_sent(server)
    assert listed(server) == r'.gitignore, a.txt, src/b.py, "x\n\u003cy>"'
    assert chat.texts() == ["Hi", "ok"]


@pytest.mark.parametrize("case", ["denied", "home"])
async def test_nothing_is_listed_that_list_files_would_not_list(
    chat, server, workspace, monkeypatch, case
):
    make(workspace, "diary.txt")
    chat.configure(deny=["list_files"] if case == "denied" else [])
    monkeypatch.setenv("HOME", str(workspace if case == "home" else workspace.with_name("h")))
    await chat.say()
    assert "Workspace" in last_sent(server) and "diary" not in last_sent(server)


async def test_an_agent_with_no_tool_for_the_workspace_is_told_nothing(chat, server):
    chat.configure(tools=["act", "fetch_url", "python"])
    await chat.say("Hi")
    assert last_sent(server) == "Hi"


async def test_the_listing_fits_the_window_and_begins_at_the_top(chat, server, workspace):
    make(workspace, "z.txt", *(f"deep/file-{n}.txt" for n in range(200)))
    chat.configure(context_size=2048)
    await chat.say()
    assert listed(server).endswith("z.txt, and more") and len(listed(server)) < 300


async def test_each_request_extends_the_last_and_only_news_is_added(chat, server, workspace):
    on_branch(workspace, "one")
    await chat.say("A")
    make(workspace, "new.txt")
    chat.restart()
    await chat.say("B")
    on_branch(workspace, "two")
    await chat.say("C")
    first, second, third = (request.messages for request in server.requests)
    assert second[:1] == first and third[:3] == second
    assert second[-1]["content"] == "B"
    assert third[-1]["content"] == "<environment>\nGit branch: two\n</environment>\n\nC"


async def test_sessions_in_other_folders_share_the_prompt_and_the_tools(chat, server, workspace):
    chat.configure(prompt="Be brief.")
    await chat.say()
    make(workspace, "other/a.txt")
    chat.session = chat.desk.new_session(workspace / "other")
    Choice("tester").keep(chat.session)
    await chat.say()
    assert len({str([each.messages[0], each.body["tools"]]) for each in server.requests}) == 1


async def test_a_preview_shows_the_notes_and_stores_none(chat, workspace):
    make(workspace, "a.txt")
    assert "Files: a.txt" in (await chat.assignment().preview("Hi")).message.text
    assert chat.texts() == []


async def test_a_deeper_agents_file_comes_once_with_a_result(chat, server, workspace):
    make(workspace, "AGENTS.md", "a/AGENTS.md", "a/b/AGENTS.md", "a/b/x", "a/y", "c/AGENTS.md")
    chat.configure(prompt_files=["AGENTS.md"])
    server.reply(Call("read_file", path="a/b/x"))
    server.reply(Call("read_file", path="a/y"))
    await chat.say()
    first, second, third = (request.messages for request in server.requests)
    assert second[: len(first)] == first
    told = second[-1]["content"]
    assert (
        told.index("Text of a/b/x") < told.index("Text of a/AGENTS") < told.index("of a/b/AGENTS")
    )
    assert third[-1]["content"] == "Text of a/y."
    loaded = [note.topic for m in chat.session.messages() for note in m.notes if note.is_file]
    assert loaded == ["AGENTS.md", "a/AGENTS.md", "a/b/AGENTS.md"]


async def test_an_agents_file_that_may_not_be_read_is_not_loaded(chat, server, workspace):
    make(workspace, "a/x", "b/x", "b/AGENTS.md", ".env")
    (workspace / "a/AGENTS.md").symlink_to("../.env")
    chat.configure(prompt_files=["AGENTS.md"], deny=["read_file(b/AGENTS.md)"])
    server.reply(Call("read_file", path="a/x"), Call("read_file", path="b/x"))
    await chat.say()
    assert last_sent(server) == "Text of b/x."


async def test_agents_files_count_from_the_top_of_the_repository(chat, server, workspace):
    make(workspace, "AGENTS.md", "repo/AGENTS.md", "repo/app/AGENTS.md")
    on_branch(workspace / "repo", "main")
    chat.configure(prompt_files=["AGENTS.md"])
    chat.session = chat.desk.new_session(workspace / "repo/app")
    Choice("tester").keep(chat.session)
    await chat.say()
    assert server.requests[0].messages[0]["content"] == (
        "# ../AGENTS.md\n\nText of repo/AGENTS.md.\n\n# AGENTS.md\n\nText of repo/app/AGENTS.md."
    )


async def test_a_summary_keeps_the_notes_that_it_covers(chat, server, workspace):
    make(workspace, "a.txt")
    await chat.say()
    for role in ["user", "assistant"] * 6:
        chat.session.append(SessionMessage(role=role, text="word " * 200))
    await chat.assignment().compact()
    chat.restart()
    await chat.say("Next")
    opening = server.requests[-1].messages[0]["content"]
    assert opening.index("Files: a.txt") < opening.index("[Summary")
    assert last_sent(server).endswith("Next") and server.requests[-1].raw.count(b"Files:") == 1
