"""How much of each file goes with a message, given the room in the model's window."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

from agentdesk.domain.files import Delivery, SessionFile
from agentdesk.domain.text import one_line
from agentdesk.engine.attachments.chunking import PASSAGE_BYTES, excerpts, whole_text
from agentdesk.engine.attachments.limits import MESSAGE_PICTURES
from agentdesk.engine.attachments.ranking import (
    Found,
    asks_about_the_whole,
    best_passages,
    names_file,
)
from agentdesk.engine.context.estimate import PICTURE_TOKENS
from agentdesk.store.document_index import DocumentIndex, Passage
from agentdesk.system.threads import in_thread

CountTokens = Callable[[str], Awaitable[int]]

MOST_PASSAGES = 16
_WHOLE_SHARE = 0.75
"""Of the room, when some of it is needed for the passages of other files."""
_LEADS: dict[Delivery, str] = {
    "passages": "[The file is too big to show whole. These passages match the message.]",
    "beginning": "[The file is too big to show whole, and no passage matches the message. "
    "This is only its beginning.]",
}


@dataclass(frozen=True, slots=True)
class Portion:
    """One file's share of a message's room for attachments.

    `file` is filled in with the outcome.
    """

    file: SessionFile
    index: DocumentIndex
    only_passages: bool = False
    """It is an earlier file, which gives what matches the message and is not tried whole."""


async def share_budget(
    portions: Sequence[Portion], question: str, budget: int, count: CountTokens, *, sees: bool
) -> None:
    fresh = [each for each in portions if not each.only_passages]
    for_text = min(sum(each.file.tokens for each in portions), budget // 2)
    pictures = _cap_pictures([each.file for each in fresh], budget - for_text)
    budget -= min(pictures * PICTURE_TOKENS, budget // 2) if sees else 0
    spent = await _send_whole(fresh, budget, count, sees=sees)
    if not (big := [each for each in portions if not each.file.is_uncut]):
        return
    is_new = not all(each.only_passages for each in big)
    # Passages come with every later question, and must leave room for the conversation.
    room = budget - spent if is_new else (budget - spent) // 2
    words = question
    for each in big:
        words = words.replace(each.file.file_name, " the ")
    indexes = [each.index for each in big]
    kind: Delivery = "passages"
    if not (found := await in_thread(best_passages, words, indexes, MOST_PASSAGES)):
        if not (meant := _meant(big, question, has_own=bool(fresh))):
            return
        most = room * 5 // PASSAGE_BYTES + 1 if is_new else MOST_PASSAGES
        kind, found = "beginning", await in_thread(_beginnings, big, meant, most)
    while True:
        _fill(big, found, kind)
        cost = await count("".join(_as_sent(each.file) for each in big))
        if cost <= room or len(found) <= 1:
            return
        found = found[: max(1, min(len(found) - 1, round(len(found) * room / cost)))]


def quoted(name: str, passages: Sequence[Passage]) -> str:
    return "\n\n".join(f"[{name}, {place}]\n{text}" for place, text in excerpts(passages))


def _cap_pictures(files: Sequence[SessionFile], budget: int) -> int:
    """Returns how many are kept."""
    left = limit = max(1, min(MESSAGE_PICTURES, budget // PICTURE_TOKENS))
    for file in files:
        if (extra := len(file.images) - left) > 0:
            file.images, file.incomplete = file.images[:left], True
            note = f"Pictures left out: its last {extra}. This message has room for {limit}."
            file.notes = [*file.notes, note]
        left -= len(file.images)
    return limit - left


async def _send_whole(
    portions: Sequence[Portion], budget: int, count: CountTokens, *, sees: bool
) -> int:
    """The smallest first. Returns the tokens that they take."""
    spent, fitting = 0, list[tuple[SessionFile, str, int]]()
    for each in sorted(portions, key=lambda each: each.file.tokens):
        # The estimate is never so far out that a larger file could fit.
        if each.file.tokens > max(budget - spent, 0) * 3:
            break
        text = await in_thread(whole_text, each.index.passages())
        cost = await count(_as_sent(each.file.model_copy(update={"text": text})))
        if text and spent + cost > budget:
            break
        spent += cost
        fitting.append((each.file, text, cost))
    if len(fitting) < len(portions):
        while fitting and fitting[-1][1] and spent > budget * _WHOLE_SHARE:
            spent -= fitting.pop()[2]
    for file, text, _ in fitting:
        file.text = text
        file.delivery = file.uncut_delivery(sees=sees)
    return spent


def _meant(big: Sequence[Portion], question: str, *, has_own: bool) -> list[int]:
    """The positions of the files that a message is about, though no passage matches it."""
    named = [
        n
        for n, each in enumerate(big)
        if not each.only_passages or names_file(question, each.file.file_name)
    ]
    if named or has_own or not asks_about_the_whole(question):
        return named
    return list(range(len(big)))


def _beginnings(big: Sequence[Portion], meant: Sequence[int], most: int) -> list[Found]:
    """The files take turns, so that cutting the list short leaves some of each."""
    starts = [[(n, passage) for passage in big[n].index.passages(1, most)] for n in meant]
    return list(islice((each for turn in zip_longest(*starts) for each in turn if each), most))


def _fill(big: Sequence[Portion], found: Sequence[Found], kind: Delivery) -> None:
    files = [each.file for each in big]
    for position, file in enumerate(files):
        own = [passage for owner, passage in found if owner == position]
        file.delivery = kind if own else "none"
        file.places = list(dict.fromkeys(place for place, _ in excerpts(own)))
        file.text = f"{_LEADS[kind]}\n{quoted(file.file_name, own)}" if own else ""
    unsent = [file.file_name for file in files if not file.text and not file.recalled]
    if unsent and found:
        names = one_line(", ".join(unsent), 300)
        files[found[0][0]].text += f"\n[Files also attached, not shown ({len(unsent)}): {names}]"


def _as_sent(file: SessionFile) -> str:
    if file.delivery == "none":
        return ""
    return "\n".join([f'<file name="{file.file_name}">', *file.notes, file.text, "</file>\n\n"])
