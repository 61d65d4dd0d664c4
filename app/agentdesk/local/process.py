"""One llama.cpp server process: starting it, and why it failed."""

import ctypes
import http.client
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from agentdesk.domain.errors import ModelError, ProviderError
from agentdesk.domain.text import one_line
from agentdesk.local.fit import fit, this_machine
from agentdesk.local.launch import Launch, python_module

_HOST = "127.0.0.1"
_PR_SET_PDEATHSIG = 1
_ERROR = re.compile(r"^[\d.]+ E (.+)|^(error\b.+|.*\berror(?::| loading| while).+)", re.MULTILINE)
_NO_MEMORY = re.compile("failed to allocate|out of memory|bad_alloc|insufficient memory", re.I)
_LOG_TAIL = 1 << 16
_LAST_LINES = 5
_END = "The server at {} stopped: "


class ServerProcess:
    """A running llama.cpp server.

    It writes to this process's own output, which is the log.
    """

    def __init__(self, launch: Launch) -> None:
        fitted = fit(launch, this_machine())
        with socket.create_server((_HOST, 0)) as probe:
            self._port = probe.getsockname()[1]
        self.url = f"http://{_HOST}:{self._port}"
        self.key = secrets.token_urlsafe(32)
        program = [launch.program] if launch.program else python_module("embedded")
        # Unlike arguments, variables are private, and an older server ignores those it lacks.
        variables = {"LLAMA_API_KEY": self.key, "LLAMA_ARG_CACHE_RAM": str(fitted.prompt_cache_mib)}
        try:
            self.child = subprocess.Popen(
                [*program, "--host", _HOST, "--port", str(self._port), *fitted.args],
                stdin=subprocess.PIPE,
                env=os.environ | variables,
                preexec_fn=_death_with_parent(),
            )
        except (OSError, ValueError) as error:
            raise ModelError(f"Cannot run {program[0]}: {error}.") from error

    def is_ready(self) -> bool:
        connection = http.client.HTTPConnection(_HOST, self._port, timeout=2)
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == http.client.OK
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()

    def note_end(self) -> None:
        """Put the cause in the log, for `stoppage`. One that still runs is about to be unloaded."""
        status = self.child.poll()
        cause = "it was unloaded" if status is None else _ending(status)
        with suppress(OSError):
            os.write(1, f"\n{_END.format(self.url)}{cause}\n".encode())


def failure(log: Path, status: int) -> ModelError:
    """Why a server ended with `status` before it was ready."""
    text = _tail(log)
    lines = text.strip().splitlines()
    if error := _ERROR.search(text):
        cause = (error[1] or error[2]).removeprefix("error: ")
    else:
        cause = lines[-1] if lines and status >= 0 else _ending(status)
    hint = f"{_advice(text + _ending(status))}The log is {log}."
    return ModelError(f"The model server did not start: {one_line(cause, 300).rstrip('.')}.", hint)


def stoppage(log: Path, url: str, *, supervised: bool) -> ProviderError | None:
    """Why the server at `url` ended after it was ready. None if nothing shows that it has."""
    text, noted, rest = _tail(log).partition(_END.format(url))
    if not noted and supervised:
        return None
    cause = rest.partition("\n")[0] or "the process that supervised it was killed"
    lines = [one_line(line, 300) for line in text.strip().splitlines()[-_LAST_LINES:]]
    words = "\n".join(lines)
    return ProviderError(
        f"The model server stopped: {cause}.",
        f"{_advice(words + cause)}It starts again when you retry. The log is {log}"
        + (f", and ends:\n{words}" if words else "."),
    )


def _tail(log: Path) -> str:
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _LOG_TAIL))
        return file.read().decode(errors="replace")
    return ""


def _ending(status: int) -> str:
    if status < 0:
        return f"it was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"it exited with status {status}"


def _advice(signs: str) -> str:
    # The kernel's answer to a lack of memory is signal 9.
    if _NO_MEMORY.search(signs) or "by signal 9 " in signs:
        return "Memory seems to have run out: lower `context_size`, or use a smaller model. "
    return ""


def _death_with_parent() -> Callable[[], object] | None:
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
