"""The tool protocol: how a tool is described, reviewed and run."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar

from agentdesk.domain.calls import CallReview, Preview, ToolCall, ToolCallResult
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.ingest import Document
from agentdesk.domain.limits import result_limit
from agentdesk.domain.specs import AgentSpec, ToolSpec


class ToolContext(ABC):
    """A tool's one way to the host. Its plain methods may be called from any thread."""

    active: ClassVar[ContextVar["ToolContext"]] = ContextVar("agentdesk.tool_context")

    agent: AgentSpec
    """`agent.sandbox` says whether processes must be confined."""
    session_id: str
    workspace: Path
    """Absolute, with symbolic links resolved."""
    parameters: Mapping[str, Any] = MappingProxyType({})
    """While a call runs: the tool's own `parameters`, over the agent's and the session's."""

    @classmethod
    def current(cls) -> "ToolContext":
        """The context of the call that is being reviewed or run."""
        try:
            return cls.active.get()
        except LookupError:
            raise DefinitionError("There is no ToolContext outside a tool call.") from None

    @property
    def result_limit(self) -> int:
        """The characters of a result that reach the model. A longer one loses its middle."""
        return result_limit(self.agent.context_size)

    @abstractmethod
    def environment(self) -> dict[str, str]:
        """The environment for a process that the tool starts: ours, without the keys."""

    @abstractmethod
    def may_read(self, path: Path) -> bool:
        """Whether a search may look at a file that it came across, or must skip it."""

    def why_guarded(self, path: Path) -> str:
        """Why `read_file` would ask about a resolved path, or refuse it. Empty if it would not."""
        return "" if self.may_read(path) else "Reading it needs approval."

    @abstractmethod
    def walk(self, folder: Path) -> Iterator[tuple[os.DirEntry[str], bool]]:
        """Every entry under a folder, shallow ones first, with whether git would ignore it."""

    @abstractmethod
    def forbidden(self, review: CallReview) -> str:
        """For a step that the call's review could not foresee: why it is denied, or nothing."""

    @abstractmethod
    def progress(self, fraction: float | None = None, text: str = "") -> None:
        """Report how far the call has come, from 0 to 1."""

    @abstractmethod
    def output(self, text: str) -> None:
        """Show the user more of what a running call prints. The result is still the tool's own."""

    @abstractmethod
    def attach(self, data: bytes, file_name: str) -> SessionFile:
        """Put content into the attachment store, to be returned in the result's `files`."""

    @abstractmethod
    def ingest(self, path: Path, file_name: str) -> Document:
        """Read a file with the ingest plugins. It blocks, and raises `IngestError`."""

    @abstractmethod
    async def search_attachments(self, query: str, file_name: str = "") -> str:
        """The passages of the session's files that match best, each under its place."""

    @abstractmethod
    async def read_attachment(self, file_name: str = "", start: str = "") -> str:
        """A stretch of one of the session's files, from a part's number or a page's label."""

    @abstractmethod
    def with_keys(self, text: str, source: str) -> str:
        """The model's `text`, with the keys that `source` holds in place of their placeholders.

        Results hide keys, so a tool that rewrites what the model has read must put them back.
        """

    @abstractmethod
    def write_file(self, path: Path, before: bytes | None, after: bytes) -> None:
        """Replace a file in one step that the user can undo. It blocks, and raises `OSError`.

        `before` is what the file holds now, or None if it is new.
        """

    @abstractmethod
    async def ask(self, question: str, schema: dict[str, Any] | None = None) -> str | None:
        """Put a question into the inbox and wait. None means that the user declined.

        With a `schema`, the answer is JSON that meets it.
        """

    async def offer_extra(self, module: str) -> bool:
        """Offer the user the extra that has a module which agentdesk's Python lacks, if any has."""
        return False


class Tool(ABC):
    """Subclass `SyncTool` or `AsyncTool`. Making one must be cheap: import libraries on use."""

    @property
    @abstractmethod
    def spec(self) -> ToolSpec: ...

    def tool_name(self) -> str:
        return self.spec.name

    def review(self, tool_call: ToolCall) -> CallReview:
        """Say what the call would do, without doing any of it. It runs in a thread.

        The arguments have met the schema. Raising `ToolError` fails the call unasked.
        """
        values = list(tool_call.arguments.values())
        compact = json.dumps(tool_call.arguments, ensure_ascii=False, sort_keys=True)
        subject = values[0] if len(values) == 1 and isinstance(values[0], str) else compact
        shown = json.dumps(tool_call.arguments, ensure_ascii=False, indent=2)
        return CallReview(
            summary=subject if values else "",
            previews=[Preview(text=shown, language="json")],
            subjects=[subject],
            whole_tool=True,
        )

    async def aclose(self) -> None:  # noqa: B027
        """Release what the tool holds. It may be used again afterwards."""


class SyncTool(Tool):
    """A tool whose result the turn waits for."""

    @abstractmethod
    def call(self, tool_call: ToolCall) -> ToolCallResult | Awaitable[ToolCallResult]:
        """A plain `def` runs in a thread. An `async def` is cancelled when the user stops it."""


class AsyncTool(Tool):
    """A tool whose result comes later: a breakpoint.

    A plugin's tool that overrides `call` runs as a detached job. Any other waits for someone to
    answer it.
    """

    def call(self, tool_call: ToolCall) -> ToolCallResult | Awaitable[ToolCallResult]:
        raise NotImplementedError


class Toolbox(ABC):
    """Tools that are known only after connecting to something, such as an MCP server.

    An agent names the box to get all of them, or one of them as `BOX__TOOL`.
    """

    name: str
    description: str = ""

    @abstractmethod
    async def tools(self) -> Sequence[Tool]:
        """Connect if need be. This is called for every turn, with a `ToolContext` current."""

    async def aclose(self) -> None:  # noqa: B027
        """Disconnect. The box may be used again afterwards."""
