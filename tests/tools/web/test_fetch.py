import re

import pytest

from agentdesk import Document, Section, ToolError
from agentdesk.domain.rules import Rule
from agentdesk_tools.web.fetch import MAX_BYTES, FetchUrl
from tests.support.tool_context import FakeContext
from tests.support.web_server import Page, WebServer, redirect, refresh

tool = FetchUrl()


@pytest.fixture
def context(workspace):
    return FakeContext(workspace)


@pytest.fixture
def site():
    with WebServer() as server:
        yield server


async def test_returns_what_the_ingesters_make_of_the_download(context, site):
    site.pages = {"/old": redirect("/paper"), "/paper": Page(b"%PDF", "application/pdf")}
    paths = []

    def ingest(path, file_name):
        paths.append(path)
        return Document([Section(f"{file_name} {path.read_text()}", "page 1")], ["One is a scan."])

    context.ingest = ingest
    result = await context.call(tool, url=f"{site.url}/old")
    assert result.text == (
        f"Source: {site.url}/paper\n\nNote: One is a scan.\n\n[page 1]\npaper.pdf %PDF"
    )
    assert not paths[0].exists()


async def test_a_picture_is_attached(context, site):
    site.pages["/cat"] = Page(b"picture", "image/png")
    context.documents["cat.png"] = Document([Section("")])
    result = await context.call(tool, url=f"{site.url}/cat")
    assert context.attached[result.files[0].id] == b"picture"


async def test_another_origin_is_left_for_a_new_call(context, site):
    with WebServer() as other:
        site.pages["/"] = redirect(f"{other.url}/page")
        result = await context.call(tool, url=site.url)
    assert f"{other.url}/page" in result.text
    assert other.requests == []


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (Page(status=500), "500 Internal Server Error"),
        (Page(headers={"Content-Length": MAX_BYTES + 1}), "over the limit"),
        (Page(b"\0", "application/octet-stream"), "not a kind of file"),
    ],
)
async def test_a_failure_is_the_tools_error(context, site, page, message):
    site.pages["/"] = page
    with pytest.raises(ToolError, match=message):
        await context.call(tool, url=site.url)


@pytest.mark.parametrize("text", ["a line of text\n" * 900, "word " * 2000, "字" * 9000], ids=len)
async def test_a_long_page_comes_whole_in_parts_from_one_download(workspace, site, text):
    context = FakeContext(workspace, context_size=2048)
    site.pages["/long"] = Page(b"long")
    context.documents["long.html"] = Document([Section(text)], ["One is a scan."])
    read, offset = "", 0
    while offset is not None:
        result = await context.call(tool, url=f"{site.url}/long", offset=offset)
        assert len(result.text) <= context.result_limit
        part, _, note = result.text.partition("\n[Characters")
        read += part.rpartition("\n\n")[2]
        offset = int(re.search(r"offset=(\d+)", note)[1]) if note else None
    assert (read, len(site.requests)) == (text, 1)
    await context.call(tool, url=f"{site.url}/long")
    assert len(site.requests) == 2
    with pytest.raises(ToolError, match="past the end"):
        await context.call(tool, url=f"{site.url}/long", offset=len(text))
    context.forbidden = lambda review: "Denied since."
    with pytest.raises(ToolError, match="leads to"):
        await context.call(tool, url=f"{site.url}/long", offset=1)


async def test_a_refresh_meets_the_rules_as_a_redirect_does(context, site):
    context.forbidden = lambda review: "Denied." * ("admin" in review.summary)
    with WebServer() as other:
        site.pages = {"/a": refresh("0;url=/admin"), "/b": refresh(f"0;url={other.url}/new")}
        with pytest.raises(ToolError, match="/admin"):
            await context.call(tool, url=f"{site.url}/a")
        assert f"{other.url}/new" in (await context.call(tool, url=f"{site.url}/b")).text
    assert ([path for path, _ in site.requests], other.requests) == (["/a", "/b"], [])


@pytest.mark.parametrize("text", ["Your order is 17.", ""])
async def test_a_delayed_refresh_is_named_beside_the_page(context, site, text):
    site.pages["/order"] = refresh("5; url=home")
    context.documents = {"order.html": Document([Section(text)])} if text else {}
    result = await context.call(tool, url=f"{site.url}/order")
    assert f"moves on to {site.url}/home " in result.text
    assert text in result.text


def test_proposes_the_site(context):
    review = context.review(tool, url="HTTPS://Example.com:443#top")
    assert review.subjects == ["https://example.com/"]
    assert review.patterns == ["https://example.com/*"]
    assert not review.opaque


@pytest.mark.parametrize("path", ["../x", "%2e%2e/x", "..%2fx", "..\\x", "..;/x"])
def test_dots_cannot_leave_an_allowed_folder(context, path):
    review = context.review(tool, url=f"https://example.com/docs/{path}")
    rule = Rule.parse("fetch_url(https://example.com/docs/*)")
    assert review.opaque or not rule.matches(review.subjects[0])


@pytest.mark.parametrize("url", ["http://example.com/admin/a", "https://example.com./%61dmin%2Fa"])
def test_a_deny_rule_sees_through_other_spellings(context, url):
    review = context.review(tool, url=url)
    rule = Rule.parse("fetch_url(https://example.com/admin/*)")
    assert any(map(rule.matches, review.subjects + review.aliases))


@pytest.mark.parametrize("url", ["https://example.com\\@other.example/", "file:///notes.txt"])
def test_a_bad_url_fails_unasked(context, url):
    with pytest.raises(ToolError):
        context.review(tool, url=url)
