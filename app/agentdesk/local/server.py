"""Starting or joining the llama.cpp server for an agent's model."""

import asyncio
import json
import os
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection

from agentdesk.domain.config import LocalConfig
from agentdesk.domain.errors import ModelError, ProviderError
from agentdesk.domain.events import StatusEvent
from agentdesk.domain.folders import Folders
from agentdesk.domain.providers import Endpoint
from agentdesk.domain.specs import AgentSpec
from agentdesk.local.launch import Launch, plan_launch, python_module, server_environment
from agentdesk.local.leases import LEASES
from agentdesk.local.library import resolve_model
from agentdesk.local.registry import Entry
from agentdesk.system.files import cannot_write, private_folder
from agentdesk.system.processes import DETACHED

_POLL_SECONDS = 0.02
_CONTACT_SECONDS = 60
_QUIET_SECONDS = 0.25
_DYING_SECONDS = 2


async def serve_model(
    spec: AgentSpec, folders: Folders, config: LocalConfig, report: Callable[[StatusEvent], None]
) -> Endpoint:
    """Returns once the model is loaded. It stays loaded while the calling task lives, and after
    that until this process asks for another model or exits."""
    launch = await asyncio.to_thread(
        lambda: plan_launch(resolve_model(folders, spec.model), spec, config)
    )
    entry = Entry(folders, launch.id)
    LEASES.move_to(entry)
    loading = StatusEvent("Loading the model")
    deadline = time.monotonic() + _CONTACT_SECONDS
    supervisor: subprocess.Popen[bytes] | None = None
    with ExitStack() as pending:
        while time.monotonic() < deadline:
            connection = await asyncio.to_thread(entry.ask, idle_seconds=config.idle_seconds)
            if connection:
                with ExitStack() as unless_kept:
                    unless_kept.enter_context(connection)
                    if endpoint := await _answer(connection, lambda: report(loading)):
                        LEASES.keep(entry, connection)
                        unless_kept.pop_all()
                        return replace(endpoint, why_gone=partial(_why_gone, entry, endpoint))
            elif supervisor and supervisor.returncode:
                from agentdesk.local.process import failure

                raise failure(entry.log, supervisor.returncode)
            elif not (supervisor and supervisor.returncode is None) and not entry.lock.is_held():
                report(loading)
                supervisor = _start(launch, folders, entry)
                assert supervisor.stdin
                pending.enter_context(supervisor.stdin)
            await asyncio.sleep(_POLL_SECONDS)
    raise ModelError(
        "The model server does not answer.",
        f"Run `agentdesk models unload`, and try again. The log is {entry.log}.",
    )


async def _why_gone(entry: Entry, endpoint: Endpoint) -> ProviderError | None:
    """A server's connections close a moment before its supervisor has noted its end."""
    from agentdesk.local.process import stoppage

    deadline = time.monotonic() + _DYING_SECONDS
    while True:
        cause = stoppage(entry.log, endpoint.base_url, supervised=entry.lock.is_held())
        if cause or time.monotonic() > deadline:
            return cause
        await asyncio.sleep(_POLL_SECONDS)


async def _answer(connection: Connection, on_wait: Callable[[], None]) -> Endpoint | None:
    """None if the supervisor was on its way out."""
    try:
        # A thread cannot be cancelled, so none waits on the connection.
        pause, waited = 0.0005, 0.0
        while not connection.poll():
            await asyncio.sleep(pause)
            if waited < _QUIET_SECONDS <= waited + pause:
                on_wait()
            waited, pause = waited + pause, min(2 * pause, _POLL_SECONDS)
        answer = json.loads(connection.recv_bytes())
    except (OSError, EOFError):
        return None
    if "url" not in answer:
        raise ModelError(answer["message"], answer["hint"])
    return Endpoint(answer["url"], answer["key"])


def _start(launch: Launch, folders: Folders, entry: Entry) -> subprocess.Popen[bytes]:
    private_folder(entry.log.parent)
    try:
        with open(entry.log, "ab", opener=lambda name, mode: os.open(name, mode, 0o600)) as log:
            supervisor = subprocess.Popen(
                [*python_module("supervisor"), str(folders.data.absolute())],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                # llama.cpp loads libraries from its working folder.
                cwd=private_folder(entry.folder),
                env=server_environment(),
                start_new_session=True,
                creationflags=DETACHED,
            )
    except OSError as error:
        raise cannot_write(entry.log, error) from error
    threading.Thread(target=supervisor.wait, daemon=True).start()
    assert supervisor.stdin
    with suppress(OSError):  # It has ended already. Windows calls that an invalid argument.
        supervisor.stdin.write(launch.to_json() + b"\n")
    return supervisor
