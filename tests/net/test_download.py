import gzip
import socket
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdesk import IngestError, OtherOriginError, decode_text, download, normal_url
from agentdesk.net import download as module
from tests.support.properties import examples
from tests.support.web_server import Page, WebServer, redirect


@pytest.fixture
def site():
    with WebServer() as server:
        yield server


@pytest.fixture
def saved(tmp_path):
    return tmp_path / "saved"


@pytest.fixture
def get(saved):
    async def get(url, limit=10_000, timeout=30, **options):
        return await download(url, saved, limit=limit, timeout=timeout, **options)

    return get


@pytest.fixture
def names(monkeypatch):
    """A resolver that knows only 127.0.0.1 and these names. Each look-up takes one answer."""
    answers = {}
    real = socket.getaddrinfo

    def resolve(host, port, *arguments, **options):
        if host == "127.0.0.1":
            return real(host, port, *arguments, **options)
        if not answers.get(host):
            raise socket.gaierror
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (answers[host].pop(0), port))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(module, "getproxies", dict)
    return answers


@pytest.fixture
def proxy(site, names, monkeypatch):
    """Every request for a name goes to `site`, whatever address the name has."""
    monkeypatch.setattr(module, "getproxies", lambda: {"http": site.url})
    monkeypatch.setattr(module, "proxy_bypass", lambda host: False)


async def test_follows_redirects_and_reports_progress(site, get, saved):
    site.pages = {"/a": redirect("b/page?x=1#top"), "/b/page": Page(b"<p>Hello</p>")}
    fractions = []
    found = await get(f"{site.url}/a", progress=fractions.append)
    assert found.url == f"{site.url}/b/page?x=1"
    assert (found.file_name, found.media_type) == ("page.html", "text/html")
    assert saved.read_bytes() == b"<p>Hello</p>"
    assert fractions[-1] == 1


@pytest.mark.parametrize(
    ("path", "content_type", "disposition", "name"),
    [
        ("/pdf/1706.03762", "application/pdf", None, "1706.03762.pdf"),
        ("/blob/notes.pdf", "text/html; charset=utf-8", None, "notes.pdf.html"),
        ("/raw/page.html", "text/plain", None, "page.html.txt"),
        ("/raw/costs.csv", "text/plain", None, "costs.csv"),
        ("/my%20report.docx", "application/octet-stream", None, "my report.docx"),
        ("/photo.jpeg", "image/jpeg", None, "photo.jpeg"),
        ("/get", "application/zip", 'attachment; filename="../../a.xlsx"', "a.xlsx"),
        ("/", "text/html", None, "127.0.0.1.html"),
    ],
)
async def test_the_name_fits_the_content(site, get, path, content_type, disposition, name):
    site.pages[path] = Page(b"x", content_type, headers={"Content-Disposition": disposition})
    assert (await get(site.url + path)).file_name == name


async def test_the_headers_charset_is_honoured(site, get, saved):
    site.pages["/"] = Page("да".encode("koi8-r"), "text/plain; charset=KOI8-R")
    await get(site.url)
    assert decode_text(saved.read_bytes()) == "да"


@pytest.mark.parametrize(
    "kind",
    [
        "application/pdf; charset=utf-8",
        "text/plain; charset=nonsense",
        "text/plain; charset=punycode",
    ],
)
async def test_a_charset_that_cannot_apply_changes_nothing(site, get, saved, kind):
    site.pages["/"] = Page(b"\xff\x00\x80", kind)
    await get(site.url)
    assert saved.read_bytes() == b"\xff\x00\x80"


async def test_unpacks_gzip(site, get, saved):
    site.pages["/"] = Page(gzip.compress(b"a" * 10_000), headers={"Content-Encoding": "gzip"})
    await get(site.url)
    assert saved.read_bytes() == b"a" * 10_000


async def test_compression_cannot_get_round_the_limit(site, get):
    site.pages["/small"] = Page(b"x")
    site.pages["/"] = Page(gzip.compress(bytes(30_000_000)), headers={"Content-Encoding": "gzip"})
    await get(f"{site.url}/small")
    tracemalloc.start()
    try:
        with pytest.raises(IngestError, match="over the limit"):
            await get(site.url, limit=100_000)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (Page(headers={"Content-Length": 10_001}, stall=True), "limit of 10,000 bytes"),
        (Page(bytes(10_001), headers={"Content-Length": None}, stall=True), "over the limit"),
        (Page(status=404), "404 Not Found"),
        (Page(b"half", headers={"Content-Length": 8}), "closed connection"),
        (Page(b"plain", headers={"Content-Encoding": "gzip"}), "decompressing"),
        (Page(gzip.compress(b"ab" * 99)[:-6], headers={"Content-Encoding": "gzip"}), "stopped"),
        (Page(b"x", headers={"Content-Encoding": "gzip, gzip"}), "unknown compression"),
        (redirect("/"), "more than 10 redirects"),
        (redirect("file:///notes.txt"), "unusable address"),
    ],
)
async def test_a_failure_names_its_cause_and_saves_nothing(site, get, saved, page, message):
    site.pages["/"] = page
    with pytest.raises(IngestError, match=message):
        await get(site.url)
    assert not saved.exists()


