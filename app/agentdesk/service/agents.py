"""Setting agents up: the examples, checks for mistakes, and asking a server about its models."""

from collections.abc import Callable
from contextlib import aclosing, suppress
from pathlib import Path

from agentdesk.domain.errors import NotFoundError, ProviderError
from agentdesk.domain.events import StatusEvent
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.prompt import Prompt
from agentdesk.domain.providers import ModelInfo
from agentdesk.domain.specs import AgentSpec
from agentdesk.engine.agent import Agent
from agentdesk.engine.agent_choice import NoAgentError, choose
from agentdesk.engine.assignment import Assignment, check_agent
from agentdesk.engine.desk import Desk
from agentdesk.engine.providers.connection import provider_failures
from agentdesk.engine.session.session import Session
from agentdesk.store.toml_files import read_toml
from agentdesk.system.threads import in_thread


def is_served_here(spec: AgentSpec, desk: Desk) -> bool:
    return not spec.base_url and desk.plugins.provider(spec.type).local_models


def check_usable(agent: Agent, desk: Desk) -> None:
    """Raise if it names a provider, a tool or a local model that does not exist."""
    check_agent(agent, desk)
    if is_served_here(agent.spec, desk):
        from agentdesk.local.library import resolve_model

        resolve_model(desk.folders, agent.spec.model)


async def model_choices(desk: Desk, spec: AgentSpec) -> list[str]:
    """The server's models; with no server to ask, the ones on this machine."""
    listed = await desk.providers.list_models(spec)
    if listed or spec.base_url:
        return listed
    from agentdesk.local.offers import file_offers

    return [offer.model for offer in await in_thread(file_offers, desk.folders)]


async def check_model(desk: Desk, spec: AgentSpec) -> None:
    """Raise if its server has one model, with which it would answer in place of the agent's."""
    if not (spec.base_url and spec.model):
        return
    with suppress(ProviderError):  # The next message will say what is wrong with the server.
        if len(listed := await desk.providers.list_models(spec)) != 1 or spec.model in listed:
            return
        async with aclosing(desk.providers.connection(spec)) as connection:
            if (served := (await connection.open()).name) not in spec.model:
                raise NotFoundError(
                    f"{spec.model} is not on this machine, and the server has only {served}.",
                    "`agentdesk models list` shows the models that were pulled.",
                )


async def try_agent(
    desk: Desk, spec: AgentSpec, report: Callable[[StatusEvent], None]
) -> ModelInfo:
    """Have it begin a reply, since only that proves the address, the key and the model alike."""
    async with aclosing(await desk.providers.make(spec, report)) as provider:
        with provider_failures(spec, lambda: provider):
            model = await provider.connect()
            prompt = Prompt(message=SessionMessage(text="Say OK."), max_tokens=16)
            async with aclosing(provider.stream(prompt)) as events:
                async for event in events:
                    if not isinstance(event, StatusEvent):
                        break
    return model


_FOLDER = Path(__file__).with_name("example_agents")
_MODEL_FIELDS = (
    *("type", "base_url", "model", "api_key_env", "api_key_command"),
    *("context_size", "server", "sampling", "reasoning"),
)


def example_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def from_example(name: str, agent_id: str, base: AgentSpec | None = None) -> AgentSpec:
    """The example on the model of `base`, by default the user's current agent. It is not saved."""
    if name not in example_names():
        known = ", ".join(example_names())
        raise NotFoundError(f"There is no example {name!r}.", f"The examples are: {known}.")
    path = _FOLDER / f"{name}.toml"
    model = dict(on_same_model(agent_id, base or current_agent(Desk.user())))
    return AgentSpec.parse(model | read_toml(path), str(path))


def on_same_model(agent_id: str, base: AgentSpec | None) -> AgentSpec:
    """A bare agent with the provider, server and model of `base`, and none of its rights."""
    borrowed = {name: getattr(base, name) for name in _MODEL_FIELDS} if base else {}
    return AgentSpec(id=agent_id, **borrowed)


def current_agent(desk: Desk) -> AgentSpec | None:
    """The one that a new session would have."""
    try:
        return choose(desk).agent(desk).spec
    except NoAgentError:
        return None


async def preview(
    desk: Desk, agent: Agent, where: Session | Path, draft: SessionMessage | None
) -> Prompt:
    """What the agent would be sent next in a session, or in a new one in that folder."""
    if isinstance(where, Session):
        return await Assignment(agent, where).preview(draft)
    scratch = desk.new_session(where)
    try:
        return await Assignment(agent, scratch).preview(draft)
    finally:
        desk.deletions.delete(scratch.id)
