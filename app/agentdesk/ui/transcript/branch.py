"""The messages of the branch on show: paged in from a source, and kept current by events."""

import time
from collections import OrderedDict
from typing import TYPE_CHECKING, Protocol

from agentdesk.ui.pager.sheet import Sheet, Stack
from agentdesk.ui.transcript.entry import Entry, Setting

if TYPE_CHECKING:
    from agentdesk.domain.calls import ToolCall
    from agentdesk.domain.messages import SessionMessage

_PAGE = 16
_KEPT = 512
_LOOK_BACK = 128
"""How many messages before a tool's result its call is looked for."""


class Source(Protocol):
    """The current branch of a session. Every read is quick."""

    def length(self) -> int: ...

    def messages(self, start: int, stop: int) -> "list[SessionMessage]":
        """Those with a depth from `start` up to `stop`."""

    def siblings(self, message: "SessionMessage") -> tuple[int, int]:
        """The message's place among its alternatives, from 1, and how many they are."""


class Branch:
    """The messages that the transcript shows, read a page at a time."""

    def __init__(self, source: Source | None = None, retry_hint: str = "") -> None:
        self._source = source
        self._length = source.length() if source else 0
        self._entries: OrderedDict[int, Entry] = OrderedDict()
        self._sheets: dict[int, Sheet] = {}
        self._folds: dict[int, dict[str, bool]] = {}
        self._live: Entry | None = None
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._thinking_since: float | None = None
        self.retry_hint = retry_hint
        self.written_elsewhere = False
        self.behind: set[int] = set()

    def __len__(self) -> int:
        return self._length

    def entry(self, depth: int) -> Entry | None:
        """None if the source has lost the message since it was counted."""
        if self._live and self._live.message.depth == depth:
            return self._live
        if depth not in self._entries and self._source and 0 <= depth < self._length:
            start = depth - depth % _PAGE
            for message in self._source.messages(start, min(start + _PAGE, self._length)):
                if message.depth not in self._entries:
                    self._keep(message)
        if entry := self._entries.get(depth):
            self._entries.move_to_end(depth)
        return entry

    def sheet(self, item: int) -> Sheet:
        if (entry := self.entry(item)) is None:
            return Stack()
        if item not in self._sheets:
            self._sheets[item] = entry.sheet(self._setting(entry))
            if entry.behind:
                self.behind.add(item)
        return self._sheets[item]

    def catch_up(self) -> None:
        """Have the messages that are only partly parsed go on."""
        while self.behind:
            self.changed(self.behind.pop())

    def weight(self, item: int) -> int:
        return entry.weight() if (entry := self.entry(item)) else 0

    def changed(self, depth: int) -> None:
        """Have the message drawn anew."""
        self._sheets.pop(depth, None)

    def caller(self, message: "SessionMessage") -> Entry | None:
        """The earlier message with the call whose result `message` is."""
        if message.tool_call_id is not None and message.kind != "late_result":
            for depth in range(message.depth - 1, max(-1, message.depth - _LOOK_BACK), -1):
                entry = self.entry(depth)
                calls = entry.message.requested_actions if entry else []
                if any(call.id == message.tool_call_id for call in calls):
                    return entry
        return None

    def reload(self) -> None:
        self.flush()
        self._sheets.clear()
        if self._source is None:
            return
        old, self._entries = self._entries, OrderedDict()
        live, self._live = self._live, None
        self._length = self._source.length()
        # The end is read at once so that a long reply there keeps its parsed text.
        for depth in {self._length - 1, live.message.depth if live else -1}:
            new, kept = self.entry(depth), old.get(depth)
            if new and live and new.message.id == live.message.id and new.message.incomplete:
                self._live = self._entries[depth] = live
            elif new and kept and new.message.id == kept.message.id:
                kept.message, self._entries[depth] = new.message, kept

    def put(self, message: "SessionMessage", streaming: bool) -> None:
        self.flush()
        depth = message.depth
        parent, entry = self._entries.get(depth - 1), self.entry(depth)
        if parent and message.parent_id not in (None, parent.message.id):
            self.reload()
        same = entry is not None and entry.message.id == message.id
        stored = self._source.length() if self._source else self._length
        length = max(depth + 1, min(stored, self._length)) if same else depth + 1
        for stale in [key for key in self._entries if key >= length]:
            del self._entries[stale]
            self.changed(stale)
        self.changed(self._length - 1)
        self.changed(depth)
        self._length = length
        if entry and same:
            entry.message, self._entries[depth] = message, entry
        else:
            entry = self._keep(message)
        live = self._live
        if live and (streaming or live is entry or live.message.depth >= length - (not same)):
            self.changed(live.message.depth)
            self._live = None
        if streaming:
            self._live, self._thinking_since = entry, None

    def put_call(self, call: "ToolCall") -> None:
        """A message that is not held needs nothing: the source has the call's new state."""
        for depth, entry in reversed(self._entries.items()):
            calls = entry.message.requested_actions
            if any(old.id == call.id for old in calls):
                calls = [call if old.id == call.id else old for old in calls]
                entry.message = entry.message.model_copy(update={"requested_actions": calls})
                self.changed(depth)
                return

    def add_text(self, text: str) -> None:
        self._text.append(text)

    def add_reasoning(self, text: str) -> None:
        if self._live and not self._reasoning and not self._live.message.reasoning:
            self._thinking_since = time.monotonic()
        self._reasoning.append(text)

    def rewrite(self, text: str, reasoning: str) -> None:
        self._text, self._reasoning = [], []
        self._revise(text=text, reasoning=reasoning)

    def flush(self) -> None:
        """Add the deltas that have gathered to the streaming message."""
        text, reasoning = "".join(self._text), "".join(self._reasoning)
        self._text, self._reasoning = [], []
        if self._live and (text or reasoning):
            message = self._live.message
            self._revise(text=message.text + text, reasoning=message.reasoning + reasoning)
            if text and self._thinking_since is not None:
                self._revise(reasoning_seconds=time.monotonic() - self._thinking_since)
                self._thinking_since = None

    def _revise(self, **fields: object) -> None:
        if self._live:
            self._live.message = self._live.message.model_copy(update=fields)
            self.changed(self._live.message.depth)

    def _keep(self, message: "SessionMessage") -> Entry:
        key = -1 - message.depth if message.id is None else message.id
        entry = self._entries[message.depth] = Entry(message, self._folds.setdefault(key, {}))
        while self._source and len(self._entries) > _KEPT:
            depth, dropped = self._entries.popitem(last=False)
            self.changed(depth)
            if not dropped.folds and dropped.message.id is not None:
                self._folds.pop(dropped.message.id, None)
        return entry

    def _setting(self, entry: Entry) -> Setting:
        message = entry.message
        if self.caller(message):
            return Setting(answered=True)
        before = self.entry(message.depth - 1) if message.role == "assistant" else None
        caller = self.caller(before.message) if before else None
        speaker = (caller.message.agent_id, caller.message.model) if caller else None
        is_last = message.depth == self._length - 1
        arriving = self.written_elsewhere and is_last and message.incomplete and not message.error
        return Setting(
            siblings=self._source.siblings(message) if self._source else (1, 1),
            continues=speaker == (message.agent_id, message.model),
            streaming=entry is self._live or arriving,
            retry_hint=self.retry_hint if is_last else "",
        )
