import pytest

from agentdesk import IngestError, download
from tests.support.web_server import Page, WebServer, refresh


@pytest.fixture
def site():
    with WebServer() as server:
        server.pages["/docs/v2"] = Page(b"Here")
        yield server


@pytest.fixture
def get(site, tmp_path):
    async def get(page):
        site.pages["/docs/v1"] = page
        return await download(f"{site.url}/docs/v1", tmp_path / "saved", limit=9999, timeout=30)

    return get


@pytest.mark.parametrize(
    "page",
    [
        refresh("0;url=v2"),
        refresh(" 1.5 , URL = '../docs/v2#top' "),
        refresh("0; url=&quot;/docs/v2&quot;"),
        refresh("0; v2"),
        refresh("0;url=docs/v2", before='<base href="/">'),
        Page(b"<BODY>Moved<META CONTENT='0;Url=v2' HTTP-EQUIV=REFRESH>"),
        Page(
            '<meta http-equiv=refresh content="0;v2">'.encode("utf-16"), "text/html;charset=utf-16"
        ),
        Page(headers={"Refresh": "0; url=v2"}),
    ],
)
async def test_a_page_that_refreshes_at_once_is_a_redirect(site, get, page):
    assert (await get(page)).url == f"{site.url}/docs/v2"


@pytest.mark.parametrize("page", [refresh("600;url=v2"), refresh("0;url=v2", before="<noscript>")])
async def test_a_page_that_may_be_meant_for_reading_only_names_the_next(site, get, page):
    found = await get(page)
    assert (found.url, found.moves_to) == (f"{site.url}/docs/v1", f"{site.url}/docs/v2")


@pytest.mark.parametrize(
    "page",
    [
        refresh("30"),
        refresh("0;url="),
        refresh("0;url=v1#latest"),
        refresh("0;url=mailto:a@example.com"),
        refresh("0;url=http://["),
        refresh("never"),
        refresh("0;url=v2", before="<!--"),
        Page(refresh("0;url=v2").body, "text/plain"),
    ],
)
async def test_a_page_that_leads_nowhere_else_is_kept(site, get, page):
    assert ((await get(page)).moves_to, len(site.requests)) == (None, 1)


async def test_a_loop_ends(site, get):
    site.pages["/docs/v2"] = refresh("0;url=v1")
    with pytest.raises(IngestError, match="more than 10 redirects"):
        await get(refresh("0;url=v2"))
