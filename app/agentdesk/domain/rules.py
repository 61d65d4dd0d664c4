"""The form of an approval rule."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from agentdesk.domain.errors import DefinitionError

_FORM = re.compile(r"([\w*-]+)(?:\((.+)\))?", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Rule:
    """An allow or deny rule for tool calls.

    `TOOL` or `TOOL(PATTERN)`. In both, `*` stands for any text and nothing else is special.
    """

    tool: str
    pattern: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Rule":
        if not (match := _FORM.fullmatch(text.strip())):
            raise DefinitionError(
                f"{text!r} is not a rule.", "Write TOOL or TOOL(PATTERN), as in shell(git status*)."
            )
        return cls(match[1], match[2])

    def names(self, tool_name: str) -> bool:
        return fnmatchcase(tool_name, self.tool)

    def matches(self, subject: str) -> bool:
        return self.pattern is None or fnmatchcase(
            subject, re.sub(r"[\[?]", r"[\g<0>]", self.pattern)
        )

    def spells_out(self, words: Iterable[str], subject: str) -> bool:
        """Whether the pattern has each of the words wherever the subject has, and not a `*`."""
        pattern = self.pattern or ""
        return all(
            _count(word, subject) <= (0 if "*" in word else _count(word, pattern)) for word in words
        )

    def __str__(self) -> str:
        return self.tool if self.pattern is None else f"{self.tool}({self.pattern})"


def _count(word: str, text: str) -> int:
    """How often it stands between spaces. They are doubled so that neighbours share none."""
    return f" {text.replace(' ', '  ')} ".count(f" {word.replace(' ', '  ')} ")
