"""A llama.cpp grammar (GBNF) that holds a reply to one well-formed call, or to an answer."""

import json
from typing import Any

from agentdesk import Prompt, ToolSpec
from agentdesk_providers.chat_request import callable_tools
from agentdesk_providers.schemas import plain_type
from agentdesk_providers.written_calls import call_text

_JSON = r"""
value ::= object | array | string | number | boolean | null
object ::= "{" ( string ":" " "? value ( "," " "? string ":" " "? value )* )? "}"
array ::= "[" ( value ( "," " "? value )* )? "]"
string ::= "\"" ( [^"\\\x00-\x1f] | "\\" ( ["\\/bfnrt] | "u" [0-9a-fA-F]{4} ) )* "\""
integer ::= "-"? ( "0" | [1-9] [0-9]{0,18} )
number ::= integer ( "." [0-9]{1,18} )? ( [eE] [-+]? [0-9]{1,3} )?
boolean ::= "true" | "false"
null ::= "null"
"""
_CALL_STARTS = ("<tool_", "<tools", "<tool>", "<tool ")
"""A model that is after a call may begin with the tag in which the tools were listed."""
_DRAFT_LINES = 12


def reply_grammar(prompt: Prompt, *, may_think: bool) -> str:
    """Names, required arguments and their types are enforced; the engine checks the rest."""
    tools = callable_tools(prompt)
    may_answer = prompt.action_choice == "auto" or not tools
    # After thinking, a model tends to leave out a call's tags.
    bare_call = ["{" if prompt.call_expected else '{"name"'] if tools else []
    rules = {
        "first": _line_unlike(*_CALL_STARTS, *bare_call, "<think>", " ", "\t", "\r"),
        "line": f'{_line_unlike(*_CALL_STARTS)} | "<"',
        "answer": r'first ( "\n" line? )*',
    }
    choices = ["answer"] * may_answer
    if tools:
        rules["call"] = " | ".join(map(_call, tools))
        choices = ["call", *[r'answer ( "\n" call )?'] * may_answer]
    if tools and prompt.call_expected:
        # A small model writes far better code in a fence than in a JSON string, and then copies it.
        code = rf'( ( {_line_unlike("```")} )? "\n" ){{0,{_DRAFT_LINES}}}'
        rules |= {"gap": r'"\n" "\n"?', "draft": rf'"```" [^\n]* "\n" {code} "```"'}
        choices = ["( first gap )? ( draft gap )? call", "first"]
        if not may_answer:
            # Made to open a fence, it would put the call itself there.
            start = rf'"```" [a-z+]{{1,12}} "\n" {_line_unlike("```", "{", "<tool", " ")} "\n"'
            rules["draft"], choices = f'{start} {code} "```"', ["draft gap call"]
    # Where guidance has chosen the step, a small model's thoughts only imagine its result.
    may_think &= may_answer or prompt.call_expected or prompt.allowed_actions is None
    thought = rf'( "<think>" {_without("</think>")} "</think>" [ \n]{{0,2}} )? ' * may_think
    rules = {"root": f"{thought}( {' | '.join(choices)} )"} | rules
    return "\n".join(f"{name} ::= {rule}" for name, rule in rules.items()) + _JSON


def _call(tool: ToolSpec) -> str:
    before, _, after = call_text(tool.name, "\0").partition("\0")
    return f"{_literal(before)} {_arguments(tool.json_schema())} {_literal(after)}"


def _line_unlike(*starts: str) -> str:
    """A line that is not empty, and begins with none of `starts`."""
    choices = []
    for shared in sorted({start[:n] for start in starts for n in range(len(start))}):
        following = {start[len(shared)] for start in starts if start.startswith(shared)}
        others = "[^" + "".join(rf"\x{ord(char):02x}" for char in sorted(following)) + r"\n]"
        choices.append(f"{_literal(shared)} {others}" if shared else others)
    return rf"( {' | '.join(choices)} ) [^\n]*"


def _without(tag: str) -> str:
    """Any text in which `tag` does not stand."""
    others = [f"{_literal(tag[:n])} [^{tag[n]}]" for n in range(1, len(tag))]
    return f"( [^{tag[0]}] | {' | '.join(others)} )*"


def _arguments(schema: dict[str, Any]) -> str:
    properties = schema.get("properties")
    if not properties:
        return '"{}"' if schema.get("additionalProperties") is False else "object"
    pairs = {
        name: f"{_literal(json.dumps(name, ensure_ascii=False) + ': ')} {_value(each)}"
        for name, each in properties.items()
    }
    required = [pairs.pop(name) for name in properties if name in schema.get("required", ())]
    optional = [f'( ", " {pair} )?' for pair in pairs.values()]
    if required:
        inside = " ".join([' ", " '.join(required), *optional])
    else:
        one = f"( {' | '.join(pairs.values())} )"
        inside = f'( {one} ( ", " {one} ){{0,{len(pairs) - 1}}} )?' if len(pairs) > 1 else f"{one}?"
    return f'"{{" {inside} "}}"'


def _value(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "value"
    if options := schema.get("enum"):
        choices = [_literal(json.dumps(option, ensure_ascii=False)) for option in options]
        return f"( {' | '.join(choices)} )"
    return plain_type(schema) or "value"


def _literal(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
