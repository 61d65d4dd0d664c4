"""Reviews calls against the rules: when the model makes them, and again just before they run."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agentdesk.domain.calls import CallReview, CallState, ToolCall
from agentdesk.domain.errors import DefinitionError, ToolError
from agentdesk.domain.events import CallRequest, EndEvent
from agentdesk.domain.json_schema import check, parse_arguments
from agentdesk.engine.agent import Agent
from agentdesk.engine.security.permissions import Verdict
from agentdesk.engine.security.redaction import PLACEHOLDER
from agentdesk.engine.session.session import Session
from agentdesk.engine.tools.context import CallContext
from agentdesk.engine.tools.execution import failure_text
from agentdesk.engine.tools.loop_guard import LoopGuard
from agentdesk.engine.tools.mending import meant_arguments, meant_json, meant_tool
from agentdesk.engine.tools.toolset import AvailableTool
from agentdesk.system.threads import in_thread

_RECOVERED = "The model wrote this as text, not as a proper call."
_LITERAL = "It holds the placeholder of a hidden key, which would be used in place of the key."
_CHANGED = "What it would do has changed since it was shown."


class CallReviewer:
    """Checks a call's arguments, has its tool describe it, and applies the rules."""

    def __init__(self, session: Session, agent: Agent, tools: dict[str, AvailableTool]) -> None:
        self._session = session
        self._agent = agent
        self._tools = tools
        self._redactor = session.desk.redactor
        self._knows_keys = False
        self._learning = asyncio.Lock()

    async def review_new(self, end: EndEvent, guard: LoopGuard) -> list[ToolCall]:
        """A reply's calls, each in its first state."""
        workspace = self._session.info.workspace
        cut = end.calls[-1] if end.calls and end.reason != "stop" else None
        calls = [await in_thread(self._read, each, each is cut, workspace) for each in end.calls]
        return await self._assess_round(calls, guard.reason_to_ask(calls) if calls else None)

    async def review_unrequested(self, request: CallRequest) -> ToolCall:
        """A call that no model asked for, in its first state."""
        call = await in_thread(self._read, request, False, self._session.info.workspace)
        return (await self._assess_round([call], None))[0]

    async def _assess_round(self, calls: list[ToolCall], pause: str | None) -> list[ToolCall]:
        """`pause` is a reason to ask about every call, whatever the rules allow."""
        for place, call in enumerate(calls):
            if call.state.ended:
                continue
            if pause:
                call.must_ask, call.why_asked = True, pause
            changes = await self._assess(call)
            if changes["state"] is CallState.FAILED and self._changes_things(calls[:place]):
                # It may need what an earlier call will make, and is assessed again after that.
                changes = {"state": CallState.APPROVED}
            calls[place] = call.model_copy(update=changes)
        return calls

    async def recheck(self, call: ToolCall) -> ToolCall:
        """Assess a call whose turn has come. If it is `approved` afterwards, it may run."""
        changes = await self._assess(call)
        if all(getattr(call, name) == value for name, value in changes.items()):
            return call
        states, calls = self._session.call_states, self._session.store.calls
        if changes.get("review", call.review) != call.review:
            changes["revision"] = call.revision + 1
        moved = states.recheck(call, **changes)
        # A decision that came meanwhile has not been assessed.
        if moved is None and (call := calls.get(call.id)).state is CallState.APPROVED:
            return await self.recheck(call)
        return moved or call

    async def review(self, call: ToolCall) -> tuple[CallReview, Verdict]:
        """What the call would do, and what the rules say to that."""
        return self._judged(call, await self._tools_review(call))

    def _judged(self, call: ToolCall, review: CallReview) -> tuple[CallReview, Verdict]:
        available = self._tools[call.tool_name]
        permissions = CallContext(self._session, self._agent, call).permissions
        verdict = permissions.judge(call.tool_name, available.approval, review)
        acts = verdict.outcome != "deny" and not available.tool.spec.read_only
        if acts and _uses_placeholder(call, review):
            verdict = Verdict("ask", _LITERAL)
        return self._without_keys(call, review), verdict

    def _without_keys(self, call: ToolCall, review: CallReview) -> CallReview:
        """A diff quotes its file. What the model itself wrote is always shown as it is."""
        written = "\n".join(map(str, call.arguments.values()))
        previews = [
            p.model_copy(update={"text": self._redactor.redact(p.text, unless_in=written)})
            for p in review.previews
        ]
        return review.model_copy(update={"previews": previews})

    async def _tools_review(self, call: ToolCall) -> CallReview:
        async with self._learning:  # Calls that start together must not each run the key's command.
            if not self._knows_keys:
                await self._redactor.learn(self._agent.spec)
                await in_thread(self._redactor.read_files, Path(call.workspace))
                self._knows_keys = True
        available = self._tools.get(call.tool_name)
        if available is None:
            known = ", ".join(self._tools) or "none"
            raise ToolError(f"There is no tool {call.tool_name!r}. The tools are: {known}.")

        def work() -> CallReview:
            check(call.arguments, available.tool.spec.json_schema(), "these arguments")
            review: object = available.tool.review(call.model_copy(deep=True))
            if not isinstance(review, CallReview):
                raise ToolError(
                    f"The tool's review returned {type(review).__name__}, not a CallReview.",
                    "It must be a plain `def`.",
                )
            self._redactor.read_files(None, review.reads + review.writes)
            return review

        with CallContext(self._session, self._agent, call).entered():
            return await in_thread(work)

    def _read(self, request: CallRequest, cut: bool, workspace: Path) -> ToolCall:
        fields: dict[str, Any] = {"error": request.error}
        name, schema = meant_tool(request.name, self._tools), {}
        if available := self._tools.get(name):
            schema = available.tool.spec.json_schema()
            fields |= {
                "source": available.source,
                "tool_type": available.tool_type,
                "input_schema": schema,
            }
        if request.recovered:
            fields |= {"must_ask": True, "why_asked": _RECOVERED}
        try:
            if cut or request.error:
                fields["arguments"] = parse_arguments(request.arguments)
            else:
                fields["arguments"] = meant_arguments(meant_json(request.arguments), schema)
            if cut and not request.arguments.strip():
                fields["error"] = request.cut_off().error
        except DefinitionError as error:
            why = request.error or (request.cut_off().error if cut else str(error))
            fields |= {"raw_arguments": request.arguments, "error": why}
        if fields["error"]:
            fields["state"] = CallState.FAILED
        return ToolCall(tool_name=name or "unnamed", workspace=str(workspace), **fields)

    async def _assess(self, call: ToolCall) -> dict[str, Any]:
        try:
            review = await self._tools_review(call)
        except Exception as error:  # noqa: BLE001
            return {"state": CallState.FAILED, "error": failure_text(error, self._redactor)}
        review, verdict = self._judged(call, review)
        if verdict.outcome == "deny":
            return {"review": review, "state": CallState.DENIED, "error": verdict.why}
        if _still_approved(call, review):
            return {"review": review, "state": CallState.APPROVED, "approval": "user"}
        if verdict.outcome == "allow" and not call.must_ask:
            return {"review": review, "state": CallState.APPROVED, "approval": "rule"}
        why = _CHANGED if call.approval in ("user", "edit") else call.why_asked or verdict.why
        asking = CallState.AWAITING_APPROVAL
        return {"review": review, "state": asking, "approval": None, "why_asked": why}

    def _changes_things(self, calls: Sequence[ToolCall]) -> bool:
        return any(
            not call.state.ended
            and (available := self._tools.get(call.tool_name))
            and not available.tool.spec.read_only
            for call in calls
        )


def _uses_placeholder(call: ToolCall, review: CallReview) -> bool:
    """A tool that writes files may put the keys back, and then its previews hold none."""
    if not PLACEHOLDER.search(str(call.arguments)):
        return False
    shown = review.previews if review.writes else []
    return not shown or any(PLACEHOLDER.search(preview.text) for preview in shown)


def _still_approved(call: ToolCall, review: CallReview) -> bool:
    """Whether the user's approval covers what the call would do now."""
    if call.approval == "edit":
        shown = call.review
        same_files = (shown.reads, shown.writes) == (review.reads, review.writes)
        return not same_files or shown.fingerprint == review.fingerprint
    return call.approval == "user" and review == call.review
