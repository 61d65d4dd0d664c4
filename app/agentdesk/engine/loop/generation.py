"""Getting one reply: fitting the request to the window, streaming, and retrying after a refusal."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from agentdesk.domain.errors import ContextOverflowError, ProviderError
from agentdesk.domain.events import EndEvent, WarningEvent
from agentdesk.domain.messages import SessionMessage, Usage
from agentdesk.domain.prompt import Prompt
from agentdesk.domain.providers import ModelInfo
from agentdesk.domain.specs import AgentSpec
from agentdesk.engine.attachments.budget import CountTokens
from agentdesk.engine.context.history import History
from agentdesk.engine.context.normalise import NormalisedHistory
from agentdesk.engine.context.token_counter import Size, was_truncated
from agentdesk.engine.context.window import Build, ContextWindow
from agentdesk.engine.loop.reply import Reply
from agentdesk.engine.providers.connection import ProviderConnection
from agentdesk.engine.session.session import Session

_MOST_CUTS = 4
_FREED_AT_ONCE = 2_000
_FILES_SHARE = 0.6
_PLAN_FILES_SHARE = 0.9
"""No chat follows in a plan's session, and its files are to go in whole."""
_TRUNCATED = (
    "The server read only {read:,} of about {sent:,} tokens, so the model has not seen all of the "
    "conversation. Give the server a larger context (Ollama: OLLAMA_CONTEXT_LENGTH), and set the "
    "agent's context_size to match."
)


class Generation:
    """Sends an agent's requests for one turn, and stores the cuts that make them fit."""

    def __init__(
        self,
        session: Session,
        agent: AgentSpec,
        connection: ProviderConnection,
        history: History,
        on_cut: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_cut` is called when something has been left out, before the request is built."""
        self._session = session
        self._agent = agent
        self._connection = connection
        self._history = history
        self._on_cut = on_cut
        self._limits = session.history.limits
        self.window = ContextWindow(
            agent, connection, history, self._limits, session.desk.providers, session.emit
        )

    async def fit_attachments(self, build: Build, *, store: bool = True) -> bool:
        """Decide what goes with the unanswered messages of their files. True: one has changed."""
        session = self._session
        excerpts = partial(session.desk.attachments.with_excerpts, session.id, session.emit)

        async def fit(
            message: SessionMessage, budget: int, count: CountTokens, sees: bool
        ) -> SessionMessage:
            fitted = await excerpts(message, budget, count, sees)
            if store and fitted is not message:
                session.update(fitted)
            return fitted

        share = _PLAN_FILES_SHARE if session.info.is_plan_step else _FILES_SHARE
        return await self.window.fit_attachments(build, fit, share)

    async def send(self, build: Build, reply: Reply) -> EndEvent:
        """Stream a reply. An overflow and a refused image are each mended once."""
        may_overflow = True
        while True:
            model = await self.window.model()
            reply.comes_from(model)
            self._record_deliveries(await self._history.normalised(model))
            prompt, size = await self._fit(build, model, reply)
            pictures = (await self._history.normalised(model)).pictures
            try:
                end = await self._connection.stream(prompt, reply)
            except ContextOverflowError as error:
                if reply.begun or not (
                    may_overflow and await self.window.note_overflow(error, prompt, size)
                ):
                    raise
                may_overflow = False
            except ProviderError as error:
                refused = pictures and not reply.begun
                if not (refused and self._limits.note_refusal(self._agent, model, error)):
                    raise
                why = f"Going on without the pictures. {error.message}"
                self._session.emit(WarningEvent(why))
            else:
                self.window.note_success()
                return replace(end, usage=self._checked(end.usage or Usage(), size, pictures))

    async def _fit(self, build: Build, model: ModelInfo, reply: Reply) -> tuple[Prompt, Size]:
        window = self.window
        prompt, size = await window.measured(build, model)
        if not (tokens := model.context_size) or window.leaves_room(size, tokens):
            return prompt, size
        await window.require_room_for_the_last(prompt, model, tokens)
        for _ in range(_MOST_CUTS):
            if not (marker := await window.next_cut(model, tokens, size)):
                break
            reply.follow(marker)
            before = self._history.messages + prompt.context
            await self._history.refresh(reply.depth)
            self._on_cut()
            self._record_deliveries(await self._history.normalised(model))
            await self.fit_attachments(build)
            prompt, size = await window.measured(build, model)
            await _let_go(before)
            if window.leaves_room(size, tokens):
                break
        window.require_fit(size, tokens)
        return prompt, size

    def _record_deliveries(self, normalised: NormalisedHistory) -> None:
        """Make the unanswered messages say what this request really holds of their files."""
        for message in [each for each in self.window.unanswered() if each.files]:
            text, sees = normalised.text_of(message), normalised.model.vision is not False
            actual = message.model_copy(deep=True)
            for file in (each for each in actual.files if each.is_uncut):
                file.delivery = file.uncut_delivery(sees=sees) if file.text in text else "beginning"
            if self._history.replace(actual):
                self._session.update(actual)
                self._on_cut()

    def _checked(self, usage: Usage, size: Size, pictures: int) -> Usage:
        usage = usage.model_copy(update={"estimated_tokens": size.estimated})
        if was_truncated(usage, pictures) and not self._limits.warned_of_truncation:
            self._limits.warned_of_truncation = True
            why = _TRUNCATED.format(read=usage.input_tokens, sent=size.estimated)
            self._session.emit(WarningEvent(why))
        return usage


async def _let_go(messages: list[SessionMessage]) -> None:
    """Freeing a long session's messages all at once would hold up the event loop."""
    while messages:
        del messages[-_FREED_AT_ONCE:]
        await asyncio.sleep(0)
