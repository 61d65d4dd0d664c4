"""What a server's error means, from the forms and the words that servers use."""

import json
import math
import re
import time
from collections.abc import Mapping
from typing import Any

from agentdesk.net.servers.sse import Json

_OVERFLOW = re.compile(
    r"exceed_context_size|context_length_exceeded|maximum (context|prompt|model) length"
    r"|exceeds? (the )?(\w+'s )?(available |maximum )?context|context (size|length) has been exc"
    r"|(longer|greater) than the (\w+'s )?context|context length (of|is) only"
    r"|prompt (is )?too long|input token count.{0,20} exceeds|reached context length",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"(?:context (?:length|size|window)|(?:model|prompt) length|tokens (?:>|allowed)|n_ctx)"
    r"(?! \(n_keep)\D{0,12}(\d{3,9})"
)
_PROMPT_SIZE = re.compile(
    r"(?:resulted in|requested(?: about)?|request(?: has| contains)?|too long:|first|n_keep:"
    r"|total of(?: at least)?|passed|token count) \(?(\d{3,9})(?!\d| output| input char)"
)
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|no such) model|not a valid model"
    r"|model\b.{0,200}(not found|does not exist)",
    re.IGNORECASE,
)
_NO_TOOLS = re.compile(r"not support tools|that support tool use|--enable-auto-tool-choice")
_LASTING = re.compile(
    r"jinja|template|(failed|unable) to parse|parse error|not supported|unsupported|grammar"
    r"|json schema|must alternate|mmproj|image input|invalid_request|more system memory"
    r"|failed to load",
    re.IGNORECASE,
)
_TOO_LARGE = re.compile("request too large", re.IGNORECASE)
_WAIT = re.compile(r"(?:try again|retry) in ((?:\d{1,9}(?:\.\d+)?(?:ms|[hms])){1,3})\b")
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_PASSING = (408, 409, 425, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529)
_STATUS_OF = {"rate_limit_exceeded": 429, "server_error": 500, "server_is_overloaded": 503}


class ParsedError:
    """What a server's error says, whatever its format."""

    def __init__(self, status: int, body: str, headers: Mapping[str, str]) -> None:
        """`status` is 0 for an error that came under HTTP 200, whose code may then give one."""
        self.details, self.message = _read(body)
        code = self.details.get("code")
        self.status = status or (code if isinstance(code, int) else _STATUS_OF.get(str(code), 0))
        self.words = f"{self.message} {self.details.get('type')} {code}"[:4000]
        self._headers = headers

    @property
    def is_overflow(self) -> bool:
        return self.status != 429 and self._says(_OVERFLOW)

    @property
    def prompt_tokens(self) -> int | None:
        return self._size("n_prompt_tokens", _PROMPT_SIZE)

    @property
    def context_size(self) -> int | None:
        return self._size("n_ctx", _WINDOW)

    @property
    def is_unknown_model(self) -> bool:
        return self.status in (400, 404, 422) and self._says(_UNKNOWN_MODEL)

    @property
    def is_unknown_path(self) -> bool:
        # OpenRouter says 404 of a request that none of a model's hosts can serve.
        return self.status in (404, 405) and "No endpoints found" not in self.words

    @property
    def is_about_tools(self) -> bool:
        return self._says(_NO_TOOLS)

    @property
    def is_too_large(self) -> bool:
        """For a gateway, or for all the tokens that the account may use in a minute."""
        return self.status == 413 or self._says(_TOO_LARGE)

    @property
    def is_retryable(self) -> bool:
        if (told := self._headers.get("x-should-retry")) in ("true", "false"):
            return told == "true"
        if self.status == 402:
            return "retry-after" in self._headers
        if self.status == 429:
            return not (self.is_too_large or "insufficient_quota" in self.words)
        return self.status in _PASSING and not self._says(_LASTING)

    @property
    def wait(self) -> float | None:
        """In seconds. Google, and an error inside a stream, give it only in the message."""
        if (milliseconds := _delay(self._headers.get("retry-after-ms", ""))) is not None:
            return milliseconds / 1000
        seconds = _delay(self._headers.get("retry-after", ""))
        if seconds is None and (found := _WAIT.search(self.words)):
            parts = re.findall(r"([\d.]+)(\D+)", found[1])
            return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)
        return seconds

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return pattern.search(self.words) is not None

    def _size(self, field: str, pattern: re.Pattern[str]) -> int | None:
        if isinstance(given := self.details.get(field), int):
            return given
        found = pattern.search(self.words)
        return int(found[1]) if found else None


def _read(body: str) -> tuple[Json, str]:
    """The error object and its message."""
    try:
        error: Any = json.loads(body)
    except (ValueError, RecursionError):
        return {}, body
    if isinstance(error, list) and error:
        error = error[0]
    while isinstance(error, dict) and error.get("error") and not error.get("message"):
        error = error["error"]
    if not isinstance(error, dict):
        return {}, str(error)
    message = str(error.get("message") or error.get("detail") or body)
    # OpenRouter keeps what the model's own server said here.
    metadata = error.get("metadata")
    upstream = metadata.get("raw") if isinstance(metadata, dict) else None
    return error, f"{message}: {upstream}" if upstream else message


def _delay(value: str) -> float | None:
    """A header's number, or the seconds until its date."""
    from email.utils import mktime_tz, parsedate_tz

    try:
        date = parsedate_tz(value)
        delay = mktime_tz(date) - time.time() if date else float(value)
    except (ValueError, OverflowError):
        return None
    return max(delay, 0) if math.isfinite(delay) else None
