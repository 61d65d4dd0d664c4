"""Makes each request fit the model's window, and mends one that the server refuses."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile

from agentdesk.domain.errors import ContextOverflowError, DefinitionError, ProviderError
from agentdesk.domain.events import EndEvent, MessageEvent, WarningEvent
from agentdesk.domain.messages import Cut, MessageRole, SessionMessage, Usage
from agentdesk.domain.prompt import Prompt
from agentdesk.domain.providers import ModelInfo
from agentdesk.domain.specs import AgentSpec
from agentdesk.engine.context.compaction import Compactor
from agentdesk.engine.context.estimate import estimate
from agentdesk.engine.context.history import History, is_prompt
from agentdesk.engine.context.normalise import NormalisedHistory
from agentdesk.engine.context.summary import Summariser
from agentdesk.engine.context.token_counter import Size, TokenCounter, was_truncated
from agentdesk.engine.loop.reply import Reply
from agentdesk.engine.providers.connection import ProviderConnection
from agentdesk.engine.session.session import Session
from agentdesk.system.threads import in_thread

Build = Callable[[ModelInfo], Awaitable[Prompt]]
Deliver = Callable[
    [Session, SessionMessage, int, Callable[[str], Awaitable[int]], bool], Awaitable[SessionMessage]
]

_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict")
_LONGEST_RESERVE = 16_000
_SHORTEST_REPLY = 32
_SMALLEST_WINDOW = 512
_MOST_CUTS = 4
_FREED_AT_ONCE = 2_000
_FILES_SHARE = 0.6
_PLAN_FILES_SHARE = 0.9
"""No chat follows in a plan's session, and its files are to go in whole."""
_ASSUMED_WINDOW = 16_384
"""For sizing files and summaries, where nobody has said how large the window is."""
_PRUNE_NOTE = "The model is no longer sent all of the tool output above. It is still here."
_TRUNCATED = (
    "The server read only {read:,} of about {sent:,} tokens, so the model has not seen all of the "
    "conversation. Give the server a larger context (Ollama: OLLAMA_CONTEXT_LENGTH), and set the "
    "agent's context_size to match."
)


