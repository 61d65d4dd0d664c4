"""Mends the slips in a call where only one reading is possible. Sound calls are left alone."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.json_schema import parse_arguments, parse_json, schema_errors

if TYPE_CHECKING:
    from jsonschema import ValidationError

_DECORATION = re.compile(r"^(?:functions?|tools?|default_api)[.:/]|<\|.*|\(\)$|:\d+$", re.I | re.S)
_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(r'"(?:[^"\\]|\\.)*+"|,(?=\s*[\]}])', re.DOTALL)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_SYNONYMS = {
    "path": "file filename filepath dir directory folder",
    "text": "content contents string str body data",
    "command": "cmd",
    "pattern": "regex regexp query q",
    "code": "source script",
    "url": "uri link",
}
_PLAIN_WORD = {word: plain for plain, words in _SYNONYMS.items() for word in words.split()}
_MOST_REPAIRS = 32


def meant_tool(name: str, names: Collection[str]) -> str:
    """The one tool whose name differs only in case, separators or a server's decoration."""
    if name in names:
        return name
    wanted = _letters(_DECORATION.sub("", name.strip()))
    alike = [each for each in names if _letters(each) == wanted]
    return alike[0] if len(alike) == 1 else name


def meant_json(text: str) -> dict[str, Any]:
    """Arguments that may not be strict JSON. Nothing that is left open is ever closed."""
    try:
        return parse_arguments(text)
    except DefinitionError:
        for reading in (_without_json_slips, _from_python, _unquoted):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                fenced = _FENCE.fullmatch(text.strip())
                return parse_arguments(reading((fenced[1] if fenced else text).strip()))
        raise


def meant_arguments(arguments: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """The arguments, with as much as can be mended of what the schema refuses."""
    with suppress(DefinitionError):  # A broken schema is reported when the call is checked.
        for _ in range(_MOST_REPAIRS):
            errors = schema_errors(arguments, schema, "")
            repairs = (each for error in errors for each in _repairs(arguments, error, schema))
            if (repaired := next(repairs, None)) is None:
                break
            arguments = repaired
    return arguments


def _without_json_slips(text: str) -> str:
    """Raw line breaks and lone backslashes in strings, and a comma before a closing bracket."""

    def mend(found: re.Match[str]) -> str:
        if found[0] == ",":
            return ""
        escapes = set(_ESCAPE.findall(found[0]))
        unknown = {each for each in escapes if len(each) == 1 and each not in '"\\/bfnrt'}
        # Beside a real escape, as in C:\new\dir, nobody can tell which backslashes are meant.
        if unknown and "'" not in unknown and escapes - unknown <= {'"'}:
            return _ESCAPE.sub(
                lambda each: ("\\" if each[1] in unknown else "") + each[0], found[0]
            )
        return found[0]

    return json.dumps(json.loads(_STRING_OR_LAST_COMMA.sub(mend, text), strict=False))


def _from_python(text: str) -> str:
    with warnings.catch_warnings(action="error"):
        return json.dumps(ast.literal_eval(text))


def _unquoted(text: str) -> str:
    return str(json.loads(text))


def _repairs(
    arguments: dict[str, Any], error: "ValidationError", schema: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    """The arguments without this error, if there is a way."""
    path, value = list(error.absolute_path), error.instance
    if error.validator in ("required", "additionalProperties"):
        assert isinstance(value, dict) and isinstance(error.schema, dict)
        if (renamed := _renamed(value, error.schema.get("properties", {}))) != value:
            yield _with(arguments, path, renamed)
        return
    if not path:
        return
    is_mistyped = error.validator in ("type", "enum", "anyOf", "oneOf")
    readings = _readings(value, str(path[-1]), error) if is_mistyped else ()
    candidates = [_with(arguments, path, each) for each in readings]
    if value in (None, "") and isinstance(path[-1], str):
        candidates.append(_with(arguments, path, ...))
    for candidate in candidates:
        if not any(_concerns(each, path) for each in schema_errors(candidate, schema, "")):
            yield candidate


def _concerns(error: "ValidationError", path: list[str | int]) -> bool:
    place = list(error.absolute_path)
    lacks = error.validator == "required" and error.message.startswith(repr(path[-1]))
    return place == path or (lacks and place == path[:-1])


def _renamed(given: dict[str, Any], properties: dict[str, Any]) -> dict[str, Any]:
    """With the schema's own name for each key that is another word for one."""
    unknown = [key for key in given if key not in properties]
    if list(given) == unknown in (["arguments"], ["parameters"], ["args"], ["input"]):
        return inner if isinstance(inner := given[unknown[0]], dict) else given
    for key in unknown:
        alike = [name for name in properties if _same_meaning(name, key)]
        rivals = [other for other in unknown if alike and _same_meaning(alike[0], other)]
        if len(alike) == len(rivals) == 1 and alike[0] not in given:
            return {alike[0] if name == key else name: value for name, value in given.items()}
    return {key: value for key, value in given.items() if key in properties or value is not None}


def _readings(value: Any, name: str, error: "ValidationError") -> Iterator[Any]:
    """What a value of the wrong type may stand for, the closest first."""
    if isinstance(value, str):
        choices = error.validator_value if error.validator == "enum" else []
        assert isinstance(choices, list)
        alike = [each for each in choices if str(each).lower() == value.strip().lower()]
        yield from alike if len(alike) == 1 else ()
        is_word = value.strip().lower() in ("true", "false", "null")
        try:
            yield parse_json(value.lower() if is_word else value, "")
        except DefinitionError:
            if value.strip() and not re.search(r"[,\n\[{]", value):
                yield [value]
    elif type(value) is int:
        yield from (str(value), [value])
    elif _meaning(name) == {"text"} and _is_structure(value):
        yield json.dumps(value, ensure_ascii=False, indent=2) + "\n"


def _is_structure(value: Any) -> bool:
    """A list of strings could as well be the text's lines."""
    is_data = isinstance(value, list) and not all(isinstance(each, str) for each in value)
    return is_data or isinstance(value, dict)


def _with(arguments: dict[str, Any], path: list[str | int], value: Any) -> dict[str, Any]:
    """A copy with `value` at `path`, or with nothing there if it is `...`."""
    root = {"": deepcopy(arguments)}
    *above, last = ["", *path]
    holder: Any = root
    for step in above:
        holder = holder[step]
    if value is ...:
        del holder[last]
    else:
        holder[last] = value
    return root[""]


def _same_meaning(name: str, other: str) -> bool:
    return _letters(name) == _letters(other) or _meaning(name) == _meaning(other)


def _meaning(name: str) -> set[str]:
    """A name's words, each as its plainest synonym: `oldString` and `old_text` are both {old}."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", name).lower().replace("file name", "file")
    words = {_PLAIN_WORD.get(word, word) for word in spaced.split()}
    return {"text"} if words == {"path", "text"} else words - {"text"} or words


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
