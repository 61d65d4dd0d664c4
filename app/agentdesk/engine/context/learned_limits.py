"""A model's limits as its server's refusals show them, where its description is silent or wrong."""

import re
from dataclasses import replace

from agentdesk.domain.errors import ProviderError
from agentdesk.domain.providers import ModelInfo
from agentdesk.domain.specs import AgentSpec
from agentdesk.net.servers.failures import RefusalError
from agentdesk.store.store import Store

_ABOUT_PICTURES = re.compile(
    r"image|vision|multi-?modal|mmproj|content\W.{0,40}\bstring", re.IGNORECASE
)
_ABOUT_ONE_PICTURE = re.compile(
    r"too (large|big|many|small)|exceed|decode|corrupt|format|invalid image|unsupported image",
    re.IGNORECASE,
)


class LearnedLimits:
    """A model's limits, as a server's refusals have shown them.

    They last as long as the open session. Only that a model cannot see is stored.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._windows: dict[tuple[str, int | None], int] = {}
        self._blind: set[str] = set()
        self.warned_of_truncation = False

    def applied(self, agent: AgentSpec, model: ModelInfo) -> ModelInfo:
        key = _key(agent, model)
        window = self._windows.get((key, model.context_size), model.context_size)
        is_blind = model.vision is None and (key in self._blind or self._store.recall(key))
        return replace(model, context_size=window, vision=False if is_blind else model.vision)

    def note_window(self, agent: AgentSpec, model: ModelInfo, window: int) -> None:
        """It holds until the server, or the agent, gives another size than `model` has."""
        self._windows[_key(agent, model), model.context_size] = window

    def note_refusal(self, agent: AgentSpec, model: ModelInfo, error: ProviderError) -> bool:
        """Take the refusal of a request with images. True: they were the reason."""
        said = re.sub(r"https?://\S+", "", error.message).replace(model.name, "")
        if model.vision is not None or _is_about_access(error) or not _ABOUT_PICTURES.search(said):
            return False
        self._blind.add(_key(agent, model))
        if not _ABOUT_ONE_PICTURE.search(said):
            self._store.remember(_key(agent, model), "cannot see")
        return True


def _is_about_access(error: BaseException | None) -> bool:
    """A limit on images a minute, for one, says nothing of whether the model can see."""
    if isinstance(error, RefusalError):
        return error.status in (401, 402, 403, 429)
    return error is not None and _is_about_access(error.__cause__)


def _key(agent: AgentSpec, model: ModelInfo) -> str:
    return f"model {agent.base_url or agent.type} {model.name}"