class ContextWindow:
    def __init__(
        self,
        session: Session,
        agent: AgentSpec,
        connection: ProviderConnection,
        history: History,
        on_cut: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_cut` is called when something has been left out, before the request is built."""
        self._on_cut = on_cut
        self._session = session
        self._agent = agent
        self._connection = connection
        self._history = history
        self._limits = session.history.limits
        self._counter = TokenCounter(history, connection)
        caps = (agent.sampling.get(name) for name in _CAPS)
        self._cap = next((cap for cap in caps if isinstance(cap, int) and cap > 0), None)
        self._undercount = 1.0
        """By how much the server has just shown the gauge to be low."""

    async def model(self) -> ModelInfo:
        return self._limits.applied(self._agent, await self._connection.open())

    async def deliver(self, build: Build, deliver: Deliver) -> bool:
        """Give the files of unanswered messages their share. True: a message has changed."""
        history, changed = self._history, False
        prompts = enumerate(filter(is_prompt, self._unanswered()))
        if not (waiting := [each for age, each in prompts if each.files or not age]):
            return False
        model = await self.model()
        taken = self._counter.preamble_estimate(await build(model))
        taken += sum(estimate(message.text) for message in waiting)
        room = self._limit(model.context_size or _ASSUMED_WINDOW) - taken
        share = _PLAN_FILES_SHARE if self._session.info.driver == "plan" else _FILES_SHARE
        budget, sees = max(int(room * share), 0) // len(waiting), model.vision is not False
        for message in reversed(waiting):
            delivered = await deliver(self._session, message, budget, self._counter.count, sees)
            changed |= history.replace(delivered)
        return changed

    async def send(self, build: Build, reply: Reply) -> EndEvent:
        """Stream a reply. An overflow and a refused picture are each mended once."""
        may_overflow = True
        while True:
            model = await self.model()
            reply.comes_from(model)
            self._record_deliveries(await self._history.normalised(model))
            prompt, size = await self._fit(build, model, reply)
            pictures = (await self._history.normalised(model)).pictures
            try:
                end = await self._connection.stream(prompt, reply)
            except ContextOverflowError as error:
                if reply.begun or not (may_overflow and await self._learn(error, prompt, size)):
                    raise
                may_overflow = False
            except ProviderError as error:
                refused = pictures and not reply.begun
                if not (refused and self._limits.note_refusal(self._agent, model, error)):
                    raise
                why = f"Going on without the pictures. {error.message}"
                self._session.emit(WarningEvent(why))
            else:
                self._undercount = 1.0
                return replace(end, usage=self._checked(end.usage or Usage(), size, pictures))

    async def measured(self, build: Build, model: ModelInfo) -> tuple[Prompt, Size]:
        """The request as things stand, with its reply capped at the room that is left."""
        prompt, window = await build(model), model.context_size
        normalised = await self._history.normalised(model)
        size = await self._counter.measure(prompt, normalised, window and self._limit(window))
        size = replace(size, tokens=round(size.tokens * self._undercount))
        if window and self._cap and self._cap > (left := _usable(window) - size.tokens):
            prompt.max_tokens = max(left, _SHORTEST_REPLY)
        return prompt, size

    async def compact(self, build: Build) -> None:
        """Summarise all but the newest messages, however much room there is."""
        model = await self.model()
        _, size = await self.measured(build, model)
        normalised = await self._history.normalised(model)
        window = model.context_size or _ASSUMED_WINDOW
        room = min(self._room(window, size, normalised), normalised.tokens)
        if not (cut := Compactor(self._history, normalised, room).summary()):
            raise DefinitionError("There is too little here to summarise.")
        self._session.append(await self._marker(cut, window, size, normalised))

    async def _fit(self, build: Build, model: ModelInfo, reply: Reply) -> tuple[Prompt, Size]:
        prompt, size = await self.measured(build, model)
        if not (window := model.context_size) or size.tokens <= self._limit(window):
            return prompt, size
        most = _usable(window) - _SHORTEST_REPLY
        await self._require_room_for_the_last(prompt, model, window)
        for _ in range(_MOST_CUTS):
            if not (marker := await self._next_marker(model, window, size, size.tokens > most)):
                break
            reply.follow(marker)
            before = self._history.messages + prompt.context
            await self._history.refresh(reply.depth)
            self._on_cut()
            self._record_deliveries(await self._history.normalised(model))
            await self.deliver(build, self._session.desk.attachments.deliver)
            prompt, size = await self.measured(build, model)
            await _let_go(before)
            if size.tokens <= self._limit(window):
                break
        if size.tokens > most:
            raise _too_large("The request", size.tokens, window, "Shorten your last message")
        return prompt, size

    def _record_deliveries(self, normalised: NormalisedHistory) -> None:
        """Make the unanswered messages say what this request really holds of their files."""
        for message in [each for each in self._unanswered() if each.files]:
            text, sees = normalised.text_of(message), normalised.model.vision is not False
            actual = message.model_copy(deep=True)
            for file in (each for each in actual.files if each.is_uncut):
                file.delivery = file.uncut_delivery(sees=sees) if file.text in text else "beginning"
            if self._history.replace(actual):
                self._session.store.messages.save(self._session.id, actual, final=False)
                self._session.emit(MessageEvent(actual))
                self._on_cut()

    def _unanswered(self) -> Iterator[SessionMessage]:
        """Newest first. A reply that failed before it began answers nothing."""
        return takewhile(
            lambda m: m.role != MessageRole.ASSISTANT or not (m.text or m.requested_actions),
            reversed(self._history.messages),
        )

    async def _next_marker(
        self, model: ModelInfo, window: int, size: Size, urgent: bool
    ) -> SessionMessage | None:
        normalised = await self._history.normalised(model)
        compactor = await in_thread(
            Compactor, self._history, normalised, self._room(window, size, normalised)
        )
        cut = await in_thread(partial(compactor.next_cut, urgent=urgent))
        return await self._marker(cut, window, size, normalised) if cut else None

    async def _require_room_for_the_last(
        self, prompt: Prompt, model: ModelInfo, window: int
    ) -> None:
        """Raise before anything is cut, if no cut can help."""
        most = _usable(window) - _SHORTEST_REPLY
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
            summariser = Summariser(self._session, self._agent, window / density, room, density)
            old = takewhile(lambda each: each.depth < cut.start, history.messages)
            told = await in_thread(lambda: [each for each in old if each.depth in normalised.costs])
            text = await summariser.summarise(history.summary, told, normalised.text_of)
            if (request := history.open_request()) and request.depth < cut.start:
                text = f"{text}\n\n{summariser.quote(request)}"
        notes = history.notes_before(cut.start) if cut.summarised else []
        return SessionMessage(
            role=MessageRole.SYSTEM, kind="summary", text=text, cut=cut, notes=notes
        )

    async def _learn(self, error: ContextOverflowError, prompt: Prompt, size: Size) -> bool:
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

    def _checked(self, usage: Usage, size: Size, pictures: int) -> Usage:
        usage = usage.model_copy(update={"estimated_tokens": size.estimated})
        if was_truncated(usage, pictures) and not self._limits.warned_of_truncation:
            self._limits.warned_of_truncation = True
            why = _TRUNCATED.format(read=usage.input_tokens, sent=size.estimated)
            self._session.emit(WarningEvent(why))
        return usage

    def _limit(self, window: int) -> int:
        """The largest request that leaves fair room for the reply."""
        return _usable(window) - min(self._cap or window, window // 4, _LONGEST_RESERVE)

    def _room(self, window: int, size: Size, normalised: NormalisedHistory) -> float:
        """What the limit leaves for the messages, in estimated tokens."""
        preamble = size.estimated - normalised.tokens
        return max(self._limit(window) / size.density - preamble, window / size.density / 10)


async def _let_go(messages: list[SessionMessage]) -> None:
    """Freeing a long session's messages all at once would hold up the event loop."""
    while messages:
        del messages[-_FREED_AT_ONCE:]
        await asyncio.sleep(0)


def _usable(window: int) -> int:
    """A margin is left for what the gauge has to guess."""
    return window - window // 50 - 16


def _too_large(what: str, tokens: int, window: int, hint: str) -> ContextOverflowError:
    return ContextOverflowError(
        f"{what} takes about {tokens:,} tokens, which leaves no room for a reply in the model's "
        f"context window of {window:,}.",
        f"{hint}, or give the model a larger context.",
    )
