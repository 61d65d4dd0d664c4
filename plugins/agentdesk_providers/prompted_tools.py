"""Tools for a model whose chat template leaves out calls, or tools altogether.

What the template can show is left to it, and the rest is written into plain turns. Each message is
rewritten from itself and the tools alone, so a request still extends the one before it.
"""

import json
from itertools import groupby

from agentdesk import Prompt, ToolSpec
from agentdesk_providers.fields import Json, within
from agentdesk_providers.grammar import reply_grammar
from agentdesk_providers.schemas import plain_type
from agentdesk_providers.written_calls import CLOSER, OPENER, call_text

_RESULT_OPENER, _RESULT_CLOSER = "<tool_response>", "</tool_response>"
TAGS = (OPENER, CLOSER, _RESULT_OPENER, _RESULT_CLOSER)
"""They frame calls and results, so they must be plain text wherever else they stand."""

_HOW_TO_CALL = f"""To use a tool, reply with only this, and you will be given its result:
{call_text("TOOL", '{"ARGUMENT": VALUE}')}
If no tool is needed, answer in plain words."""


def with_prompted_tools(body: Json, prompt: Prompt, props: Json) -> Json:
    """A Chat Completions request, made whole for the template in the server's `props`."""
    template = str(props.get("chat_template") or "")
    shows_tools = within(props, "chat_template_caps", "supports_tools") is not False
    tools = list(map(_brief, body.get("tools", []), prompt.actions))
    body = {key: value for key, value in body.items() if key not in ("tools", "tool_choice")}
    listed = _descriptions(tools, prompt, len(body["messages"]))
    messages = body["messages"] = _plain_turns(body["messages"], listed)
    if not tools:
        return body
    wording = [] if shows_tools and OPENER in template else [_HOW_TO_CALL]
    if shows_tools:
        # With "none" the template still gets the tools, and the server accepts our grammar.
        early = [each for each in tools if each["function"]["name"] not in prompt.late_actions]
        body |= {"tools": early, "tool_choice": "none"}
    else:
        wording.insert(0, "\n".join(["You have these tools:", *listed.get(None, ())]))
    if wording:
        own = [messages.pop(0)["content"]] if messages[0]["role"] == "system" else []
        messages.insert(0, _turn("system", "\n\n".join([*own, *wording])))
    if not (prompt.continuing or body.keys() & {"response_format", "json_schema", "grammar"}):
        thinks = within(body, "chat_template_kwargs", "enable_thinking") is not False
        body["grammar"] = reply_grammar(prompt, may_think=thinks and "think>" in template)
    return body


def _descriptions(tools: list[Json], prompt: Prompt, length: int) -> dict[int | None, list[str]]:
    """The tools that join at each place among `length` messages. None: from the start."""
    lead = length - len(prompt.context if prompt.continuing else prompt.messages)
    listed: dict[int | None, list[str]] = {}
    for function in (tool["function"] for tool in tools):
        place = prompt.late_actions.get(function["name"])
        listed.setdefault(None if place is None else lead + place, []).append(_describe(function))
    return listed


def _brief(tool: Json, spec: ToolSpec) -> Json:
    """Without advanced arguments, and without what the grammar enforces anyway."""
    schema = tool["function"]["parameters"]
    kept = {k: v for k, v in schema.items() if (k, v) != ("additionalProperties", False)}
    if hidden := {name for name, each in spec.variables.items() if each.advanced}:
        kept["properties"] = {k: v for k, v in kept["properties"].items() if k not in hidden}
    return tool | {"function": tool["function"] | {"parameters": kept}}


def _plain_turns(messages: list[Json], listed: dict[int | None, list[str]]) -> list[Json]:
    turns: list[Json] = []
    for role, group in groupby(enumerate(messages), lambda each: each[1]["role"]):
        if role == "tool":
            results = [f"{_RESULT_OPENER}\n{m['content']}\n{_RESULT_CLOSER}" for _, m in group]
            turns.append(_turn("user", "\n".join(results)))
        elif role == "user":
            turns += [_turn(role, _with_news(m["content"], listed.get(n, []))) for n, m in group]
        else:
            turns += [_turn(role, _with_calls(message)) for _, message in group]
    return turns


def _with_calls(message: Json) -> str:
    functions = [call["function"] for call in message.get("tool_calls", ())]
    calls = [call_text(function["name"], function["arguments"]) for function in functions]
    words: str = message["content"]
    return words + "\n".join(calls)


def _with_news(content: str | list[Json], described: list[str]) -> str | list[Json]:
    if not described:
        return content
    news = "\n".join(["You now also have these tools:", *described, "\n"])
    return (
        news + content if isinstance(content, str) else [{"type": "text", "text": news}, *content]
    )


def _describe(function: Json) -> str:
    schema = function["parameters"]
    arguments, notes = [], []
    for name, each in schema.get("properties", {}).items():
        each = each if isinstance(each, dict) else {}
        rest = {k: v for k, v in each.items() if k not in ("description", "title")}
        kind = plain_type(each) if len(rest) == 1 else None
        optional = "" if name in schema.get("required", ()) else "?"
        arguments.append(f"{name}{optional}: {kind or json.dumps(rest, ensure_ascii=False)}")
        notes += [f"  {name}: {each['description']}"] if each.get("description") else []
    for key in ("$defs", "definitions"):
        notes += (
            [f"  {key}: {json.dumps(schema[key], ensure_ascii=False)}"] if key in schema else []
        )
    head = f"- {function['name']}({', '.join(arguments)}): {function['description']}"
    return "\n".join([head, *notes])


def _turn(role: str, content: str | list[Json]) -> Json:
    return {"role": role, "content": content}
