"""The kernel of agentdesk's own Python: IPython, with the extras on its module path."""

import os
import sys
from contextlib import suppress
from queue import Empty

import zmq
from jupyter_client.asynchronous.client import AsyncKernelClient

from agentdesk import EXTRAS, Folders, ToolContext
from agentdesk_tools.python.environment import Environment
from agentdesk_tools.python.kernel import GUEST, POLL_SECONDS, Kernel, Listener, Message
from agentdesk_tools.sandbox import Sandbox

_REPLY_SECONDS = 2
_OPTIONS = (
    "--HistoryManager.enabled=False",
    "--InteractiveShell.colors=nocolor",
    "--InteractiveShell.display_page=True",
)


class IPythonKernel(Kernel):
    def __init__(
        self, context: ToolContext, environment: Environment, sandbox: Sandbox, folders: Folders
    ) -> None:
        super().__init__(context, environment, sandbox)
        self._folders = folders
        self._client = AsyncKernelClient(connection_file=str(self._folder / "kernel.json"))
        self._request = ""

    async def execute(self, code: str, listen: Listener) -> None:
        """The last message is the kernel's `execute_reply`."""
        await super().execute(code, listen)
        # It was sent before the kernel became idle, but over another socket.
        with suppress(Empty):
            while True:
                reply = await self._client.get_shell_msg(timeout=_REPLY_SECONDS)
                if reply["parent_header"].get("msg_id") == self._request:
                    return listen(reply["msg_type"], reply["content"])

    def close(self) -> None:
        super().close()
        if self._group:
            self._client.stop_channels()

    async def _start(self, context: ToolContext) -> None:
        client, folders = self._client, self._folders
        client.session.key = os.urandom(32).hex().encode()
        if sys.platform != "win32":
            client.transport, client.ip = "ipc", str(self._folder / "socket")
        client.write_connection_file()
        if context.agent.sandbox:
            # Only a folder that exists now can show an extra that is installed later.
            for folder in (folders.data, folders.extras):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        extras = [str(extra.folder(folders)) for extra in EXTRAS.values()]
        setup = (
            f"__import__('sys').path.append({str(self._folder)!r});"
            f"__import__('{GUEST}.ipython').ipython.prepare(get_ipython(), {extras!r})"
        )
        # -P keeps the workspace off the module path while the kernel starts.
        arguments = ["-P", "-m", "ipykernel_launcher", "-f", client.connection_file, *_OPTIONS]
        variables = {
            "IPYTHONDIR": str(self._folder),
            "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        }
        arguments.append(f"--IPKernelApp.code_to_run={setup}")
        await self._launch(context, arguments, variables, [folders.extras])
        # With a bounded queue, a burst of output would be dropped, and with it the cell's end.
        client.context.setsockopt(zmq.RCVHWM, 0)
        client.start_channels(stdin=False, hb=False)
        # What is published before our subscription arrives is lost, so ask until we hear back.
        while True:
            self._request = client.kernel_info()
            if await self._finishes(0.25):
                return

    def _send_code(self, code: str) -> None:
        self._request = self._client.execute(code, allow_stdin=False, stop_on_error=False)

    def _send_interrupt(self) -> None:
        self._client.control_channel.send(self._client.session.msg("interrupt_request", {}))

    async def _receive(self) -> Message | None:
        try:
            message = await self._client.get_iopub_msg(timeout=POLL_SECONDS)
        except Empty:
            return None
        if message["parent_header"].get("msg_id") != self._request:
            return "stale", {}
        return message["msg_type"], message["content"]
