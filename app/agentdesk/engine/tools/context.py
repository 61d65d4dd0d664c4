"""What a running tool can ask of agentdesk."""

import mimetypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from agentdesk.domain.calls import CallReview, CallState, ToolCall, WaitPolicy
from agentdesk.domain.errors import AgentdeskError, ToolError
from agentdesk.domain.extras import TOOL_VARIABLE
from agentdesk.domain.files import SessionFile
from agentdesk.domain.ingest import Document, IngestSource
from agentdesk.domain.limits import result_limit
from agentdesk.domain.terminal import as_shown
from agentdesk.domain.text import well_formed
from agentdesk.domain.tools import ToolContext
from agentdesk.engine.agent import Agent
from agentdesk.engine.security.api_keys import tool_environment
from agentdesk.engine.security.permissions import Permissions
from agentdesk.engine.session.session import Session
from agentdesk.plugin_host.event_loops import on_engine_loop
from agentdesk.store.calls import OUTPUT_TAIL
from agentdesk.system.files import replace_file

QUESTION_TOOL = "ask_user"
_KEPT = 2 * OUTPUT_TAIL


class CallContext(ToolContext):
    """The `ToolContext` of one call: what its tool can ask of agentdesk."""

    def __init__(
        self, session: Session, agent: Agent, call: ToolCall, wait_for: WaitPolicy = lambda _: False
    ) -> None:
        self.agent = agent.spec
        self.session_id = session.id
        self.workspace = Path(call.workspace)
        self.session = session
        self.call = call
        self.unanswered = False
        """It asked a question that nobody is here to answer."""
        self.stopped = False
        """Nobody waits for its result any more."""
        self.redactor = session.desk.redactor
        self._saved = agent.saved
        self._wait_for = wait_for
        self._printed: list[str] = []
        self._tail = ""
        self._news: dict[str, Any] = {}
        self._asked: set[str] = set()
        self._guard = threading.Lock()

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = ToolContext.active.set(self)
        try:
            yield
        finally:
            ToolContext.active.reset(token)

    @cached_property
    def permissions(self) -> Permissions:
        desk, rules = self.session.desk, self.agent
        if self._saved:
            with suppress(AgentdeskError):
                rules = desk.agents.get(self.agent.id)
        allow = [*rules.allow, *desk.store.sessions.rules(self.session_id)]
        return Permissions(
            allow, {*rules.deny, *self.agent.deny}, self.workspace, desk.protected_paths()
        )

    def printed(self) -> str:
        return self.redactor.redact_so_far(as_shown("".join(self._printed)))

    def take_news(self) -> dict[str, Any]:
        """The fields of the call that the tool has reported since this was last asked."""
        with self._guard:
            news, self._news = self._news, {}
        # Keys are hidden before the text is cut to size, which might cut one in two.
        if "output" in news:
            news["output"] = self.redactor.redact_so_far(as_shown(news["output"]))[-OUTPUT_TAIL:]
        if "progress_text" in news:
            news["progress_text"] = self.redactor.redact_so_far(news["progress_text"])[:200]
        return news

    @cached_property
    def result_limit(self) -> int:
        asked_in = self.call.message_id
        usage = None if asked_in is None else self.session.store.messages.get(asked_in).usage
        # A call that no model made, such as a plan's, is given its whole result.
        return result_limit(usage.context_size) if usage else sys.maxsize

    def environment(self) -> dict[str, str]:
        return tool_environment(self.agent, self.session.desk.agents) | {TOOL_VARIABLE: "1"}

    def may_read(self, path: Path) -> bool:
        return self.permissions.may_read(self.call.tool_name, path, self.call.review.reads)

    def why_guarded(self, path: Path) -> str:
        return self.permissions.why_guarded(path)

    def walk(self, folder: Path) -> Iterator[tuple[os.DirEntry[str], bool]]:
        from agentdesk.system.walk import walk_folder

        return walk_folder(folder, self.workspace)

    def forbidden(self, review: CallReview) -> str:
        return self.permissions.forbidden(self.call.tool_name, review)

    def progress(self, fraction: float | None = None, text: str = "") -> None:
        bounded = None if fraction is None else min(1.0, max(0.0, fraction))
        with self._guard:
            self._news |= {"progress": bounded, "progress_text": text[:_KEPT]}

    def output(self, text: str) -> None:
        with self._guard:
            self._printed.append(text)
            self._news["output"] = self._tail = (self._tail + text[-_KEPT:])[-_KEPT:]

    def attach(self, data: bytes, file_name: str) -> SessionFile:
        blob_id = self.session.store.blobs.put(data, self.session_id)
        return SessionFile(
            id=blob_id,
            file_name=file_name,
            size=len(data),
            media_type=mimetypes.guess_type(file_name)[0] or "application/octet-stream",
            images=[blob_id] if data.startswith((b"\x89PNG", b"\xff\xd8\xff")) else [],
        )

    def ingest(self, path: Path, file_name: str) -> Document:
        def unless_stopped(fraction: float) -> None:
            if self.stopped:
                raise ToolError("The call was stopped.")

        ingester = self.session.desk.plugins.ingester(file_name)
        return ingester.read(IngestSource(path, file_name, unless_stopped))

    async def search_attachments(self, query: str, file_name: str = "") -> str:
        attachments = self.session.desk.attachments
        return await on_engine_loop(attachments.browse(self.session_id).search(query, file_name))

    async def read_attachment(self, file_name: str = "", start: str = "") -> str:
        attachments = self.session.desk.attachments
        return await on_engine_loop(attachments.browse(self.session_id).read(file_name, start))

    def with_keys(self, text: str, source: str) -> str:
        return self.redactor.restore(text, source)

    def write_file(self, path: Path, before: bytes | None, after: bytes) -> None:
        held = self.redactor.within((before or b"").decode(errors="replace"))
        keys = [key.encode(errors="replace") for key in held]
        self.session.store.file_changes.record(self.call, path, before, after, keys)
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, after)

    async def ask(self, question: str, schema: dict[str, Any] | None = None) -> str | None:
        return await on_engine_loop(self._ask(question, schema))

    async def offer_extra(self, module: str) -> bool:
        async def offer() -> bool:
            return self.session.desk.extras.offer(module, self.session)

        return await on_engine_loop(offer())

    async def _ask(self, question: str, schema: dict[str, Any] | None) -> str | None:
        calls = self.session.store.calls
        if calls.state(self.call.id) != CallState.RUNNING:  # A blocked tool may outlast its call.
            return None
        asked = self._question(self.redactor.redact(well_formed(question)), schema)
        self._asked.add(asked.id)

        def note_whether_unanswered(waiting: list[ToolCall]) -> bool:
            self.unanswered = not self._wait_for(waiting[0])
            return True

        while not (asked := calls.get(asked.id)).state.ended:
            await self.session.call_states.changed([asked], note_whether_unanswered)
        self.unanswered = False
        return calls.result(asked.id) if asked.state is CallState.DONE else None

    def _question(self, question: str, schema: dict[str, Any] | None) -> ToolCall:
        """A call that is run again finds the question that it asked before, with any answer."""
        calls, arguments = self.session.store.calls, {"question": question}
        for earlier in calls.questions(self.call):
            if earlier.arguments == arguments and earlier.id not in self._asked:
                return earlier
        asked = ToolCall(
            tool_name=QUESTION_TOOL,
            arguments=arguments,
            parent_id=self.call.id,
            state=CallState.AWAITING_RESULT,
            tool_type=self.call.tool_type,
            answer_schema=schema,
            workspace=self.call.workspace,
            review=CallReview(summary=question),
            why_asked=f"Asked by {self.call.tool_name}.",
        )
        asked = calls.add(asked, self.session_id, self.call.message_id)
        self.session.call_states.created([asked])
        return asked
