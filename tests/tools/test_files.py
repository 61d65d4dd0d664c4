import codecs
import os
import stat
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdesk import Document, MessagePart, Section, ToolError
from agentdesk_tools.files import diff, target
from agentdesk_tools.files.text_file import TextFile
from tests.support.builtin_tools import builtin_tools
from tests.support.tool_context import FakeContext

FRENCH = "Le café est très bon, et la crème brûlée était délicieuse.\nÀ bientôt, chère amie.\n"


@pytest.fixture
def context(workspace):
    return FakeContext(workspace)


@pytest.fixture
def tools(home):
    return builtin_tools(home)


@pytest.fixture
def run(context, tools):
    async def run(name, **arguments):
        return (await context.call(tools[name], **arguments)).text

    return run


@pytest.fixture
def file(workspace):
    return workspace / "a.txt"


def test_a_subject_is_where_the_path_really_leads(context, tools, workspace):
    outside = workspace.parent / "outside"
    (workspace / "docs").mkdir()
    (workspace / "docs/link").symlink_to(outside)
    read = context.review(tools["read_file"], path="docs/../secret")
    assert (read.subjects, read.reads) == (["secret"], [workspace / "secret"])
    write = context.review(tools["write_file"], path="docs/link/new", content="")
    assert (write.subjects, write.writes) == ([f"{outside}/new"], [outside / "new"])
    assert "docs/link/new" in write.aliases


@pytest.mark.parametrize("name", ["read_file", "write_file", "edit_file"])
@pytest.mark.parametrize(
    ("path", "why"),
    [("pipe", "not an ordinary"), (".", "folder"), ("a\0", "usable"), ("loop", "Cannot read")],
)
async def test_only_ordinary_files_are_touched(run, workspace, name, path, why):
    os.mkfifo(workspace / "pipe")
    (workspace / "loop").symlink_to("loop")
    with pytest.raises(ToolError, match=why):
        await run(name, path=path, content="", old_text="a", new_text="b")


async def test_a_huge_file_is_refused(run, file):
    with file.open("wb") as huge:
        huge.truncate(target.FILE_LIMIT + 1)
    with pytest.raises(ToolError, match="larger than"):
        await run("read_file", path="a.txt")


async def test_following_the_pages_reads_every_line_once(run, file):
    text = "".join(f"line {n}\x0c.\n" for n in range(3000))
    file.write_text(text)
    seen, offset = "", "1"
    while offset:
        page, _, footer = (await run("read_file", path="a.txt", offset=int(offset))).partition("[")
        seen, offset = seen + page, footer.partition("offset=")[2].strip(".]")
        assert page != text
    assert seen == text
    page = await run("read_file", path="a.txt", offset=2, limit=1)
    assert page == "line 1\x0c.\n[Lines 2-2 of 3000. For more, use offset=3.]"
    with pytest.raises(ToolError, match="last line is 3000"):
        await run("read_file", path="a.txt", offset=3001)


