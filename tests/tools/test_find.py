import gc
import os

import pytest

from agentdesk import ToolError
from agentdesk_tools.files import walk
from tests.support.builtin_tools import builtin_tools
from tests.support.tool_context import FakeContext


@pytest.fixture
def context(workspace):
    return FakeContext(workspace)


@pytest.fixture
def run(context, home):
    async def run(name, **arguments):
        return (await context.call(builtin_tools(home)[name], **arguments)).text.splitlines()

    return run


@pytest.fixture
def make(workspace):
    def make(files):
        for name, content in files.items():
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).write_bytes(
                content.encode() if isinstance(content, str) else content
            )

    return make


async def test_a_listing_follows_nested_ignore_files(run, make):
    make({".gitignore": "*.log\n!\n\\\n[z-a]\n/build/\n", "src/.gitignore": "!keep.log\n"})
    make(dict.fromkeys(["a.log", "build/b", "src/build/c", "src/keep.log", "src/d.log"], ""))
    make({".git/HEAD": ""})
    below = ["src/.gitignore", "src/build/", "src/keep.log", "src/build/c"]
    assert await run("list_files") == [".gitignore", "src/", *below]
    assert await run("list_files", path="src") == below
    assert await run("list_files", path="build") == ["build/b"]


@pytest.mark.parametrize(
    ("glob", "found"),
    [("*.py", ["a.py", "src/b.py"]), ("**/*.py", ["a.py", "src/b.py"]), ("src/*.md", ["src/c.md"])],
)
async def test_a_glob_narrows_a_listing(run, make, glob, found):
    make(dict.fromkeys(["a.py", "src/b.py", "src/c.md"], ""))
    assert await run("list_files", glob=glob) == found


async def test_a_search_gives_each_matching_line_once(run, make):
    make(
        {
            "a": "hit hit\r\nmiss\r\n\r\na hit\r\n",
            "b": "hit é".encode("utf-16"),
            "c": b"hit\0\1\2" * 9,
        }
    )
    assert await run("search_files", pattern="hit") == ["a:1: hit hit", "a:4: a hit", "b:1: hit é"]
    assert await run("search_files", pattern="^$", path="a") == ["a:3: "]
    assert await run("search_files", pattern="absent") == ["Nothing found."]


async def test_a_long_line_is_cut_around_the_match(run, make):
    make({"a": "x " * 5000 + "needle" + " y" * 5000})
    [line] = await run("search_files", pattern="needle")
    assert "needle" in line
    assert len(line) < 400


async def test_secrets_links_out_and_pipes_are_passed_by(run, make, context, workspace):
    make({".env": "hit", "../outside/b": "hit", "a": "hit"})
    context.unreadable.add(workspace / ".env")
    (workspace / "file").symlink_to("../outside/b")
    (workspace / "folder").symlink_to("../outside")
    (workspace / "self").symlink_to(".")
    os.mkfifo(workspace / "pipe")
    assert await run("search_files", pattern="hit") == [
        "a:1: hit",
        "[Not searched: pipe is not an ordinary file.]",
        "[Files left out because reading them needs approval: 3.]",
    ]
    assert ".env" not in await run("list_files")


async def test_results_are_bounded(run, make):
    make({"a": "hit\n" * 500})
    lines = await run("search_files", pattern="hit")
    assert lines[-2:] == ["a:200: hit", "[Only the first 200 are shown. Give a path or a glob.]"]


async def test_a_catastrophic_pattern_is_stopped_and_earlier_results_kept(run, make, monkeypatch):
    monkeypatch.setattr(walk, "SECONDS", 1)
    make({"a": "aa\n", "b": "a" * 80 + "!"})
    first, note = await run("search_files", pattern="^(a|aa)+$")
    assert first == "a:1: aa"
    assert note.startswith("[Stopped after 1 seconds")


@pytest.mark.parametrize("pattern", ["f(", "(" * 1900 + ")" * 1900], ids=len)
async def test_a_pattern_that_is_no_regular_expression_is_taken_as_text(run, make, pattern):
    gc.collect()  # Finalizers of earlier garbage would fail if they ran at the recursion limit.
    make({"a": f"f\n{pattern}\n"})
    found, note = await run("search_files", pattern=pattern)
    assert found.startswith(f"a:2: {pattern[:9]}") and "taken as text" in note


async def test_a_pattern_that_would_fill_the_memory_is_refused(run):
    with pytest.raises(ToolError, match="repeats too much"):
        await run("search_files", pattern="((a{999}){999}){999}")


@pytest.mark.parametrize("glob", ["*.{c,h}", "lib/**/*.{h,c}", "*.c, *.h", "{*.c,lib/*.h}"])
async def test_a_glob_may_have_alternatives(run, make, glob):
    make({"lib/a.c": "", "lib/b.h": "", "lib/c.o": ""})
    assert await run("list_files", glob=glob) == ["lib/a.c", "lib/b.h"]


async def test_a_glob_that_matches_no_file_is_named_as_the_cause(run, make):
    make({"a.c": "hit"})
    assert "matches the glob" in (await run("search_files", pattern="hit", glob="*.h"))[-1]
    assert await run("search_files", pattern="miss", glob="*.c") == ["Nothing found."]


async def test_a_missing_folder_is_an_error(run):
    with pytest.raises(ToolError, match="nowhere does not exist"):
        await run("list_files", path="nowhere")
