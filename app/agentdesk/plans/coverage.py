"""Makes an item fail if its files do not reach the model, which would then invent an answer."""

from collections.abc import Sequence

from agentdesk.domain.errors import AgentdeskError
from agentdesk.domain.events import WarningEvent
from agentdesk.domain.files import SessionFile
from agentdesk.domain.ingest import Document
from agentdesk.domain.messages import SessionMessage, is_prompt
from agentdesk.engine.context.token_counter import was_truncated
from agentdesk.engine.session.session import Session
from agentdesk.plans.calls import Material
from agentdesk.plans.progress import PlanListener

_PART = "If a part will do, give the resource `partial: true`."
_LARGER = "Give the model a larger context, or set the agent's `context_size`."
_SEEING = "Use a model that sees."


class UnsentError(AgentdeskError):
    """A file did not reach the model. Another attempt would fare no better."""


class Coverage:
    """Checks that the requests of one conversation hold the plan's files."""

    def __init__(self, conversation: Session, given: Material, listener: PlanListener) -> None:
        self._conversation = conversation
        self._given = given
        self._listener = listener
        self._told: set[str] = set()
        self.failure: UnsentError | None = None
        """What `check` has raised, of which the run loop keeps only the words."""

    def check(self) -> None:
        """Raise unless the request that is about to be sent has each file."""
        if not self._given.files:
            return
        conversation = self._conversation
        sent = [(m.depth, f) for m in conversation.messages() if is_prompt(m) for f in m.files]
        start = conversation.history.cut.start
        for file in (file for _, file in sent if not file.recalled):
            held = [each for depth, each in sent if each.id == file.id and depth >= start]
            forms = held if file.id else [file]
            self.failure = _shortfall(file, forms, partial=file.id in self._given.partial)
            if self.failure:
                raise self.failure
            for note in {*file.notes} - self._told:
                self._told.add(note)
                self._listener(WarningEvent(f"In one or more of the plan's files: {note}"))

    def check_replies(self, replies: Sequence[SessionMessage]) -> None:
        """Raise if a server's own count shows that it has dropped much of the request."""
        pictures = sum(len(file.images) for file in self._given.files)
        for usage in (each.usage for each in replies):
            if usage and was_truncated(usage, pictures):
                raise UnsentError(
                    f"The server read only {usage.input_tokens:,} of about "
                    f"{usage.estimated_tokens:,} tokens.",
                    "Give it a larger context, and set the agent's `context_size` to match.",
                )


def text_of(document: Document, name: str, *, partial: bool) -> str:
    """A file's text for `vars` or a transformer, where its images cannot follow."""
    notes, hint = " ".join(document.notes), "Pictures reach a model only as an attachment."
    if not document.text.strip():
        raise UnsentError(f"{name} has no text. {notes}".strip(), hint)
    if not partial and (document.incomplete or any(each.images for each in document.sections)):
        raise UnsentError(f"Only a part of {name} is text. {notes}".strip(), _PART)
    return document.text


def _shortfall(file: SessionFile, held: list[SessionFile], *, partial: bool) -> UnsentError | None:
    """`held` is each form in which the request has the file. None: that is enough."""
    name, notes = file.file_name, " ".join(file.notes)
    deliveries = {each.delivery for each in held}
    is_given_text = not file.id and file.text
    if "whole" in deliveries or is_given_text:
        return None
    if file.delivery in ("unread", "pending"):
        why = "This model cannot see, and the file has no text." if file.images else notes
        return UnsentError(f"{name} did not reach the model. {why}", _SEEING * bool(file.images))
    if file.delivery == "none":
        return UnsentError(f"The model's window has no room for {name}.", _LARGER)
    if partial:
        return None
    if file.delivery == "partial":
        why = notes if file.incomplete else f"This model cannot see its pictures. {notes}"
        return UnsentError(f"Only a part of {name} would reach the model. {why}".strip(), _PART)
    if file.is_cut:
        why = f"{name}, of about {file.tokens:,} tokens, is too big for the model's window."
    else:
        why = f"The conversation outgrew the model's window, and a summary replaced {name}."
    return UnsentError(why, f"{_LARGER} {_PART}")
