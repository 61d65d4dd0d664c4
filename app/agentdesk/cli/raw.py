"""`run --raw`: each turn under a banner, as it went over the wire."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agentdesk.cli.printer import Printer
from agentdesk.domain.events import ReasoningDelta, RewriteEvent, RunEvent, TextDelta
from agentdesk.domain.messages import SessionMessage
from agentdesk.domain.wire import SETTINGS, WireTurn, banner
from agentdesk.engine.session.session import Session


class RawPrinter(Printer):
    """The turns go to stdout, and the rest of a request to stderr."""

    @contextmanager
    def following(self, session: Session, on_failure: Callable[[], object]) -> Iterator[None]:
        with super().following(session, on_failure):
            session.wire.listener = self._show_turn
            try:
                yield
            finally:
                session.wire.listener = None
                self._end_reply()

    def _show(self, event: RunEvent) -> None:
        if not isinstance(event, TextDelta | ReasoningDelta | RewriteEvent):
            super()._show(event)

    def _generated(self, message: SessionMessage) -> None:
        self._end_reply()
        self._remark("That was a generated user turn.", dim=True)

    def _show_turn(self, turn: WireTurn, begins: bool) -> None:
        if begins:
            self._end_reply()
        if turn.role == SETTINGS:
            self._remark(f"{banner(turn.role)}\n{turn.text}", dim=True)
        else:
            self._write(f"{banner(turn.role)}\n{turn.text}" if begins else turn.text)
