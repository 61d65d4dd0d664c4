"""The calls that a model writes in its text, in the format that it was asked for."""

import json
import re

from agentdesk import CallRequest
from agentdesk_providers.scanning import CodeTracker, hold_back

OPENER, CLOSER = "<tool_call>", "</tool_call>"

_HEAD = re.compile(r"""\{\s*["']name["']\s*:\s*["']([^"']+)["']\s*,\s*["']arguments["']\s*:\s*""")
_BRACE = re.compile(r"\s*(?=\{|\Z)")
_TAIL = re.compile(rf"\s*\}}?\s*(?:{CLOSER})?")
_DECODER = json.JSONDecoder(strict=False)


def call_text(name: str, arguments: str) -> str:
    return f'{OPENER}\n{{"name": "{name}", "arguments": {arguments}}}\n{CLOSER}'


class WrittenCalls:
    """Lets an answer through as it arrives, and holds back everything from its first call on."""

    def __init__(self) -> None:
        self.calls: list[CallRequest] = []
        self._code = CodeTracker()
        self._held: list[str] = []
        self._worded = False
        self.begun = False

    def answer(self, piece: str) -> str:
        """What is certain to be part of the answer, now that `piece` has come."""
        self._held.append(piece if self._worded else piece.lstrip())
        self._worded |= bool(piece.strip())
        if self.begun:
            return ""
        text = "".join(self._held)
        start = self._next_call(text, 0)
        self.begun = start < len(text)
        sure = text[:start] if self.begun else hold_back(text, [OPENER])[0]
        if not self.begun:
            self._code.feed(sure[text.rfind(OPENER) + 1 :])
        self._held = [text[len(sure) :]]
        return sure

    def take_back(self) -> str:
        """What is held, which has turned out to be reasoning."""
        held, self._held, self.begun, self._code = "".join(self._held), [], False, CodeTracker()
        return held

    def close(self) -> str:
        """Read the calls, and return the text around them."""
        text, words, done = self.take_back(), [], 0
        while (start := self._next_call(text, done)) < len(text):
            body = start + len(OPENER)
            if brace := _BRACE.match(text, body):
                call, end = _read_call(text, brace.end())
                self.calls.append(call)
            else:
                start = end = body
            words.append(text[done:start])
            done = end
        rest = "".join([*words, text[done:]])
        return rest.rstrip() if self.calls else rest

    def _next_call(self, text: str, done: int) -> int:
        """Where the next opener outside quoted code is, or the length of `text`."""
        while (start := text.find(OPENER, done)) >= 0:
            self._code.feed(text[done : start + 1])
            if not self._code.in_code:
                return start
            done = start + 1
        return len(text)


def _read_call(text: str, start: int) -> tuple[CallRequest, int]:
    """The call whose JSON begins at `start`, and where the text goes on after it."""
    head = _HEAD.match(text, start)
    start = head.end() if head else start
    try:
        value, end = _DECODER.raw_decode(text, start)
        written, tail = text[start:end], _TAIL.match(text, end)
        end = tail.end() if tail else end
    except (ValueError, RecursionError):
        written, closer, _ = text[start:].partition(CLOSER)
        value, end = None, start + len(written + closer)
        written = written.rstrip().removesuffix("}") if closer else written
    if head:
        return CallRequest(head[1], written or "{"), end
    if isinstance(value, dict) and isinstance(name := value.pop("name", None), str):
        arguments = value.get("arguments", value.get("parameters", value))
        return CallRequest(name, json.dumps(arguments, ensure_ascii=False)), end
    why = f"That is not a call. Write it as:\n{call_text('TOOL', '{...}')}"
    return CallRequest("unknown", "", error=why), end
