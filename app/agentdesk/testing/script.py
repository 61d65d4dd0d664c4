"""A provider that answers from a script."""

import json
from collections import deque
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace

from agentdesk.domain.errors import ProviderError
from agentdesk.domain.events import CallRequest, EndEvent, ProviderEvent, TextDelta
from agentdesk.domain.prompt import Prompt
from agentdesk.domain.providers import ModelInfo, Provider, ProviderContext, ProviderType
from agentdesk.plugin_host.hookspecs import hookimpl

Piece = str | CallRequest | ProviderEvent | Exception
Step = Piece | Callable[[Prompt], Piece]


def call(tool_name: str, /, **arguments: object) -> CallRequest:
    return CallRequest(tool_name, json.dumps(arguments))


class Script:
    """The replies to come, and the prompts so far. As a plugin, it gives the type `scripted`."""

    def __init__(self) -> None:
        self.model = ModelInfo("scripted", vision=True)
        self.prompts: list[Prompt] = []
        self.replies: deque[tuple[Step, ...]] = deque()

    def reply(self, *steps: Step) -> None:
        """Queue one reply.

        A step is a piece of text, a `call`, any provider event, an exception to raise, or a
        function of the prompt that gives one of these.
        """
        self.replies.append(steps)

    @hookimpl
    def agentdesk_providers(self) -> list[ProviderType]:
        about = "Answers from a script"
        return [ProviderType("scripted", about, lambda context: ScriptedProvider(context, self))]


class ScriptedProvider(Provider):
    def __init__(self, context: ProviderContext, script: Script) -> None:
        super().__init__(context)
        self._script = script

    async def connect(self) -> ModelInfo:
        return self._script.model

    async def list_models(self) -> list[str]:
        return [self._script.model.name]

    async def stream(self, prompt: Prompt) -> AsyncGenerator[ProviderEvent, None]:
        self._script.prompts.append(prompt)
        if not self._script.replies:
            raise ProviderError("The script has no reply left.", "Queue one with reply().")
        calls, end = [], EndEvent()
        for step in self._script.replies.popleft():
            match piece := step(prompt) if callable(step) else step:
                case str():
                    yield TextDelta(piece)
                case CallRequest():
                    calls.append(piece)
                case EndEvent():
                    end = piece
                case Exception():
                    raise piece
                case _:
                    yield piece
        yield replace(end, calls=(*calls, *end.calls))