async def test_other_files_are_ingested_and_pictures_attached(context, tools, workspace):
    picture = MessagePart(content_type="image/png", data=b"png")
    context.documents["a.pdf"] = Document([Section("words", "page 1")], ["Page 2 is a scan."])
    context.documents["a.png"] = Document([Section("", images=(picture,))])
    for name in context.documents:
        (workspace / name).write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(40))
    pdf = await context.call(tools["read_file"], path="a.pdf")
    assert (pdf.text, pdf.files) == ("[Page 2 is a scan.]\n\n[page 1]\nwords", [])
    png = await context.call(tools["read_file"], path="a.png")
    assert context.attached[png.files[0].id] == picture.data


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (b"", "cp1252"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
async def test_changes_keep_encoding_line_endings_and_mode(run, file, mark, encoding, ending):
    def stored(text):
        return mark + text.replace("\n", ending).encode(encoding)

    file.write_bytes(stored(FRENCH))
    file.chmod(0o751)
    assert await run("read_file", path="a.txt") == FRENCH
    await run("edit_file", path="a.txt", old_text=".\nÀ bientôt", new_text="!\n\nÀ l'été")
    assert file.read_bytes() == stored(FRENCH.replace(".\nÀ bientôt", "!\n\nÀ l'été"))
    await run("write_file", path="a.txt", content="déjà\nvu\n")
    assert file.read_bytes() == stored("déjà\nvu\n")
    assert stat.S_IMODE(file.stat().st_mode) == 0o751


async def test_an_edit_keeps_stray_bytes_and_writes_utf8(run, file):
    file.write_bytes("Genève, Málaga\n".encode() + b"id \x92 1\nend\n")
    assert "is a guess" in await run("search_files", pattern="Genève")
    assert (await run("read_file", path="a.txt")).endswith("]\nGenève, Málaga\nid \ufffd 1\nend\n")
    assert "is a guess" in await run("edit_file", path="a.txt", old_text="end", new_text="é 北")
    await run("edit_file", path="a.txt", old_text="id \ufffd 1", new_text="id \ufffd 2")
    assert file.read_bytes() == "Genève, Málaga\n".encode() + b"id \x92 2\n" + "é 北\n".encode()


async def test_an_ascii_file_becomes_utf8(run, file):
    file.write_text("cafe\n")
    await run("edit_file", path="a.txt", old_text="e", new_text="é 北京")
    assert file.read_bytes() == "café 北京\n".encode()


async def test_a_character_that_the_encoding_lacks_changes_nothing(run, file):
    file.write_text(FRENCH, "cp1252")
    with pytest.raises(ToolError, match="cannot hold '北'"):
        await run("edit_file", path="a.txt", old_text="café", new_text="北")
    assert file.read_text("cp1252") == FRENCH


async def test_an_edit_leaves_the_other_lines_of_a_mixed_file_alone(run, file):
    file.write_bytes(b"a\r\nb\nc\r\nd\r\n")
    await run("edit_file", path="a.txt", old_text="c\nd", new_text="x\ny")
    assert file.read_bytes() == b"a\r\nb\nx\r\ny\r\n"


@given(*[st.text("ab\n", min_size=1, max_size=size) for size in (3, 3, 3, 3)])
def test_replacing_in_a_windows_file_is_like_replacing_in_a_unix_one(start, old, end, new):
    text = f"{start}{old}\n{end}"
    replaced = TextFile(text.replace("\n", "\r\n")).replaced(old, new, everywhere=True)
    assert replaced == text.replace(old, new).replace("\n", "\r\n")


async def test_an_edit_needs_one_match_and_says_how_to_get_it(run, file):
    file.write_text("def f():\n\treturn  1\nx = 1\n")
    with pytest.raises(ToolError, match=r"2 times.*replace_all"):
        await run("edit_file", path="a.txt", old_text="1", new_text="2")
    with pytest.raises(ToolError, match=r"file is:\ndef f.*\n\treturn  1"):
        await run("edit_file", path="a.txt", old_text="    return 1", new_text="")
    await run("edit_file", path="a.txt", old_text="1", new_text="2", replace_all=True)
    assert file.read_text() == "def f():\n\treturn  2\nx = 2\n"


def test_a_review_tells_nothing_of_a_file_that_may_not_be_read(context, tools, file):
    file.write_text("password=right")
    guess = {"path": "a.txt", "old_text": "password=wrong", "new_text": ""}
    with pytest.raises(ToolError):
        context.review(tools["edit_file"], **guess)
    context.unreadable.add(file)
    assert context.review(tools["edit_file"], **guess).writes == [file]


def test_a_review_changes_with_the_file_even_beyond_the_diff(context, tools, file):
    def review():
        return context.review(tools["edit_file"], path="a.txt", old_text="old", new_text="new")

    file.write_text("old\n" + "-\n" * 9)
    first = review()
    assert first == review()
    assert first.previews[0].text.endswith("@@ -1,4 +1,4 @@\n-old\n+new\n -\n -\n -\n")
    file.write_text("old\n" + "-\n" * 10)
    assert first.previews == review().previews
    assert first.fingerprint != review().fingerprint


@pytest.mark.parametrize("comparisons", [0, 10_000])
@pytest.mark.parametrize(
    "after",
    [
        "".join(f"{n if n % 15 else 'x'}\n" for n in range(1, 50)),
        "".join(f"{n}\n" for n in range(1, 50) if n not in (9, 30)) + "end",
        "",
    ],
    ids=["replaced", "removed", "emptied"],
)
def test_git_can_apply_the_diff(file, monkeypatch, comparisons, after):
    monkeypatch.setattr(diff, "_MOST_COMPARISONS", comparisons)
    file.write_text("".join(f"{n}\n" for n in range(1, 50)))
    patch = "--- a.txt\n+++ a.txt\n" + diff.unified_diff(file.read_text(), after)
    subprocess.run(["git", "apply", "-p0", "--unidiff-zero"], input=patch.encode(), check=True)
    assert file.read_text() == after


async def test_a_write_is_recorded_and_goes_through_a_link(run, context, file, workspace):
    (workspace / "link").symlink_to("new/b.txt")
    assert await run("write_file", path="link", content="x\r\n") == "Created new/b.txt."
    assert context.changes == [(workspace / "new/b.txt", None, b"x\r\n")]
    assert (workspace / "link").is_symlink()


async def test_a_failed_write_leaves_the_old_file_and_nothing_else(run, file, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    file.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ToolError, match="No space"):
        await run("write_file", path="a.txt", content="new")
    assert [path.read_text() for path in file.parent.iterdir()] == ["old"]
