import pytest

from agentdesk import IngestError

RUSSIAN = "Сегодня утром мы долго гуляли по городу, а вечером пили чай с вареньем.\n"
TABLE = "| name | price |\n| --- | --- |\n| tea | 1,5 |\n| rice | 2,25 |"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[(RUSSIAN, name) for name in ("utf-8-sig", "utf-16", "utf-32", "cp1251", "cp866")],
        ("Plain words with no mark before them.\n", "utf-16-le"),
        ("Le café coûte 3 € – c’est très cher pour l’été.\n", "cp1252"),
        ("Umsätze, März\nName;Betrag\nZoë Müller;1.234,50 €\nJosé;87,25 €\n", "cp1252"),
        ("今日は髙橋さんと東京で会議があります。\n", "cp932"),
        ("an ordinary line\n" * 30_000 + "Zoë in 北京", "utf-8"),
        ("\x1b[31mfailed\x1b[0m\n" * 5, "ascii"),
        ("a template with ~{name~} in it", "ascii"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_text_is_read_in_its_own_encoding(text_of, text, encoding):
    assert text_of("notes.txt", text.encode(encoding)) == text


@pytest.mark.parametrize("name", ["a.log", "a.csv", "a.html"])
@pytest.mark.parametrize("stray", [b"\xff", b"\xe9", b"\xe2\x80"])
@pytest.mark.parametrize("word", ["Genève", "Привет", "北京"])
def test_a_stray_byte_costs_only_itself(read, name, stray, word):
    document = read(name, word.encode() + b" a " + stray + b" b")
    assert document.text == f"{word} a \ufffd b"
    assert "utf-8, is a guess" in document.notes[0]


@pytest.mark.parametrize("text", ["fare=£2\n", "item,cost\nbun,£1\njam,£2\n"])
def test_an_uncertain_encoding_is_named(read, text):
    document = read("a.txt", text.encode("cp1252"))
    assert document.text == text
    assert "Windows-1252, is a guess" in document.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1251"])
def test_a_clear_encoding_needs_no_note(read, encoding):
    assert read("a.txt", RUSSIAN.encode(encoding)).notes == []


def test_no_lone_surrogate_comes_out(text_of):
    text = text_of("a.txt", "cut \ud83d here".encode("utf-8", "surrogatepass"))
    assert text.startswith("cut ")
    assert not any("\ud800" <= char <= "\udfff" for char in text)


def test_every_line_end_becomes_a_line_feed(text_of):
    assert text_of("Makefile", "a\r\nb\rc\n") == "a\nb\nc\n"


@pytest.mark.parametrize(
    "content",
    [
        'name,price\ntea,"1,5"\nrice,"2,25"\n',
        'name, price\ntea, "1,5"\nrice, "2,25"',
        "name;price\r\n\r\ntea;1,5\r\n;\r\nrice;2,25\r\n",
        "name\tprice\ntea\t1,5\nrice\t2,25\n",
        "name;price;\ntea;1,5;\nrice;2,25;\n",
        "name|price\ntea|1,5\nrice|2,25\n",
        "sep=:\nname:price\ntea:1,5\nrice:2,25\n",
    ],
)
def test_any_separator_gives_the_same_table(text_of, content):
    assert text_of("prices.csv", content) == TABLE


@pytest.mark.parametrize("title", ["Prices, May\n\n", "Prices, May;\n;\n"])
def test_a_title_stays_above_the_table(text_of, title):
    content = f"{title}name;price\ntea;1,5\nrice;2,25\n"
    assert text_of("prices.csv", content) == f"Prices, May\n\n{TABLE}"


def test_a_cell_cannot_break_its_row(text_of):
    assert text_of("a.csv", 'a,b\n"x\ny","p|q"\n').endswith("| x<br>y | p\\|q |")


def test_a_single_column_of_decimals_is_not_split(text_of):
    assert text_of("a.csv", "price\n1,5\n2,25\n") == "price\n1,5\n2,25\n"


def test_a_stray_quotation_mark_loses_no_rows(read):
    content = 'a,b\n1,2\n"3,4\n5,6\n'
    document = read("a.csv", content)
    assert document.sections[0].text == content
    assert "line 3 has a stray quotation mark" in document.notes[0]


def test_a_list_with_a_semicolon_in_it_is_not_split(text_of):
    assert text_of("a.csv", "task\nwash\ncut; dry\n") == "task\nwash\ncut; dry\n"


def test_rtf_is_said_to_keep_its_markup(read):
    assert "RTF" in read("a.rtf", r"{\rtf1\ansi Hello}").notes[0]


def test_a_page_gives_its_content_only(read):
    document = read(
        "a.html",
        "<title>Tea</title><style>p{}</style><nav>Home</nav><script>track()</script>"
        "<p hidden>secret</p><h2>Kinds</h2><p>See <a href='https://example.com/a'>my_list</a>"
        "<img src='data:image/png;base64,AAAA' alt='a pot'><ol start=3><li>green<li>10<sup>2</sup>"
        "</ol></body></html><p>Last",
    )
    assert document.sections[0].text == (
        "# Tea\n\n## Kinds\n\nSee [my_list](https://example.com/a)[picture: a pot]\n\n"
        "3. green\n4. 10^2\n\nLast"
    )
    assert document.notes == ["Not read: 1 picture."]


def test_the_main_element_stands_for_the_page(text_of):
    assert text_of("a.html", "<div>Cookies?</div><main><p>News</p></main>") == "News"


def test_a_declared_charset_is_followed(text_of):
    assert text_of("a.html", '<meta charset="koi8-r"><p>Да'.encode("koi8-r")) == "Да"


def test_spanning_cells_keep_the_others_in_their_columns(text_of):
    page = "<table><tr><th colspan=2>a<th>b<tr><td rowspan=2>c<td>d<td>e<tr><td>f<td>g</table>"
    assert text_of("a.html", page) == (
        "| a |  | b |\n| --- | --- | --- |\n| c | d | e |\n|  | f | g |"
    )


def test_a_page_of_unclosed_tags_is_read_to_its_end(text_of):
    assert text_of("a.html", "<div>word " * 1500 + "<p>end").split() == ["word"] * 1500 + ["end"]


def test_a_page_that_is_all_script_is_refused(read):
    with pytest.raises(IngestError, match=r"app\.html has no text"):
        read("app.html", "<div id=root></div><script>start()</script>")
