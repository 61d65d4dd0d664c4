"""Asking an agent's server about itself, at the user's request."""

from collections.abc import Callable
from contextlib import aclosing, suppress

from agentdesk.domain.errors import NotFoundError, ProviderError
from agentdesk.domain.events import StatusEvent
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.prompt import Prompt
from agentdesk.domain.providers import ModelInfo
from agentdesk.domain.specs import AgentSpec
from agentdesk.engine.connection import Connection, provider_failures
from agentdesk.engine.desk import Desk
from agentdesk.engine.threads import in_thread
from agentdesk.local.offers import file_offers


async def model_choices(desk: Desk, spec: AgentSpec) -> list[str]:
    """The server's models; with no server to ask, the ones on this machine."""
    listed = await desk.list_models(spec)
    if listed or spec.base_url:
        return listed
    return [offer.model for offer in await in_thread(file_offers, desk.folders)]


async def check_model(desk: Desk, spec: AgentSpec) -> None:
    """Raise if its server has one model, with which it would answer in place of the agent's."""
    if not (spec.base_url and spec.model):
        return
    with suppress(ProviderError):  # The next message will say what is wrong with the server.
        if len(listed := await desk.list_models(spec)) != 1 or spec.model in listed:
            return
        async with aclosing(Connection(desk, spec, lambda status: None)) as connection:
            if (served := (await connection.open()).name) not in spec.model:
                raise NotFoundError(
                    f"{spec.model} is not on this machine, and the server has only {served}.",
                    "`agentdesk models list` shows the models that were pulled.",
                )


async def try_agent(
    desk: Desk, spec: AgentSpec, report: Callable[[StatusEvent], None]
) -> ModelInfo:
    """Have it begin a reply, since only that proves the address, the key and the model alike."""
    async with aclosing(await desk.provider(spec, report)) as provider:
        with provider_failures(spec, lambda: provider):
            model = await provider.connect()
            prompt = Prompt(message=SessionMessage(text="Say OK."), max_tokens=16)
            async with aclosing(provider.stream(prompt)) as events:
                async for event in events:
                    if not isinstance(event, StatusEvent):
                        break
    return model
