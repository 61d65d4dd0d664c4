"""HTTP clients for agentdesk and its plugins."""

import ipaddress
import ssl
import sys
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from agentdesk.domain.errors import ProviderError

if TYPE_CHECKING:
    import httpx


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def load_httpx() -> None:
    # httpx would load its own command line, with rich and pygments; None makes it pass that by.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    import_module("httpx")
    import_module("httpcore")


def http_client(url: str, **options: Any) -> "httpx.AsyncClient":
    """A client for requests to `url`'s host. Proxy settings apply unless that is this machine.

    Settings that cannot be used raise `ProviderError`.
    """
    load_httpx()
    import httpx

    local = is_loopback(url)
    # Loading the certificates takes longer than a whole local request. An empty context trusts
    # nobody, so it is safe where no TLS is expected.
    plain = local and url.startswith("http:")
    try:
        verify = _no_certificates() if plain else _certificates()
        return httpx.AsyncClient(trust_env=not local, verify=verify, **options)
    except UnicodeError:
        raise ProviderError("The URL or the key has characters that cannot be sent.") from None
    except (ValueError, OSError, ImportError, httpx.InvalidURL) as error:
        # The error's own text may quote a proxy's password.
        raise ProviderError(
            f"The proxy or certificate settings cannot be used ({type(error).__name__}).",
            "Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY, NO_PROXY and SSL_CERT_FILE.",
        ) from None


@cache
def _certificates() -> ssl.SSLContext:
    import httpx

    return httpx.create_ssl_context()


@cache
def _no_certificates() -> ssl.SSLContext:
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
