"""The checks of `agentdesk doctor`. One that fails does not stop the others."""

import asyncio
import os
import platform
import shutil
import sqlite3
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from agentdesk.cli.failures import explain
from agentdesk.domain.errors import AgentdeskError
from agentdesk.domain.specs import AgentSpec
from agentdesk.domain.text import one_line
from agentdesk.engine.agent import Agent
from agentdesk.engine.desk import Desk
from agentdesk.local.launch import server_program
from agentdesk.net.http import is_loopback
from agentdesk.plugin_host.discovery import DISTRIBUTION
from agentdesk.plugin_host.report import survey, unread_tables
from agentdesk.service.agents import check_usable, is_served_here
from agentdesk.system.files import FULL_ADVICE, NEARLY_NOTHING
from agentdesk.system.processes import find_program
from agentdesk.ui.clipboard import clipboard_programs

ANSWER_SECONDS = 5
Verdict = Literal["ok", "note", "broken"]
Outcome = tuple[Verdict, str]


@dataclass(frozen=True, slots=True)
class Finding:
    subject: str
    verdict: Verdict
    text: str


def examine(desk: Desk) -> Iterator[Finding]:
    yield _check("versions", _versions)
    yield _check("config folder", partial(_folder, desk.folders.config))
    yield _check("data folder", partial(_folder, desk.folders.data))
    yield (config := _check("config.toml", partial(_config, desk)))
    yield _check("database", partial(_database, desk))
    if config.verdict == "broken":
        yield Finding("plugins, agents, llama.cpp", "note", "not checked until config.toml is read")
    else:
        yield from _configured(desk)
    yield _check("bubblewrap", partial(_bubblewrap, desk))
    yield _check("clipboard", _clipboard)


def _configured(desk: Desk) -> Iterator[Finding]:
    yield from _plugins(desk)
    if default := desk.config.default_agent:
        yield _check("default_agent", lambda: ("ok", desk.agents.get(default).id))
    for agent_id in desk.agents.ids():
        yield _check(f"agent {agent_id}", partial(_agent, desk, agent_id))
    if not desk.agents.ids():
        yield Finding("agents", "note", "none yet. Start `agentdesk` to pick a model.")
    yield _check("llama.cpp", partial(_llama_cpp, desk))


def _plugins(desk: Desk) -> Iterator[Finding]:
    reports = survey(desk.plugins)
    for report in reports:
        subject = f"plugin {report.plugin.name}"
        if not report.enabled:
            yield Finding(subject, "note", "switched off")
        else:
            yield Finding(
                subject, "broken" if report.error else "ok", report.error or report.source
            )
        yield from (Finding(subject, "note", clash) for clash in report.clashes)
    for name in unread_tables(desk.plugins, reports):
        text = f"no plugin that is on reads [plugins.{name}]. Check its spelling."
        yield Finding("config.toml", "note", text)


def _check(subject: str, check: Callable[[], Outcome]) -> Finding:
    try:
        return Finding(subject, *check())
    except Exception as error:  # noqa: BLE001  A provider is plugin code.
        return Finding(subject, "broken", explain(error))


def _versions() -> Outcome:
    return "ok", (
        f"agentdesk {version(DISTRIBUTION)}, Python {platform.python_version()}, "
        f"Textual {version('textual')}, SQLite {sqlite3.sqlite_version}, "
        f"{platform.system()} {platform.machine()}"
    )


def _folder(folder: Path) -> Outcome:
    existing = next(each for each in (folder, *folder.parents) if each.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        return "broken", f"{existing} is not a folder that you can write to."
    if (free := shutil.disk_usage(existing).free) < NEARLY_NOTHING:
        return "broken", f"the disk of {folder} is full. {FULL_ADVICE}"
    return "ok", f"{folder} ({free / 1e9:.1f} GB free)"


def _config(desk: Desk) -> Outcome:
    settings = ", ".join(sorted(desk.config.model_fields_set))
    return "ok", f"sets {settings}" if settings else "the defaults apply"


def _database(desk: Desk) -> Outcome:
    path = desk.folders.database
    if not path.exists():
        return "ok", "not made yet"
    database = desk.store.database
    if (verdict := database.value("PRAGMA quick_check")) != "ok":
        raise database.damaged(one_line(verdict))
    return "ok", f"{path} ({path.stat().st_size / 1e6:.1f} MB)"


def _agent(desk: Desk, agent_id: str) -> Outcome:
    spec = desk.agents.get(agent_id)
    check_usable(Agent(spec), desk)
    if is_served_here(spec, desk):
        return "ok", f"{spec.model or 'its model'} is there, and is loaded on first use"
    variable = spec.api_key_env or (not spec.base_url and desk.plugins.provider(spec.type).key_env)
    if variable and not spec.api_key_command and not os.environ.get(variable):
        return "broken", f"its key should be in {variable}, which is not set."
    if not (spec.base_url and is_loopback(spec.base_url)):
        return "ok", f"the file is valid; {spec.base_url or spec.type} was not contacted"
    return asyncio.run(_server(desk, spec))


async def _server(desk: Desk, spec: AgentSpec) -> Outcome:
    try:
        models = await asyncio.wait_for(desk.providers.list_models(spec), ANSWER_SECONDS)
    except TimeoutError:
        return "broken", f"{spec.base_url} did not answer within {ANSWER_SECONDS} s."
    # A server with one model commonly answers to any name.
    if spec.model and len(models) > 1 and spec.model not in models:
        known = one_line(", ".join(models), 200)
        return "note", f"{spec.base_url} answers, but does not list {spec.model}. It has: {known}"
    return "ok", f"{spec.base_url} answers"


def _llama_cpp(desk: Desk) -> Outcome:
    return "ok", server_program(desk.config.local) or f"embedded (xllamacpp {version('xllamacpp')})"


def _bubblewrap(desk: Desk) -> Outcome:
    if not (program := find_program("bwrap")):
        problem = "not installed"
    else:
        trial = [program, "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
        done = subprocess.run(
            trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=ANSWER_SECONDS
        )
        if not done.returncode:
            return "ok", program
        problem = f"cannot run here ({one_line(done.stderr.decode(errors='replace'), 200)})"
    for agent_id in desk.agents.ids():
        with suppress(AgentdeskError):
            if desk.agents.get(agent_id).sandbox:
                return "broken", f"{problem}, and the agent {agent_id} has `sandbox = true`."
    return "note", f"{problem}. Only agents with `sandbox = true` need it."


def _clipboard() -> Outcome:
    if programs := clipboard_programs():
        return "ok", " ".join(programs[0][0])
    return "note", "no tool such as wl-copy or xclip applies, so the terminal does the copying."
