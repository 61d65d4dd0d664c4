"""Help for a model that is poor at telling when to call a tool.

It only narrows what one reply may be. Every call still meets the rules.
"""

import re
from collections.abc import Sequence
from typing import Any

from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.specs import ToolSpec
from agentdesk.engine import intent
from agentdesk.engine.environment import FILES
from agentdesk.engine.history import History, is_prompt

_MATCH = re.compile(r"^(.+?):\d+: ", re.MULTILINE)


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
            self._since += [message] if message.kind != "summary" else []
        self._calls = [call for message in self._since for call in message.requested_actions]
        listing = history.notes.get(FILES)
        self._paths = listing.text.split(", ") if listing else []
        self._text = request.text
        # What is attached is already before the model.
        self._is_work = not request.files and intent.is_about_workspace(self._text, self._paths)
        self._wants_change = self._is_work and intent.asks_for_change(self._text)

    def constraints(self) -> dict[str, Any]:
        """The fields of the next `Prompt` that narrow its reply."""
        if not self._since:
            required = intent.requested_tools(self._text, self._tools) or self._first_tools()
        elif self._since[0].kind == "nudge":
            edits = ["edit"] if intent.asks_for_change(self._text) else []
            required = self._that("read", "search", "run", *edits)
        else:
            return {"call_expected": bool(self._left_to_do())}
        return {"action_choice": "required", "allowed_actions": required} if required else {}

    def nudge(self, reply: SessionMessage) -> SessionMessage | None:
        """One more chance for a reply that only spoke of what it should have done."""
        if any(each.kind == "nudge" for each in self._since) or intent.declines(reply.text):
            return None
        left = self._left_to_do()
        if not self._calls and intent.puts_off(reply.text) and self._that("read", "run"):
            left = "You can do that yourself."
        return SessionMessage(kind="nudge", text=f"{left} Call a tool now.") if left else None

    def _first_tools(self) -> list[str]:
        """Those with which the work can begin. What is there is looked at before it is changed."""
        text = self._text
        if not self._is_work:
            return []
        if intent.calls_for_search(text) and (searches := self._that("search")):
            return searches
        if not intent.names_a_path(text, self._paths):
            return self._that("read", "search", "run", *["edit"] * self._wants_change)
        if self._wants_change or intent.calls_for_running(text):
            return self._that("read", "run")
        return self._that("read") or self._that("run")

    def _left_to_do(self) -> str:
        """What shows that a change which was asked for has not been made. Empty if nothing does."""
        states = {call.state for call in self._calls}
        refused = states & {CallState.DENIED, CallState.CANCELLED}
        if not (self._wants_change and self._calls and self._that("edit", "run")) or refused:
            return ""
        acts = [call for call in self._calls if self._has_acted(call)]
        if not acts:
            return "Nothing has been changed yet."
        if intent.applies_everywhere(self._text) and all(call.review.writes for call in acts):
            searches = [call for call in self._calls if call.tool_name in self._that("search")]
            found = {name for call in searches for name in _MATCH.findall(call.output)}
            if missed := sorted(found - {name for call in acts for name in call.review.subjects}):
                return f"Not changed yet: {', '.join(missed[:10])}."
        return ""

    def _has_acted(self, call: ToolCall) -> bool:
        tool = self._tools.get(call.tool_name)
        return call.state is not CallState.FAILED and not (tool and tool.read_only)

    def _that(self, *uses: str) -> list[str]:
        """The names of the tools that do one of these things, and give their result at once."""
        tools, uses = self._tools.values(), (*uses, "compute") if "run" in uses else uses
        return [t.name for t in tools if t.workspace_use in uses and t.tool_type == "sync"]
