"""What went wrong with a server, as an error that gives the cause and the next step."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from agentdesk.domain.errors import ContextOverflowError, ProviderError
from agentdesk.domain.text import one_line, without_key
from agentdesk.net.servers.address import Address
from agentdesk.net.servers.error_parsing import ParsedError

_CHECK_URL = "Check base_url: it should be the API's address, as in http://127.0.0.1:8080/v1."


class RefusalError(ProviderError):
    """The server answered with an error."""

    status = 0
    said = ""
    """All that the server said, without the key."""


class NoSuchApiError(ProviderError):
    """What is at that address is not the API that was asked for."""


class UnknownModelError(ProviderError):
    """The server has no such model."""


class ServerFailures:
    """Words one server's failures. No text leaves here with the key in it."""

    def __init__(self, address: Address, key: str | None) -> None:
        if key and not (key.isascii() and key.isprintable() and key == key.strip()):
            raise ProviderError(
                "The API key holds characters that cannot be sent, such as a line break.",
                "Copy the key again.",
            )
        self._address = address
        self._key = key
        self._server = f"The server at {address.origin}"

    def transport(self, error: BaseException) -> ProviderError:
        """For an exception of httpx, or of the fork of it that the OpenAI SDK uses."""
        kinds = {kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__}
        detail = self._quote(next((str(c) for c in _causes(error) if str(c)), "no reason given"))
        if "SSLError" in kinds and "ConnectError" in kinds:
            return ProviderError(
                f"{self._server} could not be reached securely: {detail}",
                "Check whether it speaks http or https. SSL_CERT_FILE names your own certificates.",
            )
        if kinds & {"ConnectError", "ConnectTimeout", "ProxyError"}:
            if self._address.loopback:
                return ProviderError(
                    f"Cannot connect to {self._address.origin}: no server is running there.",
                    "Start the server, or check base_url.",
                )
            return ProviderError(
                f"Cannot connect to {self._address.origin}: {detail}",
                "Check base_url, the network and any proxy.",
                retryable=True,
            )
        if "TimeoutException" in kinds:
            return ProviderError(f"{self._server} did not answer in time.", "Try again.")
        return ProviderError(
            f"{self._server} dropped the connection: {detail}",
            "Check that it is still running, and try again.",
            retryable="LocalProtocolError" not in kinds,
        )

    def unsendable(self, error: Exception) -> ProviderError:
        return ProviderError(
            f"The request cannot be sent: {self._quote(str(error))}",
            "Check base_url and any headers.",
        )

    def not_an_api(self, text: str) -> ProviderError:
        return NoSuchApiError(
            f"{self._server} did not answer as a model API does: {self._quote(text, 120)}",
            _CHECK_URL,
        )

    def in_stream(self, error: Any) -> ProviderError:
        """For an error that came under HTTP 200."""
        return self.refusal(0, json.dumps({"error": error}), {})

    def refusal(self, status: int, body: str, headers: Mapping[str, str]) -> ProviderError:
        parsed = ParsedError(status, without_key(body, self._key), headers)
        status, quoted = parsed.status, self._quote(parsed.message)
        if parsed.is_overflow:
            return ContextOverflowError(
                f"The conversation does not fit the model's context window: {quoted}",
                "Shorten it, start a new session, or give the model a larger context.",
                prompt_tokens=parsed.prompt_tokens,
                context_size=parsed.context_size,
            )
        if parsed.is_unknown_model:
            return UnknownModelError(
                f"{self._server} does not have that model: {quoted}", "Check the model's name."
            )
        if parsed.is_unknown_path:
            return NoSuchApiError(
                f"{self._server} has no such API (HTTP {status}): {quoted}", _CHECK_URL
            )
        what, hint = self._advice(parsed, headers.get("location", ""))
        error = RefusalError(
            f"{self._server} {what}{f' (HTTP {status})' if status else ''}: {quoted}",
            hint,
            retryable=parsed.is_retryable,
            retry_after=parsed.wait,
        )
        error.status, error.said = status, f"{parsed.words} {parsed.details.get('param')}"
        return error

    def _advice(self, parsed: ParsedError, location: str) -> tuple[str, str]:
        status, refused = parsed.status, "refused the request"
        if 300 <= status < 400:
            target = self._quote(location.partition("?")[0]).rstrip(".")
            return f"redirects to {target}", "If you trust that address, make it the base_url."
        if status == 403 and self._key:
            return refused, "Check what the key may use, and the service's moderation rules."
        if status in (401, 403):
            what = "refused the API key" if self._key else "wants an API key"
            return what, "Check the key that the agent's api_key_env or api_key_command gives."
        if parsed.is_too_large:
            return refused, "Send less: use /compact, or give the agent a smaller context_size."
        if status in (402, 429):
            first = "Wait and try again, or check" if parsed.is_retryable else "Check"
            return "is limiting requests", f"{first} your quota and credit."
        if parsed.is_about_tools:
            return refused, "Choose a model that can call tools, or take the agent's tools away."
        if parsed.is_retryable or not status:
            return "failed", "Try again, or look at the server's log."
        return refused, "Check the agent's model and sampling settings."

    def _quote(self, text: str, limit: int = 400) -> str:
        if re.match(r"\s*<(!doctype|html|head|body)", text, re.IGNORECASE):
            return "it sent a web page."
        line = one_line(without_key(text, self._key), limit) or "it gave no reason"
        return line if line.endswith((".", "!", "?", "…")) else f"{line}."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
