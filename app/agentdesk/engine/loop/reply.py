"""One reply as it streams in: stored first, then shown."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import LockedStoreError, StoreError
from agentdesk.domain.events import (
    EndEvent,
    MessageEvent,
    ReasoningDelta,
    ReplyEvent,
    RewriteEvent,
    TextDelta,
)
from agentdesk.domain.messages import MessageRole, SessionMessage, Usage
from agentdesk.domain.providers import ModelInfo
from agentdesk.domain.specs import AgentSpec
from agentdesk.domain.text import well_formed
from agentdesk.engine.session.session import Session

SAVE_SECONDS = 0.2
UNSAVED = "This reply is not saved in full yet. It will be as soon as that is possible."
_CALLS_LOST = "The calls in this reply could not be saved, so they did not run."


class Reply:
    """A reply as it streams in, saved as it grows.

    Its row exists, marked incomplete, from before the request until the server says it ended.
    """

    def __init__(
        self,
        session: Session,
        agent: AgentSpec,
        model: ModelInfo | None,
        unfinished: SessionMessage | None = None,
    ) -> None:
        """It starts with the words of `unfinished`, if it continues one."""
        self._session = session
        self._model = model
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._thinking_since: float | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._failure: StoreError | None = None
        self._old = unfinished or SessionMessage()
        self._echo = "" if self._old.text.strip() else None
        """What has come so far, while it may yet turn out to repeat the old text."""
        empty = SessionMessage(
            role=MessageRole.ASSISTANT,
            text=self._old.text,
            reasoning=self._old.reasoning,
            reasoning_seconds=self._old.reasoning_seconds,
            incomplete=True,
            agent_id=agent.id,
            model=model.name if model else agent.model,
        )
        self._message = session.store.messages.append(session.id, empty, streaming=True)
        session.emit(MessageEvent(self.so_far(), streaming=True))

    @property
    def depth(self) -> int:
        return self._message.depth

    @property
    def begun(self) -> bool:
        return bool(self._text or self._reasoning)

    def so_far(self) -> SessionMessage:
        text = "".join([self._old.text, *self._text])
        reasoning = "".join([self._old.reasoning, *self._reasoning])
        return self._message.model_copy(update={"text": text, "reasoning": reasoning})

    def comes_from(self, model: ModelInfo) -> None:
        self._model = model
        if self._message.model != model.name:
            self._message.model = model.name
            self._session.emit(MessageEvent(self.so_far(), streaming=True))

    def follow(self, message: SessionMessage) -> None:
        """Store a message in this reply's place, before it has begun, and move behind it."""
        session, tree = self._session, self._session.store.messages
        with session.store.database.write():
            tree.withdraw(session.id, self._message)
            stored = tree.append(session.id, message)
            moved = tree.append(session.id, self._message, streaming=True)
        self._message = moved
        session.emit(MessageEvent(stored))
        session.emit(MessageEvent(self.so_far(), streaming=True))

    def take(self, event: ReplyEvent) -> None:
        if self._failure:
            raise self._failure
        match event:
            case TextDelta(text):
                event = TextDelta(self._past_echo(well_formed(text)))
                if not event.text:
                    return
                self._text.append(event.text)
                self._stop_thinking()
            case ReasoningDelta(text):
                event = ReasoningDelta(well_formed(text))
                self._reasoning.append(event.text)
                self._thinking_since = self._thinking_since or time.monotonic()
            case RewriteEvent(text, reasoning):
                self._text = [well_formed(text).removeprefix(self._old.text)]
                self._reasoning, self._echo = [well_formed(reasoning)], None
                whole = self.so_far()
                event = RewriteEvent(whole.text, whole.reasoning)
        if not self._timer and self.begun:
            self._timer = asyncio.get_running_loop().call_later(SAVE_SECONDS, self._save)
        self._session.emit(event)

    def finish(self, end: EndEvent, calls: Sequence[ToolCall]) -> SessionMessage:
        if self._echo and end.reason == "stop":  # It only began like the old text.
            heard, self._echo = self._echo, None
            self.take(TextDelta(heard))
        message = self._message
        message.requested_actions = list(calls)
        # A provider would replay only the new part of a continued reply from its state.
        message.provider_state = {} if self._old.text else end.provider_state
        window = self._model.context_size if self._model else None
        message.usage = (end.usage or Usage()).model_copy(update={"context_size": window})
        message.incomplete = end.reason != "stop"
        return self.close(None if calls else _shortfall(end, self.so_far()))

    def close(self, error: str | None) -> SessionMessage:
        """Store the final form. Unless `finish` was called, it stays incomplete."""
        if self._timer:
            self._timer.cancel()
        self._stop_thinking()
        message = self.so_far()
        if error:
            message.error, message.incomplete = well_formed(error), True
        store, session_id = self._session.store, self._session.id
        try:
            store.messages.save(session_id, message, final=True)
        except StoreError:
            late = _failed(message, _CALLS_LOST) if message.requested_actions else message
            store.deferred.defer(message.id, partial(store.messages.save_late, session_id, late))
            self._session.emit(MessageEvent(_failed(message, UNSAVED), saved=False))
            raise
        self._session.emit(MessageEvent(message))
        return message

    def _past_echo(self, piece: str) -> str:
        """Some servers, and some models, say a continued reply's old text again first."""
        if self._echo is None:
            return piece
        heard, old = self._echo + piece, self._old.text.strip()
        start = heard.lstrip()
        if len(start) < len(old) and old.startswith(start):
            self._echo = heard
            return ""
        self._echo = None
        if not start.startswith(old):
            # A server drops the spaces that end a prefill, so the model writes them again.
            return heard.removeprefix(" ") if self._old.text.endswith(" ") else heard
        return start.removeprefix(old).removeprefix(self._old.text.lstrip()[len(old) :])

    def _stop_thinking(self) -> None:
        if self._thinking_since and self._message.reasoning_seconds is None:
            self._message.reasoning_seconds = time.monotonic() - self._thinking_since

    def _save(self) -> None:
        """The reply goes on arriving while the database is locked, and a later save catches up."""
        self._timer, store = None, self._session.store
        try:
            with suppress(LockedStoreError), store.database.without_waiting():
                store.messages.save(self._session.id, self.so_far(), final=False)
        except StoreError as error:
            self._failure = error


def _failed(message: SessionMessage, error: str) -> SessionMessage:
    return message.model_copy(update={"incomplete": True, "error": error, "requested_actions": []})


def _shortfall(end: EndEvent, message: SessionMessage) -> str | None:
    """What is wrong with a reply that the server ended without any call."""
    if end.reason == "filtered":
        return "The server's content filter stopped the reply."
    if message.text.strip():
        cut = "The reply was cut off at the token limit or the end of the context window."
        return cut if end.reason == "length" else None
    if message.reasoning:
        return (
            "The model thought, but produced no answer. "
            "Have it continue, raise max_tokens, or switch reasoning off."
        )
    return "The model produced no answer. Try again."
