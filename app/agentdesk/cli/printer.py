"""A turn's events as text: the replies on stdout, and what happens around them on stderr."""

import asyncio
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agentdesk.cli.calls import outcome_line, progress, title
from agentdesk.cli.output import Results, say
from agentdesk.domain.calls import CallState, ToolCall, ToolType
from agentdesk.domain.events import (
    CallEvent,
    MessageEvent,
    ReasoningDelta,
    RewriteEvent,
    RunEvent,
    StatusEvent,
    TextDelta,
    WarningEvent,
)
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.domain.text import one_line
from agentdesk.engine.session.session import Session

HOLD_SECONDS = 0.3
"""How long a pipe waits for the start of a reply, which may yet turn out to be reasoning."""


class Printer:
    """Prints a turn's events as they come."""

    def __init__(self, results: Results | None) -> None:
        """Without `results`, the replies are not printed."""
        self._results = results
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._on_failure: Callable[[], object] = lambda: None
        self._failure: OSError | None = None
        self._status_shown = False
        self._thinking = False
        self._asking = False
        self._told: set[tuple[str, CallState | int | None]] = set()
        self._replied = False
        self._written: list[str] = []
        self._held: list[str] | None = None
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def following(self, session: Session, on_failure: Callable[[], object]) -> Iterator[None]:
        """If stdout fails, `on_failure` is called at once, and the error is raised at the end."""
        self._on_failure = on_failure
        unsubscribe = session.subscribe(self._show)
        try:
            yield
        finally:
            unsubscribe()
            self._make_room()
            if self._failure:
                raise self._failure

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Keeps the status line off a question that is being asked."""
        self._make_room()
        self._asking = True
        try:
            yield
        finally:
            self._asking = False

    def answer(self, message: SessionMessage) -> None:
        """Print an answer that an earlier turn gave."""
        if not self._replied:
            self._write(message.text)
            self._end_reply()

    def _show(self, event: RunEvent) -> None:
        match event:
            case TextDelta(text):
                self._take(text)
            case ReasoningDelta(text):
                self._release()
                self._think(text)
            case RewriteEvent(text, reasoning):
                self._rewrite(text, reasoning)
            case StatusEvent(text, fraction):
                self._status(text if fraction is None else f"{text} {fraction:.0%}")
            case WarningEvent(text):
                self._remark(f"Warning: {text}", fg="yellow")
            case MessageEvent(streaming=True):
                self._replied = True
                self._held = [] if self._results and not self._results.is_terminal else None
            case MessageEvent(message) if message.role == MessageRole.ASSISTANT:
                self._end_reply()
            case MessageEvent(message) if message.kind == "generated":
                self._generated(message)
            case MessageEvent(message):
                self._files(message)
            case CallEvent(call):
                self._call(call)

    def _files(self, message: SessionMessage) -> None:
        """A message is announced again whenever more goes with it, so each line is told once."""
        lines = [f"{note.topic}: instructions loaded" for note in message.notes if note.is_file]
        for file in message.files if message.role == MessageRole.USER else ():
            if file.outcome:
                size = f"{file.tokens:,} tokens, " if file.tokens else ""
                lines.append(f"{file.file_name}: {size}{file.outcome}")
        for line in lines:
            if (line, message.id) not in self._told:
                self._remark(line)
        self._told |= {(line, message.id) for line in lines}

    def _generated(self, message: SessionMessage) -> None:
        self._write(("\n" if self._replied else "") + f"[generated user] {message.text}\n\n")
        self._end_reply()

    def _take(self, text: str) -> None:
        if self._held is None:
            return self._write(text)
        self._held.append(text)
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(HOLD_SECONDS, self._release)

    def _release(self) -> None:
        if self._timer:
            self._timer.cancel()
        held, self._held, self._timer = self._held, None, None
        self._write("".join(held or ()))

    def _rewrite(self, text: str, reasoning: str) -> None:
        self._held = None
        written = "".join(self._written)
        if self._results and self._results.take_back(written):
            self._written, written = [], ""
        if text.startswith(written):
            return self._write(text[len(written) :])
        if text.rstrip() != written.rstrip():
            self._end_reply()
            what = "the model's reasoning" if reasoning else "a draft"
            self._remark(f"Warning: The text so far was {what}, not the answer.", fg="yellow")
            self._write(text)

    def _write(self, text: str) -> None:
        if not (text and self._results) or self._failure:
            return
        self._make_room()
        self._written.append(text)
        try:
            self._results.write(text)
        except OSError as error:
            self._failure = error
            self._on_failure()

    def _end_reply(self) -> None:
        self._release()
        if self._mid_line:
            self._write("\n")
        self._written = []
        self._make_room()

    @property
    def _mid_line(self) -> bool:
        return bool(self._written) and not self._written[-1].endswith("\n")

    def _think(self, text: str) -> None:
        if self._live:
            if not self._thinking:
                self._make_room()
            self._thinking = True
            say(text, nl=False, dim=True)

    def _call(self, call: ToolCall) -> None:
        if call.state is CallState.RUNNING:
            self._status(f"{title(call)}  {progress(call)}")
        is_job = call.state is CallState.RUNNING and call.tool_type is ToolType.ASYNC
        if (call.state.ended or is_job) and (call.id, call.state) not in self._told:
            self._told.add((call.id, call.state))
            self._remark(outcome_line(call), dim=call.state in ("done", "running"))

    def _status(self, text: str) -> None:
        if self._live and not (self._asking or self._mid_line):
            self._make_room()
            # With wrapping off, a line of any width can be erased again.
            self._control("\x1b[?7l")
            say(one_line(text, 200), nl=False, dim=True)
            self._control("\x1b[?7h")
            self._status_shown = True

    def _remark(self, text: str, **style: object) -> None:
        self._make_room()
        shares_line = self._live and self._mid_line
        say(("\n" if shares_line else "") + text, nl=True, **style)

    def _make_room(self) -> None:
        """Erase the status line, and end the reasoning's."""
        if self._status_shown:
            self._control("\r\x1b[K")
        if self._thinking:
            say()
        self._status_shown = self._thinking = False

    def _control(self, codes: str) -> None:
        sys.stderr.write(codes)
        sys.stderr.flush()
