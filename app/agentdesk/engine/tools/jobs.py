"""A job: an async tool's call, run by a process of its own that outlives whoever started it.

The job takes the call from `approved` itself, so starting one twice is harmless.
"""

import asyncio
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import aclosing, contextmanager, suppress
from pathlib import Path
from typing import Any

from agentdesk.domain.assignments import inherit
from agentdesk.domain.calls import CallState, ToolCall
from agentdesk.domain.errors import DamagedStoreError, StoreError
from agentdesk.domain.folders import Folders
from agentdesk.domain.specs import AgentSpec
from agentdesk.engine.agent import Agent
from agentdesk.engine.desk import Desk
from agentdesk.engine.security.api_keys import job_environment
from agentdesk.engine.security.redaction import Redactor
from agentdesk.engine.session.session import Session
from agentdesk.engine.tools.context import CallContext
from agentdesk.engine.tools.execution import execute
from agentdesk.engine.tools.parameters import packed, unpacked
from agentdesk.engine.tools.toolset import gather_tools
from agentdesk.store.deferred_writes import RETRY_SECONDS
from agentdesk.store.store import Store
from agentdesk.system.logs import open_log
from agentdesk.system.processes import DETACHED
from agentdesk.system.threads import started

_PATIENCE_SECONDS = 24 * 3600


async def start_job(session: Session, agent: Agent, call: ToolCall) -> None:
    """Returns once the job has taken the call, or has failed to."""
    desk, states = session.desk, session.call_states
    spec = agent.spec.model_copy(update={"tools": [call.tool_name]})
    order = {
        "database": str(desk.database),
        "folders": [str(desk.folders.config), str(desk.folders.data)],
        "built_in_only": desk.built_in_only,
        "agent": spec.model_dump(mode="json", exclude={"parameters"}, fallback=str),
        "parameters": inherit(session.parameters, spec.parameters),
        "keys": desk.redactor.sightings,
        "call": call.model_dump(mode="json"),
    }
    with open_log(desk.folders, "jobs") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=job_environment(agent.spec, desk.agents),
            start_new_session=True,
            creationflags=DETACHED,
        )
    feeding = threading.Thread(
        target=process.communicate, args=(json.dumps(order, default=packed).encode(),), daemon=True
    )
    feeding.start()
    if not await states.changed([call], lambda _: feeding.is_alive(), announce=True, seconds=0.02):
        why = f"Its job did not start. {log.name} says why."
        if not states.fail_to_start(call.id, why, {CallState.APPROVED}):
            await states.changed([call], lambda _: False, announce=True)  # It ran, and has ended.


async def _serve(order: dict[str, Any]) -> None:
    folders = Folders(*map(Path, order["folders"]))
    desk = Desk(order["database"], folders=folders, built_in_only=order["built_in_only"])
    call = ToolCall(**order["call"])
    agent = Agent(AgentSpec(**order["agent"], parameters=order["parameters"]))
    session = desk.session(call.session_id)
    desk.redactor.add_sightings(order["keys"].items())
    async with aclosing(desk):
        tool = (await gather_tools(agent, session))[call.tool_name].tool
        context = CallContext(session, agent, call, lambda _: True)
        try:
            with logging_without(desk.redactor):
                await execute(tool, context, tool.spec.timeout)
        except StoreError as error:
            if isinstance(error, DamagedStoreError):
                raise  # A job that stayed would keep `restore` waiting.
            await _outlast_full_disk(desk.store)


async def _outlast_full_disk(store: Store) -> None:
    """This process has the only copy of a result that could not be stored."""
    path = store.database.path
    for _ in range(_PATIENCE_SECONDS // RETRY_SECONDS):
        if not (store.deferred and path and path.exists()):
            return
        await asyncio.sleep(RETRY_SECONDS)
        store.deferred.retry()


_LONGEST_LINE = 1_000_000
_DISCARD = "import os\nwhile os.read(0, 65536): pass"


@contextmanager
def logging_without(redactor: Redactor) -> Iterator[None]:
    """For a process whose stdout and stderr are both the log."""
    log, (source, sink) = os.dup(2), os.pipe()

    def copy() -> None:
        with open(source, encoding="utf-8", errors="replace", closefd=False) as pipe:
            for line in iter(lambda: pipe.readline(_LONGEST_LINE), ""):
                with suppress(OSError):
                    os.write(log, redactor.redact(line).encode())

    copying = started(copy)
    _lead_to(sink)
    os.close(sink)
    try:
        yield
    finally:
        _lead_to(log)
        if wait([copying], timeout=1).not_done:
            # A process that the tool left behind holds the pipe, and would die with no reader.
            subprocess.Popen([sys.executable, "-IS", "-c", _DISCARD], stdin=source)


def _lead_to(descriptor: int) -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
        os.dup2(descriptor, stream.fileno())


if __name__ == "__main__":
    asyncio.run(_serve(json.load(sys.stdin, object_hook=unpacked)))
