"""The earlier files that the model no longer has in full, and which of them a message is about."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from agentdesk.domain.files import SessionFile
from agentdesk.domain.messages import SessionMessage
from agentdesk.engine.attachments import ranking
from agentdesk.engine.attachments.budget import MOST_PASSAGES, Portion
from agentdesk.engine.context.history import latest_cut
from agentdesk.store.store import Store
from agentdesk.system.threads import in_thread


@dataclass(frozen=True, slots=True)
class Earlier:
    """Files of the current branch, without their text."""

    cut: list[SessionFile] = field(default_factory=list)
    """They were too big to go in whole."""
    gone: list[SessionFile] = field(default_factory=list)
    """They went in whole, with messages that requests now leave out. The newest comes first."""

    @classmethod
    def of(cls, store: Store, session_id: str) -> "Earlier":
        if not (sent := store.files.sent(session_id)):
            return cls()
        cut = latest_cut(store, session_id)
        latest = {each.file.id: each for each in sent}.values()
        newest = {each.file.file_name: each.depth for each in sent}
        gone = [
            file
            for depth, is_result, file in sorted(latest, key=lambda each: -each.depth)
            if file.is_uncut
            and depth < max(cut.start, cut.pruned if is_result else 0)
            and depth == newest[file.file_name]  # A later file of that name has replaced it.
        ]
        return cls([each.file for each in latest if each.file.is_cut], gone)

    def besides(self, files: Sequence[SessionFile]) -> "Earlier":
        ids = {file.id for file in files}
        cut, gone = ([f for f in each if f.id not in ids] for each in (self.cut, self.gone))
        return Earlier(cut, gone)


def recalled(file: SessionFile) -> SessionFile:
    """An earlier file, ready to go with another message."""
    return SessionFile(
        **file.model_dump(exclude={"delivery", "places", "text"}) | {"recalled": True}
    )


def for_passages(portion: Portion) -> Portion:
    """It gives only the passages that match, so its images and notes stay behind."""
    file = portion.file.model_copy(update={"images": [], "notes": []})
    return Portion(file, portion.index, only_passages=True)


async def wanted_again(
    gone: Sequence[Portion], message: SessionMessage, budget: int
) -> list[Portion]:
    """Those that the message is about are tried whole. The others may still give passages."""
    question = message.text
    meant = {n for n, each in enumerate(gone) if ranking.names_file(question, each.file.file_name)}
    if not meant and all(file.recalled for file in message.files):
        if ranking.asks_about_the_whole(question):
            meant = set(range(len(gone)))
        elif ranking.asks_about_pictures(question):
            meant = {n for n, each in enumerate(gone) if each.file.images}
    indexes = [each.index for each in gone]
    found = await in_thread(ranking.best_passages, question, indexes, MOST_PASSAGES)
    # Words in common are weaker evidence, and must leave room for the conversation.
    room = budget // 2 - sum(gone[n].file.tokens for n in meant)
    for n in dict.fromkeys(n for n, _ in found if n not in meant):
        if gone[n].file.tokens <= room:
            room -= gone[n].file.tokens
            meant.add(n)
    return [each if n in meant else for_passages(each) for n, each in enumerate(gone)]
