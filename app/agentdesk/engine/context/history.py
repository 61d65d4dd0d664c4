"""The current branch since its last cut, kept up to date a message at a time."""

from collections.abc import Iterator

from agentdesk.domain.messages import Cut, MessageRole, Note, SessionMessage, is_prompt
from agentdesk.domain.providers import ModelInfo
from agentdesk.engine.context.learned_limits import LearnedLimits
from agentdesk.engine.context.normalise import NormalisedHistory
from agentdesk.store.store import Store
from agentdesk.system.threads import in_thread

_MANY = 200
"""More messages than this are read and fitted off the event loop."""
_PAGE = 16


class History:
    """The messages of the current branch since its last cut.

    A turn costs the same in a long session as in a short one, since only the new end is read.

    Use it only under the session's claim, between rounds.
    """

    def __init__(self, store: Store, session_id: str) -> None:
        self._store = store
        self._session_id = session_id
        self.limits = LearnedLimits(store)
        self._reset(None)

    def _reset(self, marker: SessionMessage | None) -> None:
        self._cut_at = marker.depth if marker else 0
        self.cut = _cut_of(marker) if marker else Cut(summarised=False)
        self.messages: list[SessionMessage] = []
        """From `cut.start` on."""
        self.summary = ""
        """What stands for the messages before those."""
        self._summary_notes: list[Note] = []
        self.notes: dict[str, Note] = {}
        """The latest on each topic."""
        self.pending: dict[str, None] = {}
        """The calls that this branch has reported as pending and not as ended."""
        self._normalised: NormalisedHistory | None = None
        self._normalised_count = 0

    @property
    def length(self) -> int:
        return self.cut.start + len(self.messages)

    @property
    def last_spoken(self) -> SessionMessage | None:
        return next((each for each in self.newest_first() if each.role != MessageRole.SYSTEM), None)

    @property
    def wants_reply(self) -> bool:
        last = self.last_spoken
        return last is not None and last.role != MessageRole.ASSISTANT

    def open_request(self) -> SessionMessage | None:
        """The user's last message, if the model is still working on it."""
        asked = (
            each for each in self.newest_first() if is_prompt(each) or each.kind == "generated"
        )
        return next(asked, None) if self.wants_reply else None

    def notes_before(self, depth: int) -> list[Note]:
        """The latest note on each topic, of those that a cut at `depth` would take away."""
        cut = [m for m in self.messages[: depth - self.cut.start] if m.kind != "summary"]
        notes = [*self._summary_notes, *(note for message in cut for note in message.notes)]
        return list(_by_topic(notes).values())

    def newest_first(self) -> Iterator[SessionMessage]:
        """The whole branch. What lies before the cut is read only as far as it is wanted."""
        yield from reversed(self.messages)
        for stop in range(self.cut.start, 0, -_PAGE):
            yield from reversed(self._store.messages.page(self._session_id, stop - _PAGE, stop))

    async def refresh(self, stop: int = 2**62) -> None:
        """Catch up with the branch, as far as depth `stop`."""
        tree, session_id = self._store.messages, self._session_id
        last = self.messages[-1] if self.messages else None
        stop = min(stop, tree.length(session_id))
        if last and tree.id_at(session_id, last.depth) == last.id and stop - last.depth <= _MANY:
            if is_prompt(last):  # Another process may have delivered its files.
                self.replace(tree.get(last.id))
            fresh = tree.page(session_id, self.length, stop) if stop > self.length else []
            if all(each.kind != "summary" for each in fresh):
                self._take(fresh)
                return
        self._reset(tree.last_summary(session_id, stop))
        start = self.cut.start
        if stop - start > _MANY:
            fresh = await in_thread(tree.page, session_id, start, stop)
        else:
            fresh = tree.page(session_id, start, stop)
        self._note(tree.late_marks(session_id, start))
        self._take(fresh)

    def replace(self, message: SessionMessage) -> bool:
        """Take the form of a message that is held. True: it is a new one."""
        place = message.depth - self.cut.start
        if self.messages[place] == message:
            return False
        self.messages[place] = message
        self.notes |= _by_topic(message.notes)
        if place < self._normalised_count:
            self._normalised = None
        return True

    async def normalised(self, model: ModelInfo) -> NormalisedHistory:
        """The branch in a form that this model can be sent."""
        normalised, done = self._normalised, self._normalised_count
        if normalised is None or normalised.model != model:
            normalised, done = (
                NormalisedHistory(model, self._store.blobs, self.cut, self._cut_at),
                0,
            )
            normalised.begin(self._opening(), self.summary, self._summary_notes)
        self._normalised = None  # A cancelled thread may leave it half done.
        fresh = self.messages[done:]
        if len(fresh) > _MANY:
            await in_thread(normalised.extend, fresh)
        else:
            normalised.extend(fresh)
        self._normalised, self._normalised_count = normalised, len(self.messages)
        return normalised

    def _opening(self) -> Iterator[SessionMessage]:
        """The system messages with which the session begins, which no cut takes away."""
        for depth in range(self.cut.start):
            (message,) = self._store.messages.page(self._session_id, depth, depth + 1)
            if message.role != MessageRole.SYSTEM or message.kind == "summary":
                return
            yield message

    def _take(self, fresh: list[SessionMessage]) -> None:
        self.messages += fresh
        self._note(fresh)

    def _note(self, messages: list[SessionMessage]) -> None:
        for message in messages:
            if message.notes:
                # A summary's notes are older than those of the messages that it leaves.
                new = _by_topic(message.notes)
                self.notes = new | self.notes if message.kind == "summary" else self.notes | new
            if message.kind == "pending":
                self.pending[str(message.tool_call_id)] = None
            elif message.kind == "late_result":
                self.pending.pop(str(message.tool_call_id), None)
            elif message.kind == "summary" and _cut_of(message).summarised:
                self.summary, self._summary_notes = message.text, message.notes


def latest_cut(store: Store, session_id: str) -> Cut:
    """What the current branch's requests leave out. It needs no claim on the session."""
    marker = store.messages.last_summary(session_id, 2**62)
    return _cut_of(marker) if marker else Cut(summarised=False)


def _by_topic(notes: list[Note]) -> dict[str, Note]:
    return {note.topic: note for note in notes if note.topic}


def _cut_of(marker: SessionMessage) -> Cut:
    """An imported summary may lack its cut, or have one that makes no sense here."""
    cut = marker.cut
    return cut if cut and 0 <= cut.start <= marker.depth else Cut(start=marker.depth)
