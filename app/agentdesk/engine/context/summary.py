"""Has the model summarise old turns, a piece at a time, and makes do with excerpts if it cannot."""

from collections.abc import Callable, Sequence
from contextlib import aclosing

from agentdesk.domain.errors import ProviderError
from agentdesk.domain.events import (
    ReplyEvent,
    RewriteEvent,
    StatusEvent,
    TextDelta,
    WarningEvent,
)
from agentdesk.domain.messages import MessageRole, SessionMessage, is_result
from agentdesk.domain.prompt import Prompt
from agentdesk.domain.specs import AgentSpec
from agentdesk.domain.text import abridged, one_line, well_formed
from agentdesk.engine.context.estimate import BYTES_PER_TOKEN, calls_of, estimate
from agentdesk.engine.providers.connection import ProviderConnection, Providers
from agentdesk.system.threads import in_thread

MOST_PIECES = 12
"""Of a longer conversation, such as an imported one, the first piece and the last are read."""
_LARGEST_PIECE = 24_000
_LONGEST_SUMMARY = 1_500
_SHORTEST_SUMMARY = 20
_RESULT_CHARS = 1_000
_LEFT_OUT = "[Part of the conversation is left out here.]"
_INSTRUCTIONS = "You write short, factual summaries of conversations."
_TASK = (
    "Summarise the conversation above in at most {words} words. Keep the user's goals and wishes, "
    "names, numbers, decisions, and what is still to do. Write only the summary."
)
_CONSTRAINTS = ("grammar", "json_schema", "response_format", "stop")
Emit = Callable[[StatusEvent | WarningEvent], None]


class Summariser:
    """Has the model summarise old messages.

    `room` and `window` are in estimated tokens; `density` makes real ones of them.
    """

    def __init__(
        self,
        providers: Providers,
        emit: Emit,
        agent: AgentSpec,
        window: float,
        room: float,
        density: float,
    ) -> None:
        self._providers = providers
        self._emit = emit
        sampling = {key: each for key, each in agent.sampling.items() if key not in _CONSTRAINTS}
        self._agent = agent.model_copy(update={"reasoning": False, "sampling": sampling})
        self._length = int(min(max(room / 4, 40), _LONGEST_SUMMARY))
        self._max_tokens = round(self._length * density)
        self._piece = int(min(max((window - 2 * self._length) * 0.7, 100), _LARGEST_PIECE))

    async def summarise(
        self,
        earlier: str,
        messages: Sequence[SessionMessage],
        text_of: Callable[[SessionMessage], str],
    ) -> str:
        """One summary of the `earlier` one and the messages that followed it."""
        summary = abridged(earlier, self._length * BYTES_PER_TOKEN * 2)
        pieces = await in_thread(self._pieces, messages, text_of)
        async with aclosing(self._providers.connection(self._agent, self._emit)) as connection:
            for done, piece in enumerate(pieces):
                self._emit(StatusEvent("Summarising earlier turns", done / len(pieces)))
                try:
                    summary = await self._ask(connection, [summary, *piece])
                except ProviderError as error:
                    if error.retryable:
                        raise  # A busy server is no reason to make do with less.
                    why = f"Excerpts stand in for a summary of the earlier turns. {error.message}"
                    self._emit(WarningEvent(why))
                    return self._excerpts(summary, [turn for p in pieces[done:] for turn in p])
        return summary

    def quote(self, request: SessionMessage) -> str:
        """For a request that is still being worked on, which a summary may not do justice to."""
        return f"The user's latest request:\n{abridged(request.text, self._length * 2)}"

    def _pieces(
        self, messages: Sequence[SessionMessage], text_of: Callable[[SessionMessage], str]
    ) -> list[list[str]]:
        pieces: list[list[str]] = [[]]
        size = 0
        for message in messages:
            if not (text := "\n".join([text_of(message), *calls_of(message)]).strip()):
                continue
            longest = self._piece * BYTES_PER_TOKEN // 2
            text = abridged(text, min(_RESULT_CHARS, longest) if is_result(message) else longest)
            turn = f"{_speaker(message)}: {text}"
            if pieces[-1] and size + estimate(turn) > self._piece:
                pieces.append([])
                size = 0
            pieces[-1].append(turn)
            size += estimate(turn) + 1
        if len(pieces) > MOST_PIECES:
            return [[*pieces[0], _LEFT_OUT], *pieces[1 - MOST_PIECES :]]
        return pieces

    async def _ask(self, connection: ProviderConnection, turns: list[str]) -> str:
        conversation = "\n\n".join(filter(None, turns))
        task = _TASK.format(words=self._length // 3)
        message = SessionMessage(text=f"<conversation>\n{conversation}\n</conversation>\n\n{task}")
        prompt = Prompt(instructions=_INSTRUCTIONS, message=message, max_tokens=self._max_tokens)
        draft = _Draft(self._length * BYTES_PER_TOKEN * 2)
        await connection.open()
        if (await connection.stream(prompt, draft)).reason != "stop":
            raise ProviderError("The model did not finish its summary.")
        if len(draft.text.strip()) < _SHORTEST_SUMMARY:
            raise ProviderError("The model wrote no summary.")
        return well_formed(draft.text.strip())

    def _excerpts(self, summary: str, turns: list[str]) -> str:
        """How it began, and the start of as many of the newest turns as fit."""
        chars = self._length * BYTES_PER_TOKEN
        opening = one_line(summary or "".join(turns[:1]), chars // 3)
        left, lines = self._length - estimate(opening), []
        for turn in reversed(turns if summary else turns[1:]):
            line = one_line(turn, max(chars // 12, 80))
            left -= estimate(line) + 1
            if left < 0:
                lines.append(_LEFT_OUT)
                break
            lines.append(line)
        return "\n".join([opening, *reversed(lines)])


class _Draft:
    """Takes a summary as it streams, and stops a server that ignores the cap on its length."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.text = ""

    @property
    def begun(self) -> bool:
        return bool(self.text)

    def take(self, event: ReplyEvent) -> None:
        match event:
            case TextDelta(text):
                self.text += text
            case RewriteEvent(text):
                self.text = text
        if len(self.text) > self._limit:
            raise ProviderError("The model did not finish its summary.")


def _speaker(message: SessionMessage) -> str:
    if is_result(message) or message.role == MessageRole.FUNCTION:
        return f"Result of {message.tool_name or 'a tool'}"
    return message.role.capitalize()
