"""Autonomous mode: a model writes the user's turns too, and the one run loop answers them."""

import asyncio
from collections.abc import Iterable
from contextlib import aclosing

from agentdesk.domain.errors import ContextOverflowError, DefinitionError, ProviderError
from agentdesk.domain.events import (
    ReplyEvent,
    RewriteEvent,
    StatusEvent,
    TextDelta,
    WarningEvent,
)
from agentdesk.domain.limits import MOST_TURNS
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.domain.prompt import Prompt
from agentdesk.domain.providers import ModelInfo
from agentdesk.domain.results import RunResult, RunResultType
from agentdesk.domain.text import well_formed
from agentdesk.engine.agent import Agent
from agentdesk.engine.assignment import Assignment
from agentdesk.engine.loop.options import TurnOptions
from agentdesk.engine.loop.prompt import PromptBuilder
from agentdesk.engine.session.session import Session
from agentdesk.engine.tools.toolset import gather_tools


class AutonomousRun:
    """A run in which a model writes so many of the user's turns: `user_agent`, or the session's."""

    def __init__(self, turns: int, user_agent: Agent | None = None) -> None:
        if not 1 <= turns <= MOST_TURNS:
            raise DefinitionError(f"The number of turns must be from 1 to {MOST_TURNS:,}.")
        self.turns = turns
        self.user_agent = user_agent
        self.written = 0
        self.paused = False
        self._writing: asyncio.Task[None] | None = None

    @property
    def is_active(self) -> bool:
        return not self.paused and self.written < self.turns

    def pause(self) -> None:
        """Write no more, and give up a turn that is being written."""
        self.paused = True
        if self._writing:
            self._writing.cancel()

    async def opening(self, session: Session) -> RunResult | None:
        """What stands for a run in a session with nothing to answer yet. Otherwise None."""
        await session.history.refresh()
        blank = session.history.last_spoken is None
        return RunResult(result_type=RunResultType.MESSAGE_RESPONSE) if blank else None

    async def follow(self, assignment: Assignment, result: RunResult) -> SessionMessage | None:
        """Write and store the next turn, if one is due after this result. The caller has the claim.

        None is due while a call waits, since a new message would cancel it or talk past it.
        """
        session = assignment.session
        answered = result.result_type is RunResultType.MESSAGE_RESPONSE
        if not (self.is_active and answered) or session.waiting_calls():
            return None
        turn = UserTurn(assignment, self.user_agent)
        async with session.wire.recording(lambda: turn.stored):
            writing = self._writing = asyncio.create_task(turn.write())
            try:
                await asyncio.wait([writing])
                if self.paused or writing.cancelled():
                    return None
                writing.result()
                turn.send()
            finally:
                writing.cancel()
                await asyncio.gather(writing, return_exceptions=True)
                turn.set_aside()
        self.written += 1
        return turn.stored


_PART = (
    "You are playing a person who is chatting with an AI assistant. The messages that you receive "
    "are the assistant's. Write only that person's next message: a short question, request or "
    "remark that moves the conversation on. Never answer as the assistant."
)
_GREETING = "Hello. How can I help you?"
_SILENCE = "(No answer.)"
_WRITING = "Writing the user's turn"
_GLIMPSE = 24
_STEP = 40
"""A second agent is sent the last one to two steps of messages, so that its prompt seldom moves."""


class UserTurn:
    """One turn of the user's, written by a model. It is only ever text."""

    def __init__(self, assignment: Assignment, user_agent: Agent | None) -> None:
        self._session = assignment.session
        self._agent = user_agent or assignment.agent
        self._has_user_agent = user_agent is not None
        self._model: ModelInfo | None = None
        self._text: list[str] = []
        self.stored: SessionMessage | None = None

    @property
    def begun(self) -> bool:
        return bool(self._text)

    def take(self, event: ReplyEvent) -> None:
        match event:
            case TextDelta(text):
                self._text.append(text)
                latest = "".join(self._text[-_GLIMPSE:])[-_GLIMPSE:]
                self._session.emit(StatusEvent(f"{_WRITING}: {latest}"))
            case RewriteEvent(text):
                self._text = [text]
            case StatusEvent() | WarningEvent():
                self._session.emit(event)

    async def write(self) -> None:
        """Any calls that the model makes are dropped."""
        session, history = self._session, self._session.history
        session.emit(StatusEvent(_WRITING))
        await history.refresh()
        start = max(history.length // _STEP - 1, 0) * _STEP
        recent = [each for each in history.messages[-2 * _STEP :] if each.depth >= start]
        async with aclosing(
            session.desk.providers.connection(self._agent.spec, session.emit)
        ) as connection:
            model = self._model = history.limits.applied(self._agent.spec, await connection.open())
            is_native = model.writes_user_turns and not self._has_user_agent
            prompt = await self._as_user(model) if is_native else self._swapped(recent)
            while True:
                try:
                    await connection.stream(prompt, self)
                    break
                except ContextOverflowError:
                    if self.begun or len(recent) < 2:
                        raise
                    recent = recent[len(recent) // 2 :]
                    prompt = self._swapped(recent)
        if not self._message().text:
            raise ProviderError(
                f"{self._agent.spec.id} wrote nothing for the user's turn.",
                "Try again, or write the next message yourself.",
            )

    def send(self) -> None:
        with self._session.store.database.write(durable=True):
            self.stored = self._session.append(self._message())

    def set_aside(self) -> None:
        """Keep what was written and not sent, on a side branch where no model sees it."""
        message, session = self._message(), self._session
        if message.text and not self.stored:
            tree, depth = session.store.messages, session.length()
            message.incomplete = True
            self.stored = tree.insert(session.id, message, tree.id_at(session.id, depth - 1), depth)

    def _message(self) -> SessionMessage:
        return SessionMessage(
            kind="generated",
            text=well_formed("".join(self._text)).strip(),
            agent_id=self._agent.spec.id,
            model=self._model.name if self._model else None,
        )

    async def _as_user(self, model: ModelInfo) -> Prompt:
        """The same prompt as a reply has, so that the server's cache serves both."""
        agent, session = self._agent, self._session
        turn_options = TurnOptions(action_choice="none", instructions=agent.instructions())
        request = PromptBuilder(
            agent, session, await gather_tools(agent, session), turn_options, session.history
        )
        return await request.prompt(model, as_user=True)

    def _swapped(self, messages: Iterable[SessionMessage]) -> Prompt:
        """The model is still the assistant, so the two sides change places. Tools are left out."""
        turns: list[SessionMessage] = []
        for each in messages:
            is_users = each.role == MessageRole.USER and each.kind in ("message", "generated")
            if not (each.text.strip() and (is_users or each.role == MessageRole.ASSISTANT)):
                continue
            role = MessageRole.ASSISTANT if is_users else MessageRole.USER
            if turns and turns[-1].role == role:
                turns[-1].text += f"\n\n{each.text}"
            else:
                turns.append(SessionMessage(role=role, text=each.text))
        if not turns or turns[0].role != MessageRole.USER:
            turns.insert(0, SessionMessage(text=_GREETING))
        if turns[-1].role != MessageRole.USER:
            turns.append(SessionMessage(text=_SILENCE))
        persona = self._agent.spec.prompt if self._has_user_agent else ""
        instructions = "\n\n".join(filter(None, [_PART, persona.strip()]))
        return Prompt(instructions=instructions, context=turns[:-1], message=turns[-1])
