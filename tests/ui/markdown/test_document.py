from unittest.mock import patch

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from rich.cells import cell_len

from agentdesk.domain.text import printable
from agentdesk.ui.markdown import incremental
from agentdesk.ui.markdown.document import Document
from agentdesk.ui.pager.lines import Link
from tests.support.properties import examples


def lines(document, width=40):
    return [line for block in range(len(document)) for line in document.lines(block, width)]


def shown(text, width=40):
    return [line.text.rstrip() for line in lines(Document(text), width)]


def spans(text):
    return [span for line in lines(Document(text), 200) for span in line.spans]


def window_of(size):
    return patch.multiple(incremental, SMALL=size, LARGE=size * 3)


FRAGMENTS = [
    *["\n", "\n", "\n\n", "\r\n", " ", "  ", "    ", "\t", "word", "two words. ", "北京", "👩‍💻"],
    *["# ", "===", "---", "- ", "1. ", "7) ", "> ", "- [x] ", "```", "```python\n", "~~~", '"""'],
    *["*", "**", "_", "~~", "`", "\\", "<b>", "&amp;", "&#x202e;", "\x1b[2J", "\x01", "\x9b"],
    *["|", "| a | b |\n", "|---|--:|\n", "[ref]", "\n[ref]: http://a.example\n", "[x](y)", "!["],
]
markdown = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=70).map("".join)


@examples(250)
@given(markdown, st.lists(st.integers(1, 25), min_size=1), st.sampled_from([16, 48, 2048]))
@example("[ref]\n\n[ref]: http://a.example is no definition", [1], 2048)
def test_any_markdown_in_any_pieces_ends_as_it_does_whole(text, sizes, window):
    with window_of(window):
        streamed, stop = Document(), 0
        for size in sizes * len(text):
            if stop >= len(text):
                break
            stop += size
            streamed.update(text[:stop])
            lines(streamed)
        whole = Document(text)
    assert lines(streamed) == lines(whole)
    assert streamed.code_blocks() == whole.code_blocks()


@examples(150)
@given(markdown, st.integers(16, 60))
@example("&#x202e; [a](b&#x202e;) ![&#x202e;](c)", 40)
def test_lines_fit_and_hold_no_control_characters(text, width):
    for line in lines(Document(text), width):
        assert cell_len(line.text) <= width
        assert printable(line.text) == line.text
        assert not {"\n", "\t"} & set(line.text)


LONG = {
    "loose list": "".join(f"1. item {n}\n\n   more\n   - inner\n\n" for n in range(30)),
    "fence in a list": "1. a\n\n   ```\n" + "   >>> x\n\n   - y\n" * 30 + "   ```\n1. b\n",
    "table in a quote": "> |a|b|\n> |-|-|\n" + "".join(f"> |{9**n}|x|\n" for n in range(20)),
    "indented code": "text\n\n" + "    a\n\n      b\n" * 30,
    "setext headings": "Title\n=====\nsome text\n\n" * 20,
    "paragraph": "a line\n" * 60,
    "late definition": "see [it]\n\n" + "filler\n\n" * 40 + "[it]: http://a.example\n",
}


@pytest.mark.parametrize("text", LONG.values(), ids=LONG)
def test_reading_in_windows_changes_nothing(text):
    in_one = shown(text), Document(text).code_blocks()
    for size in range(60, 100):
        with window_of(size):
            assert (shown(text), Document(text).code_blocks()) == in_one


def test_only_the_tail_is_parsed_again():
    text = "```python\n" + "x = 1\n" * 5000
    document = Document(text)
    with patch.object(incremental, "parse", wraps=incremental.parse) as parse:
        document.update(text + "y")
    assert 0 < sum(len(call.args[0]) for call in parse.call_args_list) < 500


def test_a_document_that_ran_out_of_time_catches_up():
    text = "- item\n" * 1000
    document = Document()
    document.update(text, seconds=0)
    assert document.behind
    while document.behind:
        document.update(text, seconds=0)
    assert lines(document) == lines(Document(text))


def test_a_rewritten_text_replaces_the_old_one():
    document = Document("old\n\n" * 1000)
    document.update("new")
    assert [line.text for line in lines(document)] == ["new"]


def test_a_huge_line_loses_nothing():
    words = [f"w{n}" for n in range(5000)]
    assert " ".join(shown(" ".join(words))).split() == words
    code = "x" * 20_000 + "\nend"
    assert Document(f"```js\n{code}\n```").code_blocks() == [("js", code)]


def test_a_string_keeps_its_colour_across_windows():
    code = 'def f():\n    """Start\n' + "    prose if any\n" * 300 + '    """\n    return 1'
    looks = {(span.text.strip(), span.look) for span in spans(f"```python\n{code}\n```")}
    assert ("return", "keyword") in looks
    assert {look for text, look in looks if "if" in text} == {"string"}


def test_blocks_are_drawn():
    text = "# Title\none\ntwo <b>\n\n3. a\n3. b\n   - [x] c\n   - d\n\n> quote\n\n---"
    assert shown(text, 20) == [
        *["Title", "", "one", "two <b>", ""],
        *["3. a", "4. b", "   ☑ c", "   ◦ d", ""],
        *["▎ quote", "", "─" * 20],
    ]


def test_emphasis_nests():
    looks = {span.text: span.look.split() for span in spans("**a *b ~~c~~*** `d`")}
    assert looks["c"] == ["bold", "italic", "strike"]
    assert looks["d"] == ["literal"]


def test_a_table_is_fitted_to_the_width():
    assert shown("|城市|n|note|\n|-|-:|-|\n|北京|100|one two three|", 22) == [
        "城市 │   n │ note",
        "─────┼─────┼──────────",
        "北京 │ 100 │ one two",
        "     │     │ three",
    ]


def test_a_table_with_too_many_columns_becomes_records():
    text = "|first|second|third|\n|-|-|-|\n|1|2|3|"
    assert shown(text, 16)[-3:] == ["first: 1", "second: 2", "third: 3"]


def test_wrapping_keeps_wide_characters_and_emoji_whole():
    assert shown("模型会话。缓存", 8) == ["模型会", "话。缓存"]
    assert shown("👩‍💻" * 5, 8) == ["👩‍💻" * 4, "👩‍💻"]


def test_a_link_shows_where_it_really_leads():
    assert shown("[bank.example](https://evil.example)") == ["bank.example (https://evil.example)"]


def test_a_flood_of_unclosed_links_is_shown_as_it_stands():
    assert "".join(shown("**a** " + "![a](" * 10, 200)).startswith("a ![a](")
    assert "".join(shown("**a** " + "![a](" * 100, 200)).startswith("**a**")


def test_only_web_and_mail_links_can_be_clicked():
    text = "[a](ssh://h) [b](file:///x) [c](mailto:a@b.example) (https://x.example/a_(b))."
    assert {span.action for span in spans(text)} == {
        None,
        Link("mailto:a@b.example"),
        Link("https://x.example/a_(b)"),
    }
