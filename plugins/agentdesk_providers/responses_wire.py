"""A prompt as a Responses API request, and that API's stream as provider events."""

from agentdesk import (
    CallRequest,
    EndEvent,
    MessageRole,
    Prompt,
    ProviderEvent,
    ServerFailures,
    SessionMessage,
    Usage,
)
from agentdesk_providers.chat_request import arguments_text, chosen_tool, data_url, function
from agentdesk_providers.fields import Json, count, within
from agentdesk_providers.streamed_reply import StreamedReply, settle_calls

STATE_KEY = "openai"
_REASONING_KEYS = ("type", "id", "summary", "content", "encrypted_content")


def responses_body(prompt: Prompt, sampling: Json, model: str, author: Json | None) -> Json:
    """Reasoning is replayed only from messages whose state names `author`, its origin and model."""
    body = sampling | {"model": model, "stream": True, "store": False}
    body["input"] = [item for message in prompt.messages for item in _items(message, author)]
    if prompt.instructions:
        body["instructions"] = prompt.instructions
    if prompt.actions:
        # Strict mode, the default, would make every optional argument required.
        body["tools"] = [
            {"type": "function", "strict": False} | function(t) for t in prompt.actions
        ]
        if chosen := chosen_tool(prompt):
            body["tool_choice"] = {"type": "function", "name": chosen}
        elif prompt.action_choice != "auto":
            body["tool_choice"] = prompt.action_choice
    if prompt.max_tokens is not None:
        body["max_output_tokens"] = prompt.max_tokens
    return body


def _items(message: SessionMessage, author: Json | None) -> list[Json]:
    if message.role == MessageRole.TOOL:
        output = {"call_id": message.tool_call_id, "output": message.text}
        return [{"type": "function_call_output"} | output]
    if message.role == MessageRole.USER:
        content = [{"type": "input_text", "text": message.text}]
        content += [
            {"type": "input_image", "image_url": data_url(part), "detail": "auto"}
            for part in message.parts
        ]
        return [{"type": "message", "role": "user", "content": content}]
    state = message.provider_state.get(STATE_KEY)
    state = state if author and isinstance(state, dict) and state.get("author") == author else {}
    items: list[Json] = []
    if message.text:
        phase = {"phase": state["phase"]} if state.get("phase") else {}
        items.append({"type": "message", "role": "assistant", "content": message.text} | phase)
    items += [
        {
            "type": "function_call",
            "call_id": call.id,
            "name": call.tool_name,
            "arguments": arguments_text(call),
        }
        for call in message.requested_actions
    ]
    # Reasoning with nothing after it is refused.
    return [*state.get("reasoning", ()), *items] if items else []


class ResponsesReply(StreamedReply):
    """Relies on no index or order of events, since llama.cpp leaves them out."""

    def __init__(
        self, prompt: Prompt, failures: ServerFailures, author: Json, cap: int | None
    ) -> None:
        super().__init__(prompt, failures)
        self._author = author
        self._cap = cap
        self._items: list[Json] = []
        self._usage: Json = {}
        self._summaries = 0
        self._calling = False

    def _is_calling(self) -> bool:
        return self._calling

    def _read(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._content.append(str(event["delta"]))
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self._words.add_reasoning(str(event["delta"]))
            case "response.reasoning_summary_part.added":
                self._words.add_reasoning("\n\n" if self._summaries else "")
                self._summaries += 1
            case "response.function_call_arguments.delta":
                self._calling = True
                self._length += len(str(event.get("delta")))
            case "response.output_item.done":
                self._items.append(dict(event["item"]))
            case "response.completed" | "response.incomplete":
                self._end(event["response"])
            case "response.failed":
                self._fail(event["response"].get("error"))
            case "error":
                self._fail(event.get("error") or event)
            case None if event.get("error"):
                self._fail(event["error"])

    def _fail(self, error: object) -> None:
        raise self._failures.in_stream(error or "it broke off the reply")

    def _end(self, response: Json) -> None:
        self._items = self._items or [dict(item) for item in response.get("output") or ()]
        self._usage = dict(response.get("usage") or {})
        why = within(response, "incomplete_details", "reason")
        # llama.cpp says "completed" even of a reply that it cut.
        at_cap = self._cap is not None and self._usage.get("output_tokens", 0) >= self._cap
        cut = at_cap or response.get("status") == "incomplete"
        self._reason = "filtered" if why == "content_filter" else "length" if cut else "stop"
        self._done = True

    def _ending(self) -> list[ProviderEvent]:
        if not self._reason:
            return []
        found = [
            CallRequest(str(item.get("name")), str(item.get("arguments") or ""))
            for item in self._items
            if item.get("type") == "function_call"
        ]
        events, calls = settle_calls(self._words, found, self._reason, self._prompt)
        usage = Usage(
            input_tokens=count(self._usage.get("input_tokens")),
            output_tokens=count(self._usage.get("output_tokens")),
            cached_tokens=count(within(self._usage, "input_tokens_details", "cached_tokens")),
        )
        return [*events, EndEvent(self._reason, calls, usage, self._state())]

    def _state(self) -> Json:
        reasoning = [
            {key: item[key] for key in _REASONING_KEYS if item.get(key) is not None}
            for item in self._items
            if item.get("type") == "reasoning"
            and (item.get("encrypted_content") or item.get("content"))
        ]
        phases = [item["phase"] for item in self._items if item.get("phase")]
        if not reasoning and not phases:
            return {}
        phase = phases[-1] if phases else None
        return {STATE_KEY: {"author": self._author, "reasoning": reasoning, "phase": phase}}
