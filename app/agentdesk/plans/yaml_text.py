"""YAML as plain JSON values, with the line of everything in it."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.text import one_line

Place = tuple[str | int, ...]
"""The keys and positions that lead to something in a plan."""

MOST_VALUES = 200_000
DEEPEST = 60
_TAG = "tag:yaml.org,2002:"
_JSON_TAGS = {_TAG + name for name in ("str", "int", "float", "bool", "null", "seq", "map")}
_HINTS = {
    r"\t": "Indent with spaces, not tabs.",
    r"\xa0": "Replace the no-break space with an ordinary one.",
    r"```": "Take out the Markdown fence.",
    r"(: |- )\*": "Put a value that starts with `*` in quotes.",
    r': ".*\\': "Between double quotes a backslash escapes. Use single quotes.",
    r": [^\s\"'{\[].*:( |$)": "Put a text that has a colon in quotes.",
}
_TIGHT_COMMENT = re.compile(r" +#\S")


class YamlError(DefinitionError):
    def __init__(self, line: int, why: str, hint: str = "") -> None:
        super().__init__(f"Bad YAML: {why}.", hint)
        self.line = line


class _Loader(yaml.CSafeLoader):
    """YAML 1.2's plain values, in which `no`, `1:30`, `007` and `2024-01-01` are text."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [
            (_TAG + name, re.compile(f"(?:{pattern})$"))
            for name, pattern in {
                "null": "~|null|Null|NULL|",
                "bool": "true|True|TRUE|false|False|FALSE",
                "int": "[-+]?(0|[1-9][0-9]{0,99})",
                "float": r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]{1,2})?",
                "merge": "<<",
            }.items()
        ]
    }


class YamlText:
    """A parsed YAML text. Making one may raise `YamlError`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.lines: dict[Place, int] = {}
        """A place that ends with `|` marks a block of text."""
        self.cut: list[Place] = []
        """Values that a comment ends where it may not be meant, as in `Explain issue #12`."""
        try:
            self.data = self._load()
        except yaml.MarkedYAMLError as error:
            mark, start = error.problem_mark, error.context_mark
            within = f" ({error.context} at line {start.line + 1})" if start else ""
            line = mark.line if mark else 0
            near = [each[:1000] for each in text.splitlines()[max(line - 1, 0) : line + 1]]
            hints = (h for each in near[::-1] for s, h in _HINTS.items() if re.search(s, each))
            hint = next(hints, "") if type(error) is not yaml.MarkedYAMLError else ""
            raise YamlError(line + 1, f"{error.problem}{within}", hint) from None
        except (yaml.YAMLError, ValueError, KeyError) as error:
            raise YamlError(1, one_line(str(error), 200)) from None

    def _load(self) -> Any:
        depth = 0
        for event in yaml.parse(self.text, _Loader):  # Composing recurses in C, unchecked.
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > DEEPEST:
                raise _problem(f"it is nested more than {DEEPEST} deep", event)
        loader = _Loader(self.text)
        if (root := loader.get_single_node()) is None:
            return {}
        for count, node in enumerate(self._walk(root, ())):
            if count > MOST_VALUES:
                raise _problem(f"it holds more than {MOST_VALUES:,} values", node)
        return loader.construct_document(root)

    def _walk(self, node: yaml.Node, place: Place) -> Iterator[yaml.Node]:
        """Visits an alias each time that it is used, which is how it counts later."""
        yield node
        if len(place) > DEEPEST:
            raise _problem("an alias contains itself", node)
        if node.tag not in _JSON_TAGS:
            raise _problem(f"the tag {node.tag} is not supported", node)
        if isinstance(node, yaml.ScalarNode) and node.style == "|":
            self.lines[*place, "|"] = _line(node)
        elif isinstance(node, yaml.ScalarNode) and node.tag == _TAG + "str" and not node.style:
            if _TIGHT_COMMENT.match(self.text, node.end_mark.index):
                self.cut.append(place)
        elif isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self.lines[*place, index] = _line(item)
                yield from self._walk(item, (*place, index))
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise _problem("a key must be text; quote a value that starts with {{", key)
                if key.value in seen:
                    raise _problem(f"the key `{key.value}` is given twice", key)
                seen.add(key.value)
                if key.tag != _TAG + "merge":
                    key.tag = _TAG + "str"
                self.lines[*place, key.value] = _line(key)
                yield from self._walk(value, (*place, key.value))


class _Dumper(yaml.SafeDumper):
    """Quotes what either YAML 1.1 or 1.2 would not read as text, and writes no aliases."""

    yaml_implicit_resolvers = (
        yaml.SafeDumper.yaml_implicit_resolvers | _Loader.yaml_implicit_resolvers
    )

    def ignore_aliases(self, data: Any) -> bool:
        return True


def as_yaml(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def _line(node: Any) -> int:
    return int(node.start_mark.line) + 1


def _problem(text: str, node: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=text, problem_mark=node.start_mark)