async def test_a_stalled_download_runs_out_of_time(site, get):
    site.pages["/"] = Page(b"a", headers={"Content-Length": 2}, stall=True)
    with pytest.raises(IngestError, match=r"more than 0\.1 s"):
        await get(site.url, timeout=0.1)


async def test_an_unknown_host_is_named(names, get):
    with pytest.raises(IngestError, match=r"Cannot find the host nowhere\.test"):
        await get("http://nowhere.test/")


async def test_connects_to_the_address_that_was_checked(site, names, get):
    names["site.test"] = ["127.0.0.1"]  # A second look-up would fail.
    site.pages["/"] = Page(b"x")
    await get(f"http://site.test:{site.port}/")
    assert site.requests[0][1]["Host"] == f"site.test:{site.port}"


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "inner.test"]
)
async def test_a_public_site_cannot_redirect_to_a_private_one(site, names, proxy, get, host):
    names["inner.test"] = ["127.0.0.1"]
    site.pages = {"/": redirect(f"http://{host}:{site.port}/secret"), "/secret": Page(b"x")}
    with pytest.raises(IngestError, match="redirects to a private address"):
        await get("http://outer.test/")
    assert [target for target, _ in site.requests] == ["http://outer.test/"]


async def test_a_name_that_turns_private_is_refused(site, names, get, monkeypatch):
    names["site.test"] = ["127.0.0.1", "127.0.0.1"]
    verdicts = iter([True, False])
    monkeypatch.setattr(module, "is_public", lambda address: next(verdicts))
    site.pages = {"/": redirect("/secret"), "/secret": Page(b"x")}
    with pytest.raises(IngestError, match="redirects to a private address"):
        await get(f"http://site.test:{site.port}/", same_origin=True)
    assert len(site.requests) == 1


async def test_another_origin_is_followed_only_if_wanted(site, proxy, get):
    site.pages = {"/": redirect("http://second.test/b"), "/b": Page(b"x")}
    with pytest.raises(OtherOriginError) as caught:
        await get("http://first.test/", same_origin=True)
    assert (caught.value.url, len(site.requests)) == ("http://second.test/b", 1)
    assert (await get("http://first.test/")).url == "http://second.test/b"


def test_tells_public_addresses_from_private_ones():
    private = "10.0.0.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 :: fe80::1 fd00::1 fec0::1"
    wrapped = "::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    assert not [each for each in f"{private} {wrapped}".split() if module.is_public(each)]
    assert all(map(module.is_public, ["1.2.3.4", "::ffff:1.2.3.4", "2600::1", "64:ff9b::102:304"]))


@pytest.mark.parametrize(
    ("url", "normal"),
    [
        (" HTTPS://Example.COM.:443?q=a b#top", "https://example.com/?q=a%20b"),
        ("http://example.com/a/%2e%2E/b/./%7e%2f/..", "http://example.com/b/"),
        ("http://example.com/../a//b%2f%%32e", "http://example.com/a//b%2F%252e"),
        ("http://bücher.example:81/ü", "http://xn--bcher-kva.example:81/%C3%BC"),
        ("http://[0:0::1]:80", "http://[::1]/"),
    ],
)
def test_a_url_has_one_spelling(url, normal):
    assert normal_url(url) == normal


@examples(100)
@given(st.lists(st.sampled_from([*"/.%2e?#\\ü", "%2e", "%25", "%32"])).map("".join))
def test_the_normal_spelling_is_final(path):
    once = normal_url(f"http://example.com/{path}")
    assert normal_url(once) == once


@pytest.mark.parametrize(
    "url",
    [
        "example.com",
        "file:///notes.txt",
        "http://",
        "http://*.example.com/",
        "http://example.com:port/",
        "http://[::1",
        "http://example.com/\ud800",
        "https://example.com:secret@other.example/",
        pytest.param("http://example.com/" + "a" * 20_000, id="long"),
    ],
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(IngestError) as caught:
        normal_url(url)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("label", "text", "encoding"),
    [
        ("latin1", "Tea – 3 € ‘cash’", "cp1252"),
        ("Shift_JIS", "①髙島屋", "cp932"),
        ("gb2312", "陶喆 𠮷", "gb18030"),
        ("ks_c_5601-1987", "똠얌", "cp949"),
        ("latin1", "A mark outranks the label: é", "utf-8-sig"),
    ],
)
async def test_a_charset_means_what_it_does_to_a_browser(site, get, saved, label, text, encoding):
    site.pages["/"] = Page(text.encode(encoding), f"text/html; charset={label}")
    await get(site.url)
    assert saved.read_text("utf-8-sig") == text
