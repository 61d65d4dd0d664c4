"""What reading a reply involves whichever API it comes through."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Literal

from agentdesk import (
    STREAM_DONE,
    CallRequest,
    Prompt,
    ProviderError,
    ProviderEvent,
    ServerFailures,
    StatusEvent,
    WarningEvent,
    check_reply_length,
)
from agentdesk_providers.call_fragments import is_whole
from agentdesk_providers.chat_request import callable_tools
from agentdesk_providers.fields import Json
from agentdesk_providers.reply_text import ReplyText
from agentdesk_providers.stray_calls import find_calls

Reason = Literal["stop", "length", "filtered"]


class StreamedReply(ABC):
    """Turns the events of each network read into at most one provider event of each kind."""

    def __init__(self, prompt: Prompt, failures: ServerFailures) -> None:
        self._prompt = prompt
        self._failures = failures
        self._words = ReplyText()
        self._content: list[str] = []
        self._length = 0
        """Of what has come. A subclass adds what it reads apart from `_content`, such as calls."""
        self._reason: Reason | None = None
        self._done = False
        self._progress: StatusEvent | None = None

    async def events(
        self, reads: AsyncGenerator[list[Json], None]
    ) -> AsyncGenerator[ProviderEvent, None]:
        failure, announced = None, False
        try:
            async with aclosing(reads):
                async for chunks in reads:
                    self._read_all(chunks)
                    await self._pass_content(last=False)
                    if self._progress:
                        yield self._progress
                        self._progress = None
                    for event in self._words.drain():
                        announced = False
                        yield event
                    if self._done:
                        break
                    check_reply_length(self._length)
                    if not announced and self._is_calling():
                        announced = True
                        yield StatusEvent("Writing a tool call")
        except ProviderError as error:
            # Once the server has said that the reply is over, only the counts can be lost.
            failure = None if self._reason else error
        await self._pass_content(last=True)
        self._words.close()
        for event in self._words.drain():
            yield event
        if failure:
            raise failure
        if self._reason or self._done:
            for event in self._ending():
                yield event

    async def _sift(self, content: str, last: bool) -> str:
        """The part of the content that is for the reader. A subclass may hold some back."""
        return content

    @abstractmethod
    def _read(self, event: Json) -> None:
        """Note what one event says."""

    @abstractmethod
    def _is_calling(self) -> bool:
        """Whether a call has begun. It can take minutes, and none of it shows until it ends."""

    @abstractmethod
    def _ending(self) -> list[ProviderEvent]:
        """The last events of a reply that the server has ended."""

    async def _pass_content(self, last: bool) -> None:
        content, self._content = "".join(self._content), []
        self._length += len(content)
        self._words.add_content(await self._sift(content, last))

    def _read_all(self, chunks: list[Json]) -> None:
        for chunk in chunks:
            if chunk is STREAM_DONE:
                self._done = True
                return
            try:
                self._read(chunk)
            except (AttributeError, TypeError, KeyError, ValueError):
                raise self._failures.not_an_api(str(chunk)) from None


def reading_progress(progress: Json) -> StatusEvent:
    """From llama.cpp's `prompt_progress`."""
    cached = progress.get("cache", 0)
    fraction = (progress["processed"] - cached) / max(progress["total"] - cached, 1)
    return StatusEvent("Reading the prompt", min(max(fraction, 0), 1))


def settle_calls(
    words: ReplyText, calls: list[CallRequest], reason: Reason, prompt: Prompt
) -> tuple[list[ProviderEvent], tuple[CallRequest, ...]]:
    """The calls of a reply that has ended, and what the user must be told about them."""
    events: list[ProviderEvent] = []
    tools = callable_tools(prompt)
    if calls and reason == "length" and not is_whole(calls[-1].arguments):
        # Cut before its first character, it would pass for a call without arguments.
        calls[-1] = calls[-1].cut_off()
    elif not calls and tools and reason == "stop":
        rest, calls = find_calls(words.text, tools)
        if calls:
            words.replace_text(rest)
            why = (
                "The model wrote a tool call as text, which the server did not recognise. "
                "It runs only if you approve it."
            )
            events += [*words.drain(), WarningEvent(why)]
        elif not rest and find_calls(words.reasoning, tools)[1]:
            why = (
                "The model wrote a tool call inside its reasoning, so nothing was run. "
                "Retry, or switch reasoning off."
            )
            events.append(WarningEvent(why))
    return events, tuple(calls)
