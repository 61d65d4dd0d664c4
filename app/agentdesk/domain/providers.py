"""The provider protocol: how agentdesk talks to one kind of server."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, field

from agentdesk.domain.errors import ProviderError
from agentdesk.domain.events import ProviderEvent, StatusEvent
from agentdesk.domain.prompt import Prompt
from agentdesk.domain.specs import AgentSpec


@dataclass(frozen=True, slots=True)
class ModelInfo:
    """What the server says of the model. None: it does not say."""

    name: str
    context_size: int | None = None
    vision: bool | None = None
    slots: int | None = None
    writes_user_turns: bool = False
    """The provider honours `Prompt.as_user`."""
    needs_guidance: bool = False
    """The model is poor at telling when to call a tool, so the engine helps it decide. The provider
    honours `Prompt.allowed_actions` and `Prompt.call_expected`."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Where a model that agentdesk serves can be reached."""

    base_url: str
    api_key: str | None = field(default=None, repr=False)
    why_gone: Callable[[], Awaitable[ProviderError | None]] | None = field(
        default=None, repr=False, compare=False
    )
    """For after a failed request: what ended the server, or None if it still runs."""


@dataclass(frozen=True, slots=True)
class ProviderContext:
    """What a provider is made with: the agent, its key, and ways to reach the host."""

    agent: AgentSpec
    api_key: str | None = field(repr=False)
    """The key for this agent's server. A provider looks for none by itself."""
    report: Callable[[StatusEvent], None]
    """Tells the user what `connect` is waiting for."""
    serve_model: Callable[[], Awaitable[Endpoint]]
    """Starts or joins agentdesk's own llama.cpp server for `agent.model`, and waits for it."""


class Provider(ABC):
    """A client for one kind of model server.

    Made for one turn and closed after it. Failures are `ProviderError`s; the engine retries.
    """

    def __init__(self, context: ProviderContext) -> None:
        self.context = context

    async def connect(self) -> ModelInfo:
        """Get ready to answer. It is called before `stream` and `count_tokens`."""
        return ModelInfo(self.context.agent.model or self.context.agent.type)

    @abstractmethod
    def stream(self, prompt: Prompt) -> AsyncGenerator[ProviderEvent, None]:
        """One reply, closed by an `EndEvent`. Closing the generator must stop the server."""

    async def list_models(self) -> list[str]:
        return []

    async def count_tokens(self, text: str) -> int | None:
        """The exact count, where the server can give one."""
        return None

    async def aclose(self) -> None:  # noqa: B027
        """Close connections."""


@dataclass(frozen=True, slots=True)
class ProviderType:
    """A provider's cheap descriptor. `create` is the place to import its libraries."""

    name: str
    description: str
    create: Callable[[ProviderContext], Provider]
    key_env: str | None = None
    """The variable that holds the key for the provider's own service, used by an agent that
    names neither a key nor a `base_url`."""
    local_models: bool = False
    """With no `base_url`, it has agentdesk serve the agent's `model`."""
