"""The file tools, given a path or a text that is almost right, or more than fits."""

import re
import unicodedata

import pytest

from agentdesk import ToolError
from tests.support.builtin_tools import builtin_tools
from tests.support.tool_context import FakeContext


@pytest.fixture
def context(workspace):
    return FakeContext(workspace, context_size=2000)


@pytest.fixture
def tools(home):
    return builtin_tools(home)


@pytest.fixture
def run(context, tools):
    async def run(name, **arguments):
        return (await context.call(tools[name], **arguments)).text

    return run


@pytest.fixture
def edit(run, workspace):
    async def edit(text, old, new, **more):
        (workspace / "f").write_bytes(text.encode())
        await run("edit_file", path="f", old_text=old, new_text=new, **more)
        return (workspace / "f").read_bytes().decode()

    return edit


@pytest.mark.parametrize(
    ("text", "old", "new", "after"),
    [
        (
            "x “Don’t wait” – he said…\n",
            '"Don\'t wait" - he said...',
            '"Don\'t wait" - she said...',
            "x “Don’t wait” – she said…\n",
        ),
        ("cafe\u0301 5\u00a0km\n", "café 5 km", "café 6 km", "cafe\u0301 6\u00a0km\n"),
        ("a:\n\tb\n\tc\n", "  b\n  c", "  b:\n    d\n  c", "a:\n\tb:\n\t\td\n\tc\n"),
        (
            "class A:\n    def f():\n        g()\n",
            "def f():\n    g()\n",
            "def f():\n    if x:\n        g()\n",
            "class A:\n    def f():\n        if x:\n            g()\n",
        ),
        ("if a:\r\n    b\r\n", "if a:\n\tb", "if a:\n\tc", "if a:\r\n    c\r\n"),
        ("a  \nb\nc\n", "a\nb\n", "", "c\n"),
        ("a\n\nb\nc\n", "a\nb\n", "a\nb\nx\n", "a\n\nb\nx\nc\n"),
    ],
)
async def test_the_one_near_match_is_edited_in_the_files_own_style(edit, text, old, new, after):
    assert await edit(text, old, new) == after


@pytest.mark.parametrize(
    ("text", "old"),
    [
        ("it’s\nit‘s\n", "it's"),
        ("a\n\nb\na\n\n\nb\n", "a\nb"),
        ("\ta\n\tb\n  a\n  b\n", "a\nb"),
        ("if a:\n    b\nc\n", "if a:\n  b\n  c"),
    ],
)
async def test_a_near_match_with_two_readings_is_refused(edit, text, old):
    with pytest.raises(ToolError, match="not in the file"):
        await edit(text, old, "x")


async def test_a_missed_edit_quotes_the_nearest_lines(edit):
    text = "filler\n" * 200 + "retry_delay = 15\nend\n"
    with pytest.raises(ToolError, match=r"line 201 the file has:\nretry_delay = 15$"):
        await edit(text, "retry_delay=30", "x")


@pytest.mark.parametrize(
    ("text", "after"), [("a\n", "a\nb\n"), ("a", "a\nb"), ("a\r\n", "a\r\nb\r\n"), ("", "b")]
)
async def test_an_edit_with_no_old_text_appends_a_line(edit, text, after):
    assert await edit(text, "", "b") == after


@pytest.mark.parametrize(
    ("old", "new", "after"),
    [("\r\n", "\n", "a\nb\nc\n"), ("\r", "", "a\nb\nc\n"), ("\n", "\r\n", "a\r\nb\r\nc\r\n")],
)
async def test_line_endings_change_when_that_is_the_edit(edit, old, new, after):
    assert await edit("a\r\nb\nc\r\n", old, new, replace_all=True) == after


async def test_kept_line_endings_are_explained_and_changed_ones_shown(
    run, context, tools, workspace
):
    (workspace / "f").write_bytes(b"a\r\n")
    assert "line endings are kept" in await run("write_file", path="f", content="a\n")
    review = context.review(tools["edit_file"], path="f", old_text="\r\n", new_text="\n")
    assert review.previews[0].text.endswith("-a\r\n+a\n")


async def test_an_edit_shows_its_lines_unless_the_file_may_not_be_read(run, context, workspace):
    (workspace / "f").write_text("a\nb\n")
    assert (await run("edit_file", path="f", old_text="b", new_text="c")).endswith(":\na\nc")
    context.unreadable.add(workspace / "f")
    assert await run("edit_file", path="f", old_text="c", new_text="d") == "Changed f."


async def test_a_name_that_looks_the_same_is_the_same_file(run, context, tools, workspace):
    real = unicodedata.normalize("NFD", "Zoë’s/1\u00a0May.txt")
    (workspace / real).parent.mkdir()
    (workspace / real).write_text("old")
    assert context.review(tools["read_file"], path="Zoë's/1 May.txt").subjects == [real]
    await run("write_file", path="Zoë's/1 May.txt", content="new")
    assert [path.read_text() for path in workspace.glob("*/*")] == ["new"]


async def test_a_wrong_path_gets_the_nearest_that_may_be_read(run, context, workspace):
    (workspace / "lib").mkdir()
    for name in ("lib/ledger.py", "Ledgers.md", "ledger.key", "other.py"):
        (workspace / name).touch()
    context.unreadable.add(workspace / "ledger.key")
    with pytest.raises(ToolError, match=r"Did you mean: lib/ledger\.py, Ledgers\.md\?"):
        await run("read_file", path="src/ledger.py")


@pytest.mark.parametrize("limit", [{}, {"limit": 500}])
async def test_following_the_notes_reads_all_of_a_file_within_the_window(run, workspace, limit):
    text = "short\n" * 400 + "".join(map(str, range(2000))) + "\nlast\n"
    (workspace / "f").write_text(text)
    read, place = "", {"offset": 1}
    while place:
        page = await run("read_file", path="f", **place, **limit)
        assert len(page) <= 2000
        body, _, note = page.partition("[Line")
        place = {name: int(n) for name, n in re.findall(r"(\w+)=(\d+)", note)}
        read += body.removesuffix("\n") if "column" in place else body
    assert read == text
