"""The tools that an agent has for a turn."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from agentdesk.domain.calls import ToolCall, ToolType
from agentdesk.domain.errors import AgentdeskError, DefinitionError, NotFoundError
from agentdesk.domain.events import StatusEvent, WarningEvent
from agentdesk.domain.files import SessionFile
from agentdesk.domain.specs import ToolSpec
from agentdesk.domain.tools import AsyncTool, Tool, Toolbox
from agentdesk.engine.agent import Agent
from agentdesk.engine.desk import Desk
from agentdesk.engine.session.session import Session
from agentdesk.engine.tools.context import CallContext
from agentdesk.plugin_host.executors import DeclaredTool, ExecutedTool, tool_for
from agentdesk.plugin_host.loading import close_with_loop

BOX_SEPARATOR = "__"


@dataclass(frozen=True, slots=True)
class AvailableTool:
    """A tool, with where it came from."""

    tool: Tool
    source: Literal["plugin", "program"]

    @property
    def approval(self) -> str:
        return self.tool.spec.approval or ("never" if self.source == "program" else "ask")

    @property
    def is_answered(self) -> bool:
        """Its calls wait for someone to answer them."""
        if not isinstance(self.tool, AsyncTool):
            return False
        return self.source == "program" or type(self.tool).call is AsyncTool.call

    @property
    def tool_type(self) -> ToolType:
        return ToolType.ASYNC if isinstance(self.tool, AsyncTool) else ToolType.SYNC


def tool_sources(agent: Agent, desk: Desk) -> dict[str, Tool | Toolbox | ToolSpec]:
    """What stands behind each entry of the spec's `tools`, unless the program has given it."""
    found: dict[str, Tool | Toolbox | ToolSpec] = {}
    for entry in agent.spec.tools:
        name = entry if isinstance(entry, str) else entry.name
        if name in agent.tools:
            continue
        source = _look_up(entry, desk) if isinstance(entry, str) else entry
        if found.setdefault(name, source) != source:
            raise _twice(agent, name)
    return found


async def gather_tools(agent: Agent, session: Session) -> dict[str, AvailableTool]:
    """In a fixed order, because the order is part of the prompt that the server has cached."""
    sources = tool_sources(agent, session.desk)
    tools: dict[str, AvailableTool] = {}
    opening = (
        _open(name, source, agent, session)
        for name, source in sources.items()
        if not isinstance(source, ToolSpec)
    )
    for opened in await asyncio.gather(*opening):
        tools |= {tool.spec.name: AvailableTool(tool, "plugin") for tool in opened}
    if tools:
        await close_with_loop(session.desk.plugins)
    specified = [
        _specified(each, session) for each in sources.values() if isinstance(each, ToolSpec)
    ]
    for available in [
        *specified,
        *(AvailableTool(tool, "program") for tool in agent.tools.values()),
    ]:
        if tools.setdefault(available.tool.spec.name, available) is not available:
            raise _twice(agent, available.tool.spec.name)
    add_attachment_tools(tools, session)
    return tools


def add_attachment_tools(
    tools: dict[str, AvailableTool], session: Session, unstored: Sequence[SessionFile] = ()
) -> None:
    """An agent that has tools also gets those that reach the rest of a big file."""
    for name in session.desk.attachments.tools_for(session.id, unstored) if tools else ():
        with suppress(NotFoundError):  # By name, which loads no plugin after the built-in one.
            if isinstance(tool := session.desk.plugins.tool(name), Tool):
                tools.setdefault(name, AvailableTool(tool, "plugin"))


def _look_up(name: str, desk: Desk) -> Tool | Toolbox | ToolSpec:
    try:
        return desk.plugins.tool(name)
    except NotFoundError as error:
        if isinstance(box := desk.plugins.tools().get(name.partition(BOX_SEPARATOR)[0]), Toolbox):
            return box
        if name in (saved := desk.tools.names()):
            return desk.tools.get(name)
        also = f" The saved ones are: {', '.join(saved)}." if saved else ""
        raise NotFoundError(error.message, error.hint + also) from None


def _specified(spec: ToolSpec, session: Session) -> AvailableTool:
    """Outside a program, an executor is a plugin's code, and asks like any other."""
    tool = tool_for(spec)
    is_own = isinstance(tool, DeclaredTool) or session.info.trusts_executors
    if isinstance(tool, ExecutedTool):
        tool = session.desk.plugins.contained(tool, tool.executor.__module__)
    return AvailableTool(tool, "program" if is_own else "plugin")


def _twice(agent: Agent, name: str) -> DefinitionError:
    return DefinitionError(f"{agent.spec.id} has two tools named {name!r}.")


async def _open(name: str, source: Tool | Toolbox, agent: Agent, session: Session) -> list[Tool]:
    if isinstance(source, Tool):
        return [source]
    session.emit(StatusEvent(f"Connecting to {source.name}"))
    placeholder = ToolCall(tool_name=name, workspace=str(session.info.workspace))
    try:
        with CallContext(session, agent, placeholder).entered():
            tools = [tool for tool in await source.tools() if name in (source.name, tool.spec.name)]
    except Exception as error:  # noqa: BLE001
        why = error if isinstance(error, AgentdeskError) else repr(error)
        session.emit(WarningEvent(f"Going on without the tools of {source.name}. {why}"))
        return []
    if not tools:
        session.emit(WarningEvent(f"{source.name} offers no tool for {name!r}."))
    return tools
