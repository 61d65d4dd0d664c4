"""Which agent answers: the one order of precedence that every interface follows."""

from dataclasses import dataclass, field

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import NotFoundError
from agentdesk.domain.specs import AgentSpec, Overrides
from agentdesk.engine.agent import Agent
from agentdesk.engine.desk import Desk
from agentdesk.engine.session.session import Session
from agentdesk.engine.session.tool_results import unanswered_message

PLAIN_AGENT = "assistant"
_LAST_USED = "last_agent"


class NoAgentError(NotFoundError):
    """None was named, and none is the obvious one."""


@dataclass(frozen=True)
class Choice:
    """A saved agent, or with no `agent_id` a plain one, and a session's changes to it."""

    agent_id: str | None = None
    overrides: Overrides = field(default_factory=Overrides)

    def agent(self, desk: Desk) -> Agent:
        spec = desk.agents.get(self.agent_id) if self.agent_id else AgentSpec(id=PLAIN_AGENT)
        spec = self.overrides.apply(spec)
        if self.overrides.local:
            spec = _served_here(spec, desk)
        return Agent(spec, saved=bool(self.agent_id))

    def changed(self, desk: Desk, overrides: Overrides) -> "Choice":
        """With these changes too. A model that is on this machine is then served here."""
        return Choice(self.agent_id, self.overrides.then(_located(desk, overrides)))

    def switched_to(self, agent_id: str) -> "Choice":
        """Another agent brings its own server and model. The session's other changes stay."""
        if agent_id == self.agent_id:
            return self
        own = {"type": None, "base_url": None, "model": None, "local": None}
        return Choice(agent_id, self.overrides.model_copy(update=own))

    def keep(self, session: Session) -> None:
        """Store it with the session, so that later turns need no options."""
        store = session.desk.store
        with store.database.write():
            store.sessions.update(session.id, agent_id=self.agent_id, overrides=self.overrides)
            if self.agent_id:
                store.remember(_LAST_USED, self.agent_id)


def choose(
    desk: Desk,
    session: Session | None = None,
    agent_id: str | None = None,
    overrides: Overrides | None = None,
) -> Choice:
    """`agent_id`; else a plain agent from the overrides; the session's; the default."""
    info = session.info if session else None
    choice = Choice(info.agent_id, info.overrides) if info else Choice()
    if agent_id:
        choice = choice.switched_to(agent_id)
    changes = choice.changed(desk, overrides or Overrides()).overrides
    if choice.agent_id or choice.overrides.type or changes.base_url or changes.model:
        return Choice(choice.agent_id, changes)
    try:
        return Choice(_default(desk), changes)
    except NoAgentError:
        if not changes.type:
            raise
        return Choice(None, changes)


def for_waiting_calls(choice: Choice, session: Session) -> Choice:
    """A breakpoint is resumed by the agent that reached it, even one asked for a single message."""
    message = unanswered_message(session)
    if message and choice.agent_id and message.agent_id in session.desk.agents.ids():
        return choice.switched_to(str(message.agent_id))
    return choice


def agent_of_call(call: ToolCall, session: Session, current: Agent) -> Agent:
    """The agent whose rules and settings hold for a call, whoever answers in the session now."""
    agent_id, info = session.store.messages.get(call.message_id).agent_id, session.info
    if agent_id in (None, current.spec.id) or not info.is_users_own or call.source == "program":
        return current
    was_plain = agent_id == PLAIN_AGENT and agent_id not in session.desk.agents.ids()
    return Choice(None if was_plain else agent_id, info.overrides).agent(session.desk)


def _located(desk: Desk, overrides: Overrides) -> Overrides:
    """Marks a model that is on this machine, unless a server is named with it."""
    name, kind = overrides.model, overrides.type
    if not name or overrides.base_url or overrides.local is not None:
        return overrides
    from agentdesk.local.library import local_name

    found = local_name(desk.folders, name)
    if not found or (kind and not desk.plugins.provider(kind).local_models):
        return overrides
    return overrides.model_copy(update={"model": found, "local": True})


def _served_here(spec: AgentSpec, desk: Desk) -> AgentSpec:
    """The agent without its server, and without the key and the window that were that server's."""
    kind = spec.type if desk.plugins.provider(spec.type).local_models else AgentSpec().type
    if kind == spec.type and not spec.base_url:
        return spec
    servers = ["base_url", "api_key", "api_key_env", "api_key_command", "context_size"]
    return spec.model_copy(update=dict.fromkeys(servers) | {"type": kind})


def _default(desk: Desk) -> str:
    if desk.config.default_agent:
        return desk.config.default_agent
    # Installing a plugin that ships agents does not unseat the user's only one.
    saved = desk.agents.own_ids() or desk.agents.ids()
    if (last := desk.store.recall(_LAST_USED)) in saved or (last and last in desk.agents.ids()):
        return str(last)
    if len(saved) == 1:
        return saved[0]
    if known := ", ".join(desk.agents.ids()):
        raise NoAgentError("No agent was chosen.", f"Pick one with -a: {known}.")
    raise NoAgentError(
        "There is no agent yet.",
        "Start `agentdesk` to pick a model, or give --url URL or -m FILE.gguf.",
    )
