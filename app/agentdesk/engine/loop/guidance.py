"""Help for a model that is poor at telling when to call a tool, and which.

It only narrows what one reply may be. Every call still meets the rules.
"""

import re
from collections.abc import Sequence
from typing import Any

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.messages import SessionMessage, is_prompt
from agentdesk.domain.specs import ToolSpec, ToolVariable
from agentdesk.domain.text import one_line
from agentdesk.engine.context.history import History
from agentdesk.engine.loop import intent
from agentdesk.engine.loop.environment import FILES
from agentdesk.engine.tools.context import QUESTION_TOOL

_MATCH = re.compile(r"^(.+?):\d+: (.*)", re.MULTILINE)
_MOST_GUIDED = 7
"""Calls for one request, after which the model is left to itself."""
_LOOK, _RUN, _EDIT = ("read", "list", "search"), ("run", "compute"), ("edit",)
_TABLE_HEAD = 4
"""The lines of a table that are read: its columns, but not enough to guess a result from."""
_HOW_TO_COMPUTE = (
    'Compute it, with this command: python3 -c "import csv; '
    'rows = list(csv.DictReader(open({!r}))); print(...)"'
)


class Guidance:
    """What follows from the user's last message, and from what the model has done about it."""

    def __init__(self, history: History, tools: Sequence[ToolSpec]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._since: list[SessionMessage] = []
        request = SessionMessage()
        for message in history.newest_first():
            if is_prompt(message) or message.kind == "generated":
                request = message
                break
            self._since[:0] = [message] if message.kind != "summary" else []
        self._calls = [call for message in self._since for call in message.requested_actions]
        listing = history.notes.get(FILES)
        self._paths = listing.text.split(", ") if listing else []
        self._asked = intent.Intent(request.text, self._paths)
        # What is attached is already before the model.
        self._is_work = self._asked.is_work and not request.files
        self._wants_change = self._is_work and self._asked.changes
        refused = {CallState.DENIED, CallState.CANCELLED} & {call.state for call in self._calls}
        self._is_free = bool(refused) or len(self._calls) >= _MOST_GUIDED

    def constraints(self) -> dict[str, Any]:
        """The fields of the next `Prompt` that narrow its reply."""
        tools = list(self._tools.values())
        if not self._since and (named := [t for t in tools if self._asked.requests(t.name)]):
            return {"action_choice": "required", "allowed_actions": named}
        # Nothing is known of when these are of use, so they are never ruled out.
        others = [t for t in tools if not t.workspace_use and t.name != QUESTION_TOOL]
        if not self._is_free and (required := self._required()):
            drafts = not self._since and self._asked.writes_code
            allowed = required + others
            return {
                "action_choice": "required",
                "allowed_actions": allowed,
                "call_expected": drafts,
            }
        if not self._is_free and self._left_to_do() and (expected := self._next_tools()):
            return {"call_expected": True, "allowed_actions": expected + others}
        if not self._is_free and self._is_work and self._has_repeated():
            return {"allowed_actions": []}  # It has all that it will get, and must now say so.
        if not (self._is_free or self._asked.creates) and self._done(*_EDIT):
            tools = [t for t in tools if t.workspace_use != "edit" or _edits_in_place(t)]
        if self._asked.is_general:
            tools = [tool for tool in tools if not tool.workspace_use]
        if self._asked.is_question or self._asked.is_general:
            hands_back = None if self._since else QUESTION_TOOL
            tools = [t for t in tools if t.workspace_use != "edit" and t.name != hands_back]
        return {"allowed_actions": tools}

    def reminder(self) -> str:
        """For the end of a result, which such a model takes for the user's new request."""
        if self._is_free or not self._is_work:
            return ""
        remarks = [f"The user's request: {one_line(self._asked.text, 300)}"]
        if self._has_repeated():
            remarks.append("You made this call before. Do something else.")
        if self._done(*_EDIT) and self._missed():
            remarks.append(self._left_to_do())
        if self._asked.adds_code and self._subjects("read") and not self._done(*_EDIT):
            remarks.append("Keep the code that is there. Append, with an empty old_text.")
        if (suspects := self._suspects()) and not self._done(*_EDIT):
            remarks.append(f"The bug is in {' or '.join(suspects)}. Write its corrected code.")
        if self._must_compute() and not self._that("compute"):
            is_plain = re.fullmatch(r"[\w ./-]+\.csv", table := self._subjects("read")[-1])
            remarks.append(_HOW_TO_COMPUTE.format(table) if is_plain else "Compute it.")
        return f"({' '.join(remarks)})"

    def advice(self) -> str:
        """For the user's message. With no tool to call, such a model says that it cannot know."""
        has_tools = any(tool.workspace_use for tool in self._tools.values())
        is_general = self._asked.is_general and self._asked.is_question and not self._since
        return "(Answer from your own knowledge.)" if has_tools and is_general else ""

    def nudge(self, reply: SessionMessage) -> SessionMessage | None:
        """One more chance for a reply that only spoke of what it should have done."""
        had_one = any(each.kind == "nudge" for each in self._since)
        if self._is_free or had_one or intent.declines(reply.text) or not self._next_tools():
            return None
        left = self._left_to_do()
        if not self._calls and intent.puts_off(reply.text) and not self._asked.is_general:
            left = "You have made no call yet."
        return SessionMessage(kind="nudge", text=f"{left} Call a tool now.") if left else None

    def _required(self) -> list[ToolSpec]:
        """The tools of which the next reply must call one. Empty: it need not call any."""
        if not self._since:
            return self._first_tools()
        if self._since[-1].kind == "nudge":
            return self._next_tools()
        if self._must_compute():
            return self._that(*_RUN)
        if not (self._wants_change and self._asked.reports_failure and self._calls):
            return []
        last = self._calls[-1]
        if last in self._done(*_EDIT):
            return self._that(*_RUN)  # To see whether it is mended.
        # Having seen only the test, the model would change that.
        if all(map(intent.is_test, self._subjects("read", *_EDIT))):
            code = [path for path in self._paths if not intent.is_test(path)]
            tested = intent.named_in(f"{self._asked.text} {last.output}", code)
            tested = tested or intent.imported_by(last.output, code)
            return self._that("read", paths=tested) if tested else []
        return []

    def _first_tools(self) -> list[ToolSpec]:
        """Those with which the work can begin. What is there is looked at before it is changed."""
        asked = self._asked
        if not self._is_work:
            return []
        reads, runs = self._that("read", paths=asked.paths), self._that(*_RUN)
        if self._needs_table():
            tables = list(filter(intent.is_table, asked.listed or asked.paths or self._paths))
            return self._that("read", paths=tables, lines=_TABLE_HEAD) or self._that("compute")
        if asked.writes_code and asked.paths and (writes := self._that(*_EDIT, paths=asked.paths)):
            return writes
        if asked.creates and not asked.listed:
            return runs + self._that(*_EDIT)
        if asked.searches and (searches := self._that("search")):
            return searches
        if not asked.paths:
            return self._that(*_LOOK, *_RUN)
        return reads + runs if asked.changes or asked.runs else reads or runs

    def _next_tools(self) -> list[ToolSpec]:
        """Those with which it can go on. Only a request for a change gets one that edits."""
        paths = self._suspects() or sorted({path for path, _ in self._missed()})
        edits = self._that(*_EDIT, paths=paths) if self._asked.changes else []
        if paths:
            edits = list(filter(_edits_in_place, edits)) or edits
        is_stuck = edits and self._has_repeated() and self._uses(self._calls[-1], *_LOOK)
        return self._that(*_RUN, *() if is_stuck else _LOOK) + edits

    def _suspects(self) -> list[str]:
        """For a failure that is to be fixed: the files that were read, and are not tests."""
        if not (self._wants_change and self._asked.reports_failure) or self._asked.creates:
            return []
        return sorted({path for path in self._subjects("read") if not intent.is_test(path)})

    def _left_to_do(self) -> str:
        """What shows that the work is not done. Empty if nothing does."""
        if not (self._is_work and self._calls):
            return ""
        last = self._calls[-1]
        if last.error and self._uses(last, "compute") and not self._asked.computes:
            return "That did not work."
        if not (self._wants_change and self._that(*_EDIT, *_RUN)):
            return ""
        if not any(map(self._has_acted, self._calls)):
            return "Nothing has been changed yet."
        missed = "; ".join(f"{path}: {one_line(line)}" for path, line in self._missed()[:3])
        return missed and f"Not changed yet: {missed}"

    def _missed(self) -> list[tuple[str, str]]:
        """For a change that is wanted everywhere: the files and lines that were found and left."""
        if not self._asked.is_everywhere or self._subjects(*_RUN):
            return []
        edits = [call.review for call in self._done(*_EDIT)]
        return [
            (path, line.strip())
            for search in self._done("search")[:1]
            for path, line in _MATCH.findall(search.output)
            if re.search(rf"\b{re.escape(str(search.arguments.get('pattern')))}\b", line)
            if not any(
                f"\n-{line}\n" in diff.text
                for edit in edits
                if path in edit.subjects
                for diff in edit.previews
            )
        ]

    def _must_compute(self) -> bool:
        """A table has been read, and its arithmetic must not be done by guessing."""
        has_read = any(map(intent.is_table, self._subjects("read")))
        has_run = any(not call.error for call in self._done(*_RUN))
        return self._needs_table() and has_read and not has_run

    def _needs_table(self) -> bool:
        """Whether the request is for a figure from a table, or for any work on one in Python."""
        is_named = any(map(intent.is_table, self._asked.listed))
        return self._is_work and (
            self._asked.computes or (is_named and bool(self._that("compute")))
        )

    def _has_acted(self, call: ToolCall) -> bool:
        tool = self._tools.get(call.tool_name)
        return _has_worked(call) and not (tool and tool.read_only)

    def _has_repeated(self) -> bool:
        """Whether the last call is an earlier one over again, with the same result."""
        made = [(c.tool_name, c.arguments, c.output, c.error) for c in self._calls]
        return bool(made) and made[-1] in made[:-1]

    def _done(self, *uses: str) -> list[ToolCall]:
        return [call for call in self._calls if _has_worked(call) and self._uses(call, *uses)]

    def _subjects(self, *uses: str) -> list[str]:
        return [subject for call in self._done(*uses) for subject in call.review.subjects]

    def _uses(self, call: ToolCall, *uses: str) -> bool:
        return any(tool.name == call.tool_name for tool in self._that(*uses))

    def _that(self, *uses: str, paths: Sequence[str] = (), lines: int = 0) -> list[ToolSpec]:
        """The sync tools with one of these uses, held to `paths` and `lines` if given."""
        tools = [
            t for t in self._tools.values() if t.workspace_use in uses and t.tool_type == "sync"
        ]
        only = {"path": list(paths), "limit": [str(lines)] if lines else []}
        return [_narrowed(tool, only) for tool in tools]


def _narrowed(tool: ToolSpec, choices: dict[str, list[str]]) -> ToolSpec:
    """The tool, with each of its arguments that has choices required to be one of them."""
    narrowed = {
        name: ToolVariable(type="enum", enum=values)
        for name, values in choices.items()
        if values and name in tool.variables
    }
    return tool.model_copy(update={"variables": tool.variables | narrowed})


def _edits_in_place(tool: ToolSpec) -> bool:
    """A model that writes a whole file again tends to damage the rest of it."""
    return "old_text" in tool.variables


def _has_worked(call: ToolCall) -> bool:
    """An edit with an empty diff has not."""
    is_void = call.review.writes and not any(diff.text for diff in call.review.previews)
    return call.state is not CallState.FAILED and not is_void
