"""Turns what happened into what can be sent.

Between cuts the result only grows at its end, so the server's prompt cache keeps hitting.
"""

from collections.abc import Iterable

from agentdesk.domain.files import SessionFile
from agentdesk.domain.limits import result_limit
from agentdesk.domain.messages import Cut, MessagePart, MessageRole, Note, SessionMessage, is_result
from agentdesk.domain.providers import ModelInfo
from agentdesk.domain.text import abridged
from agentdesk.engine.context.estimate import weigh
from agentdesk.store.blobs import Blobs

HOW_TO_GET_THE_REST = "To see it, ask for a smaller part, or filter the output"
_PRUNED = "[This old output is left out, to save room.]"


class NormalisedHistory:
    """The history in a form that one model can be sent, with each message's size."""

    def __init__(self, model: ModelInfo, blobs: Blobs, cut: Cut, cut_at: int) -> None:
        self.model = model
        self.instructions: list[str] = []
        """The system messages with which the session begins."""
        self.messages: list[SessionMessage] = []
        self.tokens = 0
        """The estimated size of `messages`."""
        self.costs: dict[int, int] = {}
        """What each stored message has added to that, by its depth."""
        self.pictures = 0
        self.first_cut_file: int | None = None
        """The place in `messages` of the first file that did not go in whole."""
        self._cut = cut
        self._cut_at = cut_at
        self._blobs = blobs
        self._unanswered: dict[str, str] = {}
        self._result_images: list[MessagePart] = []

    def begin(self, opening: Iterable[SessionMessage], summary: str, notes: list[Note]) -> None:
        """Take what is left of the messages before the cut."""
        self.instructions += [message.text for message in opening]
        if summary:
            text = f"[Summary of the conversation so far]\n{summary}\n[End of summary]"
            self._add_user(_paragraphs(told(notes), text), [])

    def extend(self, messages: Iterable[SessionMessage]) -> None:
        for message in messages:
            if message.kind == "summary":
                continue
            if message.role == MessageRole.SYSTEM and not self.messages:
                self.instructions.append(message.text)
                continue
            before = self.tokens
            self._add(message)
            if self.first_cut_file is None and any(file.is_cut for file in message.files):
                self.first_cut_file = len(self.messages) - 1
            self.costs[message.depth] = self.tokens - before
        self._close_round()

    def text_of(self, message: SessionMessage) -> str:
        """A stored message's text as the model gets it, with that of its files."""
        if self._is_pruned(message):
            return _PRUNED
        files = [self._describe(file) for file in message.files if file.delivery != "none"]
        text = _paragraphs(*files, message.text)
        if not is_result(message):
            return text
        shortened = self._cut.shortened if message.depth < self._cut_at else None
        limit = min(filter(None, [result_limit(self.model.context_size), shortened]))
        return abridged(text, limit, HOW_TO_GET_THE_REST)

    def _add(self, message: SessionMessage) -> None:
        if message.tool_call_id in self._unanswered and message.role != MessageRole.USER:
            text, images = self._content(message)
            text = _paragraphs(text, told(message.notes))
            self._add_result(str(message.tool_call_id), text, images)
            return
        self._close_round()
        if message.role == MessageRole.ASSISTANT:
            self._add_reply(message)
        else:
            text, images = self._content(message)
            self._add_user(_paragraphs(told(message.notes), _label(message) + text), images)

    def _push(self, message: SessionMessage) -> None:
        self.messages.append(message)
        self.tokens += weigh(message)
        self.pictures += len(message.parts)

    def _pop(self) -> SessionMessage:
        message = self.messages.pop()
        self.tokens -= weigh(message)
        self.pictures -= len(message.parts)
        return message

    def _is_pruned(self, message: SessionMessage) -> bool:
        is_long = bool(message.files) or len(message.text) > 3 * len(_PRUNED)
        return message.depth < self._cut.pruned and is_result(message) and is_long

    def _add_user(self, text: str, images: list[MessagePart]) -> None:
        last = self.messages[-1] if self.messages else None
        if last and last.role == MessageRole.TOOL:
            self._push(SessionMessage(role=MessageRole.ASSISTANT, text="Noted."))
        elif last and last.role == MessageRole.USER:
            self._pop()
            text, images = f"{last.text}\n\n{text}", last.parts + images
        self._push(SessionMessage(text=text, parts=images))

    def _add_reply(self, reply: SessionMessage) -> None:
        if not reply.text.strip() and not reply.requested_actions:
            return
        if not self.messages:
            self._add_user("Begin.", [])
        if self.messages[-1].role == MessageRole.ASSISTANT:
            text = f"{self._pop().text}\n\n{reply.text}"
            reply = reply.model_copy(update={"text": text, "provider_state": {}})
        self._push(reply)
        self._unanswered = {call.id: call.tool_name for call in reply.requested_actions}

    def _add_result(self, call_id: str, text: str, images: list[MessagePart]) -> None:
        name = self._unanswered.pop(call_id)
        self._push(
            SessionMessage(role=MessageRole.TOOL, text=text, tool_call_id=call_id, tool_name=name)
        )
        self._result_images += images

    def _close_round(self) -> None:
        for call_id in list(self._unanswered):
            self._add_result(call_id, "No result was recorded.", [])
        # Few servers take an image in a tool message.
        if images := self._result_images:
            self._result_images = []
            self._add_user("[The pictures that the tools returned.]", images)

    def _content(self, message: SessionMessage) -> tuple[str, list[MessagePart]]:
        text = self.text_of(message)
        if self.model.vision is False or self._is_pruned(message):
            return text, []
        return text, [self._image(image) for file in message.files for image in file.images]

    def _describe(self, file: SessionFile) -> str:
        notes = list(file.notes)
        if file.images and self.model.vision is False:
            notes.append("Its pictures are left out, because this model cannot see.")
        lines = [*(f"[{note}]" for note in notes), file.text]
        return "\n".join([f'<file name="{file.file_name}">', *filter(None, lines), "</file>"])

    def _image(self, blob_id: str) -> MessagePart:
        data = self._blobs.read(blob_id)
        kind = "image/png" if data.startswith(b"\x89PNG") else "image/jpeg"
        return MessagePart(content_type=kind, data=data)


def told(notes: list[Note]) -> str:
    """Notes as the model gets them."""
    facts = "\n".join(
        f"{note.topic}: {note.text}" for note in notes if note.topic and not note.is_file
    )
    files = [
        f'<instructions file="{note.topic}">\n{note.text}\n</instructions>'
        for note in notes
        if note.is_file and note.text
    ]
    remarks = [note.text for note in notes if not note.topic]
    return _paragraphs(facts and f"<environment>\n{facts}\n</environment>", *files, *remarks)


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _label(message: SessionMessage) -> str:
    """Marks what travels as user content without being the user's."""
    if message.role == MessageRole.USER:
        return ""
    if message.role == MessageRole.SYSTEM:
        return "[System note]\n"
    return f"[Result of {message.tool_name or 'a tool'}]\n"
