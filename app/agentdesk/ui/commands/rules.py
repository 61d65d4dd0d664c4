"""The list of approval rules, from which they can be removed."""

from collections.abc import Callable
from functools import partial

from agentdesk.engine.desk import Desk
from agentdesk.service.engine_thread import EngineThread
from agentdesk.service.sessions import Sessions
from agentdesk.ui.base_app import BaseApp
from agentdesk.ui.chat.state import ChatState
from agentdesk.ui.dialogs.dialog import Confirm
from agentdesk.ui.dialogs.picker import Item, Picker

_EMPTY = "No rules: only reading the workspace runs unasked. The approval pane adds them."


async def show(
    app: BaseApp, state: ChatState, desk: Desk, engine: EngineThread, sessions: Sessions
) -> None:
    while item := await app.ask(
        Picker("Approval rules", _items(state, desk, sessions), empty=_EMPTY, verb="remove")
    ):
        name, remove = item
        if await app.ask(Confirm("Remove this rule?", name, "remove")):
            await engine.run(remove)


def _items(
    state: ChatState, desk: Desk, sessions: Sessions
) -> list[Item[tuple[str, Callable[[], None]]]]:
    agents = desk.agents
    found: list[tuple[str, str, Callable[[], None]]] = []
    if session_id := state.session_id:
        for rule in sessions.rules(session_id):
            remove = partial(sessions.remove_rule, session_id, rule)
            found.append((f"allow {rule}", "this session", remove))
    if agent_id := state.choice and state.choice.agent_id:
        spec = agents.get(agent_id)
        for kind in ("allow", "deny"):
            for rule in getattr(spec, kind):
                remove = partial(agents.set_rule, agent_id, kind, rule, present=False)
                found.append((f"{kind} {rule}", f"agent {agent_id}", remove))
    return [Item((name, remove), name, place) for name, place, remove in found]
