"""The model's context window: how full a request makes it, and where to cut the history."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile

from agentdesk.domain.errors import ContextOverflowError, DefinitionError
from agentdesk.domain.messages import Cut, MessageRole, SessionMessage, is_prompt
from agentdesk.domain.prompt import Prompt
from agentdesk.domain.providers import ModelInfo
from agentdesk.domain.specs import AgentSpec
from agentdesk.engine.context.compaction import Compactor
from agentdesk.engine.context.estimate import estimate
from agentdesk.engine.context.history import History
from agentdesk.engine.context.learned_limits import LearnedLimits
from agentdesk.engine.context.normalise import NormalisedHistory
from agentdesk.engine.context.summary import Emit, Summariser
from agentdesk.engine.context.token_counter import Size, TokenCounter
from agentdesk.engine.providers.connection import ProviderConnection, Providers
from agentdesk.system.threads import in_thread

Build = Callable[[ModelInfo], Awaitable[Prompt]]
FitFiles = Callable[
    [SessionMessage, int, Callable[[str], Awaitable[int]], bool], Awaitable[SessionMessage]
]
"""Fits a message's files into a budget, given a counter of tokens and whether the model sees."""

_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict")
_LONGEST_RESERVE = 16_000
_SHORTEST_REPLY = 32
_SMALLEST_WINDOW = 512
_ASSUMED_WINDOW = 16_384
"""For sizing files and summaries, where nobody has said how large the window is."""
_PRUNE_NOTE = "The model is no longer sent all of the tool output above. It is still here."


