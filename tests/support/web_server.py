"""A scripted web site on loopback, which can also play Brave Search."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Page:
    body: bytes = b""
    content_type: str = "text/html"
    status: int = 200
    headers: dict = field(default_factory=dict)
    """A value of None leaves the header out."""
    stall: bool = False
    """Keep the connection open after the body, until the server stops."""


def redirect(location):
    return Page(status=302, headers={"Location": location})


def refresh(content, before=""):
    return Page(f'{before}<meta http-equiv="refresh" content="{content}">'.encode())


class WebServer:
    """Use it in a `with`. `pages[path]` is a Page, or a list whose last one repeats."""

    def __init__(self):
        self.pages = {}
        self.requests = []
        """The target and the headers of each request."""
        self._stopped = threading.Event()
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                site.requests.append((self.path, self.headers))
                page = site.answer(self.path, self.headers)
                headers = {"Content-Type": page.content_type, "Content-Length": len(page.body)}
                with suppress(ConnectionError):
                    self.send_response(page.status)
                    for name, value in (headers | page.headers).items():
                        if value is not None:
                            self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(page.body)
                if page.stall:
                    site._stopped.wait()

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def answer(self, target, headers):
        page = self.pages.get(urlsplit(target).path, Page(status=404))
        if isinstance(page, list):
            return page.pop(0) if len(page) > 1 else page[0]
        return page

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()


class BraveServer(WebServer):
    """Set `endpoint` in `[plugins.brave_search]` and `key` in BRAVE_API_KEY, then `script`."""

    key = "test-brave-key"
    path = "/res/v1/web/search"

    @property
    def endpoint(self):
        return self.url + self.path

    @property
    def queries(self):
        return [dict(parse_qsl(urlsplit(target).query))["q"] for target, _ in self.requests]

    def script(self, *pages):
        self.pages[self.path] = list(pages)

    def answer(self, target, headers):
        if headers["X-Subscription-Token"] != self.key:
            return _json({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}, status=422)
        return super().answer(target, headers)


def brave_results(*hits, altered=None):
    """Each hit is a title, a URL and a description. With none, Brave leaves `web` out."""
    results = [dict(zip(("title", "url", "description"), hit, strict=True)) for hit in hits]
    web = {"web": {"results": results}} if hits else {}
    return _json({"type": "search", "query": {"altered": altered}} | web)


def brave_limited(limit="1, 2000", remaining="0, 1500", reset="0, 864000"):
    values = {"Limit": limit, "Remaining": remaining, "Reset": reset}
    headers = {f"X-RateLimit-{name}": value for name, value in values.items()}
    return _json({"error": {"status": 429}}, status=429, headers=headers)


def _json(value, **options):
    return Page(json.dumps(value).encode(), "application/json", **options)
