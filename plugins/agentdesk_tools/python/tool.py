"""The `python` tool, which keeps a kernel for each session."""

import asyncio
from importlib import import_module

from agentdesk import (
    CallReview,
    Folders,
    Preview,
    SyncTool,
    ToolCall,
    ToolCallResult,
    ToolContext,
    ToolError,
    ToolSpec,
    ToolVariable,
)
from agentdesk_tools.python.cell import Cell
from agentdesk_tools.python.environment import Environment, choose_environment
from agentdesk_tools.python.kernel import Kernel, KernelDiedError
from agentdesk_tools.python.plain_kernel import PlainKernel
from agentdesk_tools.sandbox import Sandbox

IDLE_KERNELS = 4


class Python(SyncTool):
    def __init__(self, sandbox: Sandbox, folders: Folders) -> None:
        self._sandbox = sandbox
        self._folders = folders
        self._broken: set[Environment] = set()
        """Those of workspaces that have failed to start."""
        self._kernels: dict[str, Kernel] = {}
        """The idle ones by session, least recently used first. A call takes its own out."""
        self._losses: dict[str, str] = {}
        """Why a session's state is gone, until its model has been told."""

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(
            name="python",
            description="Run Python code. Variables are kept between calls. "
            "Returns what it prints, the last value and any plots.",
            variables={
                "code": ToolVariable(type="string"),
                "restart": ToolVariable(
                    type="boolean",
                    description="Forget all variables first.",
                    required=False,
                    advanced=True,
                ),
            },
            workspace_use="compute",
        )

    def review(self, tool_call: ToolCall) -> CallReview:
        code, context = tool_call.arguments["code"], ToolContext.current()
        titles = [_naming(choose_environment(context, self._broken)), self._sandbox.title(context)]
        if tool_call.arguments.get("restart"):
            titles.append("Restarts Python first")
        preview = Preview(text=code, language="python", title=". ".join(filter(None, titles)))
        # No pattern over source code says what the code will do.
        return CallReview(summary=code, previews=[preview], subjects=[code], opaque=True)

    async def call(self, tool_call: ToolCall) -> ToolCallResult:
        context = ToolContext.current()
        session, cell = context.session_id, Cell(context)
        kernel = await self._take_kernel(context, tool_call.arguments.get("restart", False))
        if why := self._losses.pop(session, None):
            cell.output.add_line(f"[Python was restarted because {why}. Its variables are gone.]")
        if kernel.environment.note and not kernel.cells:
            cell.output.add_line(f"[{_naming(kernel.environment)}.]")
        try:
            await kernel.execute(tool_call.arguments["code"], cell.listen)
            if cell.exits:
                self._drop(session, kernel, "the code ended it")
            if kernel.cells == 1 and not why and (cell.error or "").startswith("NameError"):
                cell.output.add_line("[Python has just started, so it has no earlier variables.]")
            if cell.missing:
                cell.output.add_line(await _advice(cell.missing, kernel.environment, context))
        except ToolError as error:
            cell.error = f"{error} {await self._interrupt(session, kernel)}"
        except asyncio.CancelledError:
            context.output(f"\n[{await self._interrupt(session, kernel)}]\n")
            raise
        finally:
            self._put_back(session, kernel)
        text = str(cell.output) or ("" if cell.error else "Done, with no output.")
        return ToolCallResult(tool_call=tool_call, text=text, files=cell.files, error=cell.error)

    async def aclose(self) -> None:
        for session in list(self._kernels):
            self._drop(session, self._kernels.pop(session), "it was shut down")

    async def _take_kernel(self, context: ToolContext, restart: bool) -> Kernel:
        session = context.session_id
        environment = await asyncio.to_thread(choose_environment, context, self._broken)
        if kernel := self._kernels.pop(session, None):
            if restart:
                self._drop(session, kernel, "you asked for that")
            elif not kernel.alive:
                self._drop(session, kernel, "it had ended")
            elif kernel.setting != (context.workspace, context.agent.sandbox):
                self._drop(session, kernel, "the workspace or the sandbox setting changed")
            elif kernel.environment != environment:
                self._drop(session, kernel, f"its environment changed, to {environment.name}")
            else:
                return kernel
        kernel = await self._new_kernel(context, environment)
        try:
            await kernel.start(context)
        except KernelDiedError:
            if environment.is_own or context.agent.python:
                raise
            self._broken.add(environment)
            return await self._take_kernel(context, restart)
        return kernel

    async def _new_kernel(self, context: ToolContext, environment: Environment) -> Kernel:
        if not environment.is_own:
            return PlainKernel(context, environment, self._sandbox)
        await asyncio.to_thread(import_module, "agentdesk_tools.python.ipython_kernel")
        from agentdesk_tools.python.ipython_kernel import IPythonKernel

        return IPythonKernel(context, environment, self._sandbox, self._folders)

    async def _interrupt(self, session: str, kernel: Kernel) -> str:
        """Stop the cell, and say what has become of the state."""
        stopped = False
        why = "it would not stop" if kernel.alive else "it had ended"
        try:
            stopped = kernel.alive and await kernel.interrupt()
        finally:
            if not stopped:
                self._drop(session, kernel, why)
        return "Python's variables are kept." if stopped else "Python's variables are gone."

    def _put_back(self, session: str, kernel: Kernel) -> None:
        if not kernel.closed:
            self._kernels[session] = kernel
        for oldest in list(self._kernels)[:-IDLE_KERNELS]:
            self._drop(oldest, self._kernels.pop(oldest), "other sessions needed the memory")

    def _drop(self, session: str, kernel: Kernel, why: str) -> None:
        kernel.close()
        self._losses[session] = why


def _naming(environment: Environment) -> str:
    return f"Runs in {environment.name}" + f", as {environment.note}" * bool(environment.note)


async def _advice(module: str, environment: Environment, context: ToolContext) -> str:
    """The model's next step after a failed import. Extras serve only agentdesk's own Python."""
    if environment.is_own and await context.offer_extra(module):
        state, step = "is missing, and the user has been offered it", "use the standard library"
    else:
        state, step = f"is missing from {environment.name}", "do without it, or tell the user"
    return f"[{module} {state}. Do not install it: {step}.]"
