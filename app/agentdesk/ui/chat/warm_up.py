"""Loads what the first reply will need, while the user is still typing."""

from contextlib import suppress
from importlib import import_module

from agentdesk.domain.errors import AgentdeskError
from agentdesk.domain.specs import AgentSpec
from agentdesk.engine.agent import Agent
from agentdesk.engine.assignment import check_agent
from agentdesk.engine.desk import Desk
from agentdesk.net.http import load_httpx
from agentdesk.ui.transcript.view import preload


def warm_up(desk: Desk, spec: AgentSpec | None) -> None:
    """It blocks. Nothing is contacted and nothing is started."""
    import_module("agentdesk.ui.commands.turns")
    desk.installed.agents()
    if spec:
        with suppress(AgentdeskError):
            check_agent(Agent(spec), desk)
    load_httpx()
    preload()
