"""A reply's answer and reasoning as they grow, with think tags taken out."""

import re
from collections.abc import Callable

from agentdesk import ProviderEvent, ReasoningDelta, RewriteEvent, TextDelta
from agentdesk_providers.scanning import CodeTracker, hold_back
from agentdesk_providers.written_calls import WrittenCalls

_OPENER, _CLOSER = "<think>", "</think>"
_QUOTED_CLOSER = "`</think>`"
_EITHER = re.compile("</?think>")
_ENDING = re.compile("`</think>`|</think>")


class ReplyText:
    """Collects pieces, and gives out what is new as at most one event of each kind.

    Reasoning is what the server marks as such, what stands in think tags at the very start, or
    what comes before a lone closing tag, whose opener was in the template. Other tags are text.
    """

    def __init__(self, written: WrittenCalls | None = None) -> None:
        """`written` takes the calls out of the answer."""
        self._written = written
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._given = (0, 0)
        self._rewritten = False
        self._held = ""
        self._code = CodeTracker()
        self._state: Callable[[str], None] = self._starting

    @property
    def text(self) -> str:
        return "".join(self._text)

    @property
    def reasoning(self) -> str:
        return "".join(self._reasoning)

    def add_reasoning(self, piece: str) -> None:
        if piece:
            self._reasoning.append(piece)

    def add_content(self, piece: str) -> None:
        if piece:
            text, self._held = self._held + piece, ""
            self._state(text)

    def close(self) -> None:
        """No more is coming, so what looked like the start of a tag was not."""
        held, self._held = self._held, ""
        if self._state == self._thinking:
            self._think(held.removesuffix(_CLOSER))
        else:
            self._answering(held)
        if self._written and (rest := self._written.close()):
            self._text.append(rest)

    def replace_text(self, text: str) -> None:
        self._text = [text]
        self._rewritten = True

    def drain(self) -> list[ProviderEvent]:
        text, reasoning = self._given
        self._given = len(self._text), len(self._reasoning)
        if self._rewritten:
            self._rewritten = False
            return [RewriteEvent(self.text, self.reasoning)]
        events: list[ProviderEvent] = []
        if reasoning < len(self._reasoning):
            events.append(ReasoningDelta("".join(self._reasoning[reasoning:])))
        if text < len(self._text):
            events.append(TextDelta("".join(self._text[text:])))
        return events

    def _enter(self, state: Callable[[str], None], text: str) -> None:
        self._state = state
        state(text)

    def _starting(self, text: str) -> None:
        start = text.lstrip()
        if start.startswith(_OPENER):
            self._enter(self._thinking, start.removeprefix(_OPENER))
        elif _OPENER.startswith(start):
            self._held = text
        else:
            self._enter(self._answering if self._reasoning else self._unsure, text)

    def _thinking(self, text: str) -> None:
        # Only a span right around the tag counts as code here: reasoning often leaves a fence
        # open, and that must not swallow the answer.
        done = 0
        for tag in _ENDING.finditer(text):
            if tag[0] == _QUOTED_CLOSER:
                done = tag.end()
            elif text[max(done, tag.start() - 1) :] != _QUOTED_CLOSER[:-1]:
                self._think(text[: tag.start()])
                self._enter(self._after_thinking, text[tag.end() :])
                return
        sure, self._held = hold_back(text[done:], (_CLOSER, _QUOTED_CLOSER))
        self._think(text[:done] + sure)

    def _think(self, text: str) -> None:
        self.add_reasoning(text if self._reasoning else text.lstrip())

    def _unsure(self, text: str) -> None:
        done = 0
        for tag in _EITHER.finditer(text):
            self._code.feed(text[done : tag.end()])
            done = tag.end()
            if self._code.in_code:
                continue
            if tag[0] == _OPENER:
                self._enter(self._answering, text)
            else:
                self._rewritten = bool(self._text)
                call = self._written.take_back() if self._written else ""
                self._think(self.text + call + text[: tag.start()])
                self._text = []
                self._enter(self._after_thinking, text[done:])
            return
        sure, self._held = hold_back(text, (_OPENER, _CLOSER))
        self._code.feed(sure[done:])
        self._answering(sure)

    def _after_thinking(self, text: str) -> None:
        if start := text.lstrip():
            self._enter(self._answering, start)

    def _answering(self, text: str) -> None:
        if text := self._written.answer(text) if self._written else text:
            self._text.append(text)
