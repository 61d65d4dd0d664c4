"""`write_file` and `edit_file`."""

import hashlib
import os
from abc import abstractmethod
from typing import Any

from agentdesk import (
    CallReview,
    Preview,
    SyncTool,
    ToolCall,
    ToolCallResult,
    ToolContext,
    ToolError,
    ToolSpec,
    ToolVariable,
)
from agentdesk_tools.files.target import PATH, Target
from agentdesk_tools.files.text_file import TextFile

_ENDINGS_KEPT = r' Its CRLF line endings are kept. To drop them, edit_file all "\r\n" to "\n".'
_MOST_SHOWN = 600


class _ChangeFile(SyncTool):
    @abstractmethod
    def _change(
        self, target: Target, before: bytes | None, arguments: dict[str, Any]
    ) -> tuple[TextFile, str]:
        """The file as it is, and its new text."""

    def review(self, tool_call: ToolCall) -> CallReview:
        target = Target.of(tool_call)
        review = target.review()
        review.writes = [target.path]
        try:
            before = target.content_if_any()
            review.fingerprint = "new" if before is None else hashlib.sha256(before).hexdigest()
            review.previews = [self._preview(target, before, tool_call.arguments)]
        except ToolError as error:
            if ToolContext.current().may_read(target.path):
                raise
            # Failing unasked would let a model test guesses about a file that it may not read.
            review.previews = [Preview(text=str(error), title="This call will fail")]
        return review

    def call(self, tool_call: ToolCall) -> ToolCallResult:
        target = Target.of(tool_call)
        before = target.content_if_any()
        file, text = self._change(target, before, tool_call.arguments)
        after = file.encode(text)
        if after == before:
            why = _ENDINGS_KEPT if "\r\n" in text else " The new text is the same as the old."
            return ToolCallResult(tool_call=tool_call, text=f"{target.name} is unchanged.{why}")
        if before is not None and not os.access(target.path, os.W_OK):
            raise ToolError(f"{target.name} is read-only.")
        try:
            ToolContext.current().write_file(target.path, before, after)
        except OSError as error:
            raise ToolError(f"Cannot write {target.name}: {error.strerror}.") from error
        said = f"{'Created' if before is None else 'Changed'} {target.name}."
        if before and ToolContext.current().may_read(target.path):
            said += _changed_lines(file.text, text)
        if file.note:
            said += f"\n[{file.note}]"
        return ToolCallResult(tool_call=tool_call, text=said)

    def _preview(self, target: Target, before: bytes | None, arguments: dict[str, Any]) -> Preview:
        from agentdesk_tools.files.diff import unified_diff

        file, text = self._change(target, before, arguments)
        file.encode(text)
        title = target.name
        if before is None:
            title += " (new)"
        elif file.encode(file.text) != before:
            title += f" (replaces {len(before):,} bytes that are not text)"
        elif file.note:
            title += f" (in {file.encoding}, which is a guess)"
        diff = unified_diff(file.text, text)
        return Preview(text=diff, language="diff", title=title)


class WriteFile(_ChangeFile):
    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(
            name="write_file",
            description="Create a new file, or overwrite one.",
            variables={"path": PATH, "content": ToolVariable(type="string")},
            workspace_use="edit",
        )

    def _change(
        self, target: Target, before: bytes | None, arguments: dict[str, Any]
    ) -> tuple[TextFile, str]:
        file = (TextFile.decode(before) if before else None) or TextFile()
        content = ToolContext.current().with_keys(arguments["content"], file.text)
        return file, file.with_line_endings(content)


class EditFile(_ChangeFile):
    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(
            name="edit_file",
            description="Replace old_text with new_text in a file. If old_text is empty, append.",
            variables={
                "path": PATH,
                "old_text": ToolVariable(type="string"),
                "new_text": ToolVariable(type="string"),
                "replace_all": ToolVariable(type="boolean", required=False),
            },
            workspace_use="edit",
        )

    def _change(
        self, target: Target, before: bytes | None, arguments: dict[str, Any]
    ) -> tuple[TextFile, str]:
        if before is None:
            raise target.missing()
        if (file := TextFile.decode(before)) is None:
            raise ToolError(f"{target.name} is not text that can be edited without damage.")
        context = ToolContext.current()
        old, new = (
            context.with_keys(arguments[key], file.text) for key in ("old_text", "new_text")
        )
        try:
            return file, file.replaced(old, new, arguments.get("replace_all", False))
        except ToolError as error:
            # The hint may quote the file.
            hint = error.hint if context.may_read(target.path) else ""
            raise ToolError(error.message, hint) from None


def _changed_lines(before: str, after: str) -> str:
    """The part that changed as it now reads, so that the model can see a mistake."""
    from agentdesk_tools.files.diff import unified_diff

    hunks = unified_diff(before, after).split("\n")
    now = "\n".join(
        "…" if line[0] == "@" else line[1:] for line in hunks[1:] if line[:1] in ("+", " ", "@")
    )
    return f" That part now reads:\n{now}" if now and len(now) <= _MOST_SHOWN else ""
