"""Running a command with bash, now or as a job."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from agentdesk import (
    AsyncTool,
    CallReview,
    Preview,
    SyncTool,
    Tool,
    ToolCall,
    ToolCallResult,
    ToolContext,
    ToolError,
    ToolSpec,
    ToolType,
    ToolVariable,
    find_program,
)
from agentdesk_tools.process import Output, ProcessGroup, settles
from agentdesk_tools.sandbox import Sandbox

COMMAND_LIMIT = 100_000
"""Bytes. Linux takes little more than this as one argument."""

_EDITORS = ("EDITOR", "VISUAL", "GIT_EDITOR", "HGEDITOR", "SVN_EDITOR", "JJ_EDITOR", "KUBE_EDITOR")
# Nobody can type here. git's variables outrank its config files, so both of them are set.
_UNATTENDED = {
    **dict.fromkeys(_EDITORS, "false"),
    "GIT_SEQUENCE_EDITOR": r'sh -c "$GIT_EDITOR \"\$@\"" editor',
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "GPG_TTY": "",  # Else gpg asks for a passphrase on the terminal that the app is drawing on.
}
# `cd` goes where its review said, and not where the shell that started us would send it.
_PLAIN_CD = {"CDPATH": "", "OLDPWD": ""}
_ENDED = "Background processes end with the command. To keep one, use shell_job, without &."
_DETACHED = "A detached process is still running. To get its output, use shell_job, without &."


class _Bash(Tool):
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    def review(self, tool_call: ToolCall) -> CallReview:
        from agentdesk_tools.shell.review import refuse_editor, review_command

        command = _command(tool_call)
        title = self._sandbox.title(ToolContext.current())
        review = review_command(command, ToolContext.current())
        refuse_editor(command)
        review.previews = [Preview(text=command, language="bash", title=title)]
        return review

    async def _run(
        self, tool_call: ToolCall, watch: Callable[[str], None] = lambda text: None
    ) -> ToolCallResult:
        from agentdesk_tools.shell.git import GUARD, with_guard

        context = ToolContext.current()
        bash = "bash" if context.agent.sandbox else find_program("bash")
        if bash is None:
            raise ToolError("bash was not found.", "Install it, or add its folder to PATH.")
        environment = context.environment() | _UNATTENDED | _PLAIN_CD
        source, environment = await asyncio.to_thread(with_guard, _command(tool_call), environment)
        command = [bash, "--norc", "-c", "--", source]
        shown = [GUARD] * environment.get("PATH", "").startswith(str(GUARD))
        command = await asyncio.to_thread(self._sandbox.confine, context, command, shown)
        output = Output(context)

        def printed(text: str) -> None:
            output.add(text)
            watch(text)

        group = ProcessGroup(command, context.workspace, environment, printed)
        try:
            error, notes = await _outcome(group)
        except ToolError as overflow:
            error, notes = str(overflow), []
        except asyncio.CancelledError:
            await group.stop()
            raise
        finally:
            group.kill()
        return await asyncio.to_thread(_result, tool_call, output, error, notes)


class Shell(_Bash, SyncTool):
    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(
            name="shell",
            description="Run a bash command in the workspace and return its output.",
            variables={"command": ToolVariable(type="string")},
            workspace_use="run",
        )

    async def call(self, tool_call: ToolCall) -> ToolCallResult:
        return await self._run(tool_call)


class ShellJob(_Bash, AsyncTool):
    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(
            name="shell_job",
            description="Run a long bash command in the background. Its output comes later.",
            tool_type=ToolType.ASYNC,
            variables={"command": ToolVariable(type="string")},
            workspace_use="run",
        )

    async def call(self, tool_call: ToolCall) -> ToolCallResult:
        from agentdesk_tools.shell.progress import ProgressReader

        return await self._run(tool_call, ProgressReader(ToolContext.current()).feed)


def _command(tool_call: ToolCall) -> str:
    command: str = tool_call.arguments["command"]
    if not command.strip():
        raise ToolError("The command is empty.")
    if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in set(command)):
        raise ToolError("The command holds a NUL or a broken character, which bash cannot take.")
    if len(command.encode()) > COMMAND_LIMIT:
        raise ToolError(
            f"The command is longer than {COMMAND_LIMIT:,} bytes.", "Put it in a file and run that."
        )
    return command


async def _outcome(group: ProcessGroup) -> tuple[str | None, list[str]]:
    """Wait for the command and its output. Gives any error, and a note on what it left running."""
    status = await asyncio.wrap_future(group.exited)
    notes = [_ENDED] if await group.end_background(0.5) else []
    # A process that left the session can hold the pipe open for ever.
    if not await settles(group.drained, 1):
        group.kill()
        await settles(group.drained, 1)
        notes = notes or [_DETACHED]
    if status < 0:
        return f"Ended by signal {-status}.", notes
    return f"Exit status {status}." if status else None, notes


def _result(
    tool_call: ToolCall, output: Output, error: str | None, notes: list[str]
) -> ToolCallResult:
    from agentdesk_tools.shell.notes import command_notes

    text = str(output) or ("" if error else "Exit status 0, with no output.")
    with suppress(ToolError):  # A command that is slow to parse still has its result.
        notes += command_notes(_command(tool_call), text, ToolContext.current())
    if notes and text and not text.endswith("\n"):
        text += "\n"
    text += "\n".join(f"[{note}]" for note in notes)
    return ToolCallResult(tool_call=tool_call, text=text, error=error)
