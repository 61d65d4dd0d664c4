"""A prompt as a Chat Completions request. The same messages always give the same bytes."""

import json
from base64 import b64encode

from agentdesk import MessagePart, MessageRole, Prompt, SessionMessage, ToolCall, ToolSpec
from agentdesk_providers.fields import Json

STATE_KEY = "chat"
REASONING_FIELDS = ("reasoning_content", "reasoning")
_CHOICES = ("auto", "none", "required")


def chat_body(prompt: Prompt, model: str, sampling: Json) -> Json:
    system = [{"role": "system", "content": prompt.instructions}] if prompt.instructions else []
    body: Json = {"stream_options": {"include_usage": True}, **sampling}
    body |= {"model": model, "stream": True}
    body["messages"] = [*system, *map(_message, prompt.messages)]
    if prompt.actions:
        body["tools"] = [{"type": "function", "function": function(t)} for t in prompt.actions]
        if chosen := chosen_tool(prompt):
            body["tool_choice"] = {"type": "function", "function": {"name": chosen}}
        elif prompt.action_choice != "auto":
            body["tool_choice"] = prompt.action_choice
    if schema := enforced_schema(prompt):
        described = {"name": "answer", "schema": schema}
        body["response_format"] = {"type": "json_schema", "json_schema": described}
    if prompt.max_tokens is not None:
        caps = body.keys() & {"max_tokens", "max_completion_tokens", "n_predict"}
        body |= dict.fromkeys(caps or {"max_tokens"}, prompt.max_tokens)
    return body


def callable_tools(prompt: Prompt) -> list[ToolSpec]:
    """The tools that this reply may call."""
    if prompt.action_choice == "none":
        return []
    if prompt.allowed_actions is not None:
        return prompt.allowed_actions
    chosen = chosen_tool(prompt)
    return [tool for tool in prompt.actions if chosen in (None, tool.name)]


def chosen_tool(prompt: Prompt) -> str | None:
    return None if prompt.action_choice in _CHOICES else prompt.action_choice


def enforced_schema(prompt: Prompt) -> Json | None:
    """A server that holds the reply to a schema leaves the model no way to call a tool."""
    return None if callable_tools(prompt) else prompt.output_schema


def function(tool: ToolSpec) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.json_schema()}


def arguments_text(call: ToolCall) -> str:
    return json.dumps(call.arguments, ensure_ascii=False)


def data_url(part: MessagePart) -> str:
    return f"data:{part.content_type};base64,{b64encode(part.data).decode()}"


def _message(message: SessionMessage) -> Json:
    wire: Json = {"role": message.role.value, "content": message.text}
    if message.role == MessageRole.TOOL:
        wire["tool_call_id"] = message.tool_call_id
    if message.parts:
        images = [{"type": "image_url", "image_url": {"url": data_url(p)}} for p in message.parts]
        text = [{"type": "text", "text": message.text}] if message.text else []
        wire["content"] = [*text, *images]
    if message.requested_actions:
        wire["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.tool_name, "arguments": arguments_text(call)},
            }
            for call in message.requested_actions
        ]
        if message.reasoning:
            # A model that cannot see why it made a call makes worse ones after it.
            used = message.provider_state.get(STATE_KEY)
            wire[used if used in REASONING_FIELDS else REASONING_FIELDS[0]] = message.reasoning
    return wire