class ContextWindow:
    """Measures a request against the model's window, and finds the cuts that make it fit."""

    def __init__(
        self,
        agent: AgentSpec,
        connection: ProviderConnection,
        history: History,
        limits: LearnedLimits,
        providers: Providers,
        emit: Emit,
    ) -> None:
        """A summary has a connection of its own, from `providers`, and reports to `emit`."""
        self._agent = agent
        self._connection = connection
        self._history = history
        self._limits = limits
        self._summariser = partial(Summariser, providers, emit, agent)
        self._counter = TokenCounter(history, connection)
        caps = (agent.sampling.get(name) for name in _CAPS)
        self._cap = next((cap for cap in caps if isinstance(cap, int) and cap > 0), None)
        self._undercount = 1.0
        """By how much the server has just shown the count to be low."""

    async def model(self) -> ModelInfo:
        return self._limits.applied(self._agent, await self._connection.open())

    async def fit_attachments(self, build: Build, fit: FitFiles, share: float) -> bool:
        """Give unanswered messages' files that `share` of the room. True: a message has changed."""
        history, changed = self._history, False
        prompts = enumerate(filter(is_prompt, self.unanswered()))
        if not (waiting := [each for age, each in prompts if each.files or not age]):
            return False
        model = await self.model()
        taken = self._counter.preamble_estimate(await build(model))
        taken += sum(estimate(message.text) for message in waiting)
        room = self._limit(model.context_size or _ASSUMED_WINDOW) - taken
        budget, sees = max(int(room * share), 0) // len(waiting), model.vision is not False
        for message in reversed(waiting):
            delivered = await fit(message, budget, self._counter.count, sees)
            changed |= history.replace(delivered)
        return changed

    async def measured(self, build: Build, model: ModelInfo) -> tuple[Prompt, Size]:
        """The request as things stand, with its reply capped at the room that is left."""
        prompt, window = await build(model), model.context_size
        normalised = await self._history.normalised(model)
        size = await self._counter.measure(prompt, normalised, window and self._limit(window))
        size = replace(size, tokens=round(size.tokens * self._undercount))
        if window and self._cap and self._cap > (left := _usable(window) - size.tokens):
            prompt.max_tokens = max(left, _SHORTEST_REPLY)
        return prompt, size

    def leaves_room(self, size: Size, window: int) -> bool:
        """Whether a request of that size leaves fair room for the reply."""
        return size.tokens <= self._limit(window)

    def require_fit(self, size: Size, window: int) -> None:
        """Raise if a request of that size leaves no room for any reply."""
        if size.tokens > _most(window):
            raise _too_large("The request", size.tokens, window, "Shorten your last message")

    async def summary(self, build: Build) -> SessionMessage:
        """A summary of all but the newest messages, however much room there is."""
        model = await self.model()
        _, size = await self.measured(build, model)
        normalised = await self._history.normalised(model)
        window = model.context_size or _ASSUMED_WINDOW
        room = min(self._room(window, size, normalised), normalised.tokens)
        if not (cut := Compactor(self._history, normalised, room).summary()):
            raise DefinitionError("There is too little here to summarise.")
        return await self._marker(cut, window, size, normalised)

    def unanswered(self) -> Iterator[SessionMessage]:
        """The messages since the last reply that got under way, newest first."""
        return takewhile(
            lambda m: m.role != MessageRole.ASSISTANT or not (m.text or m.requested_actions),
            reversed(self._history.messages),
        )

    async def next_cut(self, model: ModelInfo, window: int, size: Size) -> SessionMessage | None:
        """The message that records the mildest cut that helps. None if no cut does."""
        urgent = size.tokens > _most(window)
        normalised = await self._history.normalised(model)
        compactor = await in_thread(
            Compactor, self._history, normalised, self._room(window, size, normalised)
        )
        cut = await in_thread(partial(compactor.next_cut, urgent=urgent))
        return await self._marker(cut, window, size, normalised) if cut else None

    async def require_room_for_the_last(
        self, prompt: Prompt, model: ModelInfo, window: int
    ) -> None:
        """Raise before anything is cut, if no cut can help."""
        most = _most(window)
        if (preamble := await self._counter.preamble_tokens(prompt)) > most:
            what = "The agent's prompt, with its tools,"
            raise _too_large(what, preamble, window, "Give it a shorter prompt or fewer tools")
        last = self._history.last_spoken
        if last and is_prompt(last):
            text = (await self._history.normalised(model)).text_of(last)
            sample = text[: window * 16]
            tokens = await self._counter.count(sample) * len(text) // max(len(sample), 1)
            if preamble + tokens > most:
                hint = "Shorten it, or attach the text as a file"
                raise _too_large("That message, with the prompt,", preamble + tokens, window, hint)

    async def _marker(
        self, cut: Cut, window: int, size: Size, normalised: NormalisedHistory
    ) -> SessionMessage:
        """The message that records a cut."""
        history, text = self._history, _PRUNE_NOTE
        if cut.summarised:
            room, density = self._room(window, size, normalised), size.density
            summariser = self._summariser(window / density, room, density)
            old = takewhile(lambda each: each.depth < cut.start, history.messages)
            told = await in_thread(lambda: [each for each in old if each.depth in normalised.costs])
            text = await summariser.summarise(history.summary, told, normalised.text_of)
            if (request := history.open_request()) and request.depth < cut.start:
                text = f"{text}\n\n{summariser.quote(request)}"
        notes = history.notes_before(cut.start) if cut.summarised else []
        return SessionMessage(
            role=MessageRole.SYSTEM, kind="summary", text=text, cut=cut, notes=notes
        )

    async def note_overflow(self, error: ContextOverflowError, prompt: Prompt, size: Size) -> bool:
        """Take what the refusal shows. False: it shows nothing that another try could use."""
        known = (await self.model()).context_size
        window = error.context_size or known or size.tokens * 3 // 4
        if window < _SMALLEST_WINDOW and not error.context_size:
            return False
        self._limits.note_window(self._agent, await self._connection.open(), window)
        real, cap = error.prompt_tokens or 0, prompt.max_tokens or self._cap or 0
        # Some servers refuse when the cap on the reply does not fit, and count it in.
        is_explained = window != known and size.tokens + cap > window
        real = real - cap if is_explained else max(real, window)
        self._undercount = max(real / size.tokens, 1)
        return True

    def note_success(self) -> None:
        """The server has taken a request, and its own count of that now holds."""
        self._undercount = 1.0

    def _limit(self, window: int) -> int:
        """The largest request that leaves fair room for the reply."""
        return _usable(window) - min(self._cap or window, window // 4, _LONGEST_RESERVE)

    def _room(self, window: int, size: Size, normalised: NormalisedHistory) -> float:
        """What the limit leaves for the messages, in estimated tokens."""
        preamble = size.estimated - normalised.tokens
        return max(self._limit(window) / size.density - preamble, window / size.density / 10)


def _usable(window: int) -> int:
    """A margin is left for what the token counter has to guess."""
    return window - window // 50 - 16


def _most(window: int) -> int:
    """The largest request that leaves room for any reply."""
    return _usable(window) - _SHORTEST_REPLY


def _too_large(what: str, tokens: int, window: int, hint: str) -> ContextOverflowError:
    return ContextOverflowError(
        f"{what} takes about {tokens:,} tokens, which leaves no room for a reply in the model's "
        f"context window of {window:,}.",
        f"{hint}, or give the model a larger context.",
    )
