"""A Chat Completions stream, as provider events."""

from agentdesk import CallRequest, EndEvent, Prompt, ProviderEvent, ServerFailures, Usage
from agentdesk_providers.call_fragments import CallAssembler
from agentdesk_providers.chat_request import REASONING_FIELDS, STATE_KEY
from agentdesk_providers.fields import Json, count, speed, within
from agentdesk_providers.signatures import DETAILS, signed_state
from agentdesk_providers.streamed_reply import (
    Reason,
    StreamedReply,
    reading_progress,
    settle_calls,
)

_REASONS: dict[str, Reason] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "filtered",
}
_BROKEN_OFF = {"error", "abort", "aborted", "insufficient_system_resource", "function_call_filter"}


class ChatReply(StreamedReply):
    """Whether a reply holds calls depends on what came, not on its `finish_reason`."""

    def __init__(
        self, prompt: Prompt, failures: ServerFailures, context_size: int | None, author: str = ""
    ) -> None:
        super().__init__(prompt, failures)
        self._context_size = context_size
        self._author = author
        self._begun = False
        self._details: list[Json] = []
        self._fragments = CallAssembler()
        self._reasoning_field: str | None = None
        self._usage: Json = {}
        self._timings: Json = {}

    def _calls(self) -> list[CallRequest]:
        return self._fragments.calls()

    def _is_calling(self) -> bool:
        return self._fragments.begun

    def _read(self, event: Json) -> None:
        if choices := event.get("choices"):
            if not choices[0].get("index"):
                self._read_choice(choices[0], event)
        elif event.get("object") == "error" or "message" in event:
            raise self._failures.in_stream(event)
        if error := event.get("error"):
            raise self._failures.in_stream(error)
        if usage := event.get("usage"):
            self._usage |= usage
        if timings := event.get("timings"):
            self._timings |= timings
        if progress := event.get("prompt_progress"):
            self._progress = reading_progress(progress)

    def _read_choice(self, choice: Json, chunk: Json) -> None:
        # A message that follows deltas only repeats them.
        whole = not (self._begun or choice.get("delta")) and choice.get("message")
        delta = whole or choice.get("delta") or {}
        self._begun |= bool(delta)
        for name in REASONING_FIELDS:
            if (thought := delta.get(name)) and isinstance(thought, str):
                self._reasoning_field = name
                self._words.add_reasoning(thought)
                break
        self._details += [each for each in delta.get(DETAILS) or () if isinstance(each, dict)]
        if content := delta.get("content") or delta.get("refusal"):
            if isinstance(content, str):
                self._content.append(content)
            else:
                self._read_parts(content)
        for place, fragment in enumerate(delta.get("tool_calls") or ()):
            self._fragments.add(fragment | {"index": place} if whole else fragment)
            function = fragment.get("function") or {}
            self._length += sum(len(str(part)) for part in function.values())
        if (reason := choice.get("finish_reason")) and not chunk.get("error"):
            kind = reason.partition(":")[0]  # Google adds the cause.
            if kind in _BROKEN_OFF:
                why = f"it broke off the reply ({reason})"
                raise self._failures.in_stream(choice.get("error") or why)
            if self._reason in (None, "stop"):
                self._reason = _REASONS.get(kind, "stop")

    def _read_parts(self, parts: list[Json]) -> None:
        for part in parts:
            self._content.append(str(part.get("text") or ""))
            for thought in part.get("thinking") or ():
                self._words.add_reasoning(str(thought.get("text") or ""))

    def _ending(self) -> list[ProviderEvent]:
        reason = self._reason or "stop"
        events, calls = settle_calls(self._words, self._calls(), reason, self._prompt)
        state = {STATE_KEY: self._reasoning_field} if self._reasoning_field else {}
        state |= signed_state(self._details, self._fragments.marks(), self._author)
        return [*events, EndEvent(reason, calls, self._counts(), state)]

    def _counts(self) -> Usage:
        usage, timings = self._usage, self._timings
        cached = within(usage, "prompt_tokens_details", "cached_tokens")
        return Usage(
            input_tokens=count(usage.get("prompt_tokens")),
            output_tokens=count(usage.get("completion_tokens"), timings.get("predicted_n")),
            cached_tokens=count(cached, timings.get("cache_n")),
            tokens_per_second=speed(timings),
            context_size=self._context_size,
        )
