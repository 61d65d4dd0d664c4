"""Writes a conversation into the store as history: nothing in it waits, and nothing can run."""

import time
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Unpack

from agentdesk.domain.calls import CallState, ToolCall, new_id
from agentdesk.domain.files import SessionFile
from agentdesk.domain.messages import MessageRole, SessionMessage
from agentdesk.domain.text import one_line
from agentdesk.service.transfer.conversation import TITLE_LIMIT, Conversation, moment
from agentdesk.store.blobs import limited_to
from agentdesk.store.calls import OUTPUT_TAIL
from agentdesk.store.database import paced_write
from agentdesk.store.lifecycle import Lifecycle
from agentdesk.store.messages import TITLE_LENGTH
from agentdesk.store.sessions import SessionChanges
from agentdesk.store.store import Store

_BATCH = 200
_BATCH_CHARACTERS = 150_000
_NOT_RUN = "It is history from another session, where it had not finished."


class SessionWriter:
    """One conversation going into one session."""

    def __init__(self, store: Store, conversation: Conversation) -> None:
        self._store = store
        self._lifecycle = Lifecycle(store)
        self._source = conversation
        self._placed: dict[int | None, tuple[int | None, int]] = {None: (None, -1)}
        """The stored id and depth of each of the conversation's messages."""
        self._calls: dict[str | None, ToolCall] = {}
        self._questions = defaultdict[str | None, list[ToolCall]](list)
        for question in conversation.questions:
            self._questions[question.parent_id].append(question)

    def create(self, workspace: Path, /, **details: Unpack[SessionChanges]) -> str:
        """Make a new session, which appears whole or not at all."""
        source, store = self._source, self._store
        with self._lifecycle.building(workspace) as session_id:
            self._write(session_id, source.messages)
            self._lifecycle.lay_branch(session_id, self._branch())
            with store.database.write():
                # Another process may have imported the same conversation meanwhile.
                if source.origin and (rival := self._lifecycle.imported_from(source.origin)):
                    return rival
                details = {"pinned": source.pinned, "archived": source.archived, **details}
                store.sessions.update(session_id, **details)
                store.sessions.update(session_id, title=self._title())
                updated = self._updated()
                created = moment(source.created_at) or updated
                self._lifecycle.reveal(session_id, source.origin, created, updated)
        return session_id

    def extend(self, session_id: str) -> None:
        """Add what the session lacks. Its branch follows, unless the user has gone on in it."""
        store, tree = self._store, self._store.messages
        if not self.lacking(session_id):
            return
        store.sessions.claim(session_id)
        try:
            fresh = self.lacking(session_id)
            known = {stored for stored, _ in self._placed.values()}
            follows = all(
                head.id in known or _content(head) in map(_content, fresh)
                for head in tree.page(session_id, tree.length(session_id) - 1)
            )
            self._write(session_id, fresh)
            with store.database.write():
                if follows and (branch := self._branch()):
                    tree.make_current(session_id, branch[-1], follow=False)
                self._lifecycle.touch(session_id, self._updated())
        finally:
            store.sessions.release(session_id)

    def lacking(self, session_id: str) -> list[SessionMessage]:
        """The messages that the session does not have, judged by their content and their place."""
        stored = self._store.messages.everything(session_id)
        children = defaultdict[Hashable, deque[SessionMessage]](deque)
        for message in stored:
            children[message.parent_id, _content(message)].append(message)
        fresh, self._placed = [], {None: (None, -1)}
        for message in self._unseen_part(stored):
            parent = self._placed.get(message.parent_id)
            if parent and (twins := children.get((parent[0], _content(message)))):
                twin = twins.popleft()
                self._placed[message.id] = (twin.id, twin.depth)
                labels = (call.id for call in message.requested_actions)
                self._calls.update(zip(labels, twin.requested_actions, strict=True))
            else:
                fresh.append(message)
        return fresh

    def _unseen_part(self, stored: Sequence[SessionMessage]) -> list[SessionMessage]:
        """Hang an excerpt on the last stored message that came before it."""
        messages = self._source.messages
        if not self._source.excerpt:
            return messages
        first, start = messages[0], moment(messages[0].created_at)
        if not (earlier := [each for each in stored if each.created_at < start]):
            return messages
        before = max(earlier, key=lambda each: (each.created_at, each.id))
        repeated = first.role == MessageRole.SYSTEM and _content(first) in map(_content, earlier)
        self._placed[first.id if repeated else None] = (before.id, before.depth)
        return messages[repeated:]

    def _write(self, session_id: str, messages: Sequence[SessionMessage]) -> None:
        store = self._store
        for read in self._source.blobs.values():
            store.blobs.put(read(), session_id)
        answers = {each.tool_call_id: each.text for each in messages if each.tool_call_id}
        for batch in _batches(messages):
            with paced_write(store.database):
                store.index.add_many([self._insert(session_id, each, answers) for each in batch])

    def _insert(
        self, session_id: str, message: SessionMessage, answers: dict[str, str]
    ) -> tuple[int, str]:
        parent_id, depth = self._placed[message.parent_id]
        changes: dict[str, object] = {"created_at": moment(message.created_at)}
        if message.files:
            changes["files"] = self._carried(message.files)
        if call := self._calls.get(message.tool_call_id):
            changes |= {"tool_call_id": call.id, "tool_name": message.tool_name or call.tool_name}
        elif message.tool_call_id or message.kind == "pending":
            changes |= {"tool_call_id": None, "kind": "message"}
        stored = self._store.messages.insert(
            session_id, message.model_copy(update=changes), parent_id, depth + 1, streaming=True
        )
        assert stored.id is not None
        self._placed[message.id] = (stored.id, stored.depth)
        for asked in message.requested_actions:
            added = self._add_call(asked, session_id, stored.id, None, answers.get(asked.id))
            for question in self._questions.pop(asked.id, []):
                self._add_call(question, session_id, stored.id, added.id, None)
        return stored.id, stored.text

    def _add_call(
        self,
        call: ToolCall,
        session_id: str,
        message_id: int,
        parent: str | None,
        answer: str | None,
    ) -> ToolCall:
        calls = self._store.calls
        changes = {"id": new_id(), "parent_id": parent, "files": self._carried(call.files)}
        result = self._source.results.get(call.id)
        if result is None and answer is not None and not call.state.ended:
            result = answer
            changes |= {"state": CallState.DONE, "output": answer[-OUTPUT_TAIL:]}
        elif not call.state.ended:
            changes |= {"state": CallState.CANCELLED, "error": _NOT_RUN}
        added = calls.add(call.model_copy(update=changes), session_id, message_id)
        calls.settle(added.id)
        if result:
            calls.store_result(added.id, result)
        self._calls[call.id] = added
        return added

    def _carried(self, files: Sequence[SessionFile]) -> list[SessionFile]:
        carried = [limited_to(self._source.blobs, file) for file in files]
        for file in carried:
            if file.id and not self._store.files.stored(file.id):
                self._store.files.record(file)
        return carried

    def _branch(self) -> list[int]:
        """The stored ids of the conversation's current branch."""
        parents = {each.id: each.parent_id for each in self._source.messages}
        branch, label = [], self._source.head
        while label is not None and (stored := self._placed[label][0]):
            branch.append(stored)
            label = parents[label]
        return branch[::-1]

    def _title(self) -> str:
        prompts = (each.text for each in self._source.messages if each.role == MessageRole.USER)
        given = one_line(self._source.title, TITLE_LIMIT)
        return given or one_line(next(filter(None, prompts), ""), TITLE_LENGTH)

    def _updated(self) -> float:
        last = max((each.created_at for each in self._source.messages), default=0)
        return moment(self._source.updated_at) or moment(last) or time.time()


def _content(message: SessionMessage) -> Hashable:
    calls = tuple(call.tool_name for call in message.requested_actions)
    return message.role, message.text, calls, len(message.files)


def _batches(messages: Sequence[SessionMessage]) -> Iterator[Sequence[SessionMessage]]:
    start = size = 0
    for stop, message in enumerate(messages, 1):
        size += len(message.text)
        if stop - start >= _BATCH or size >= _BATCH_CHARACTERS or stop == len(messages):
            yield messages[start:stop]
            start, size = stop, 0
