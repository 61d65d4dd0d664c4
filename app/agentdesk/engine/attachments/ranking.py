"""Which passages of some files match a question."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePosixPath

from agentdesk.store.document_index import DocumentIndex, Passage
from agentdesk.store.query import words_of

Found = tuple[int, Passage]
"""A passage, after the position of its file among those searched."""

_QUESTION_ENDS = 2000
_MOST_TERMS = 48
_WEAKEST = 0.4
"""A passage that scores less than this share of the best would only distract."""
_COMMON_WORDS = """
    a about after all also am an and any are as at attached attachment be been but by can could did
    describe do document documents does explain file files for from gist give had has have he her
    here his how i if in into is it its me my no not of on or our overview pdf please s say says she
    should so some summarise summarize t tell text than thank thanks that the their them then there
    these they this those to us was we were what when where which who whose why will with would you
    your
"""
_COMMON = frozenset(_COMMON_WORDS.split())
_ABOUT_THE_WHOLE = re.compile(
    r"\b(summar|overview|gist\b|tl ?dr|recap\b|resum[aei]|zusammen|riassu|samenvat|перескаж)"
    r"|\b(main|key) (point|idea|finding|takeaway)|总 结|摘 要|要 約|요 약"
    r"|\b(the|this|that|these|those|my) (attach|file|pdf)|\b(translate|review|outline) (it|this)\b"
    r"|\b(do[ck]ument(?!a)|datei|fichier|archivo|arquivo|документ|фаил)"
    r"|文 [件档書]|フ ァ イ ル|문 서"
)
_ABOUT_PICTURES = re.compile(
    r"\b(picture|image|photo|foto|screenshot|scan|diagram|chart|plot|bild)"
    r"|图 [片像]|画 像|写 真|사 진"
)
_SHORTEST_STEM = 3
_ASKING = frozenset({"about", "describe", "explain", "say"})


def best_passages(question: str, indexes: Sequence[DocumentIndex], limit: int) -> list[Found]:
    """Best first. Rare words count for most, and so do words that stand together as asked."""
    terms = _terms(question)
    total = sum(index.length() for index in indexes)
    matches = [index.matches(list(terms)) for index in indexes]
    scores = dict[tuple[int, int], float]()
    for weight, by_file in zip(terms.values(), zip(*matches, strict=True), strict=False):
        # Each index knows only its own file, so rarity is worked out here, over them all.
        having = sum(count for count, _ in by_file)
        rarity = math.log(1 + (total - having + 0.5) / (having + 0.5))
        for file, (_, ranks) in enumerate(by_file):
            top = max(ranks.values(), default=1)
            for number, rank in ranks.items():
                gain = weight * rarity * (1 + rank / top)
                scores[file, number] = scores.get((file, number), 0) + gain
    best = sorted(scores, key=lambda key: (-scores[key], key))[:limit]
    return [
        (file, passage)
        for file, number in best
        if scores[file, number] >= scores[best[0]] * _WEAKEST
        for passage in indexes[file].passages(number, 1)
    ]


def asks_about_the_whole(question: str) -> bool:
    """Whether it speaks of a file as such, as "summarise it" and "what is it about?" do."""
    words = _words(question)
    is_bare = _COMMON.issuperset(words) and not _ASKING.isdisjoint(words)
    return is_bare or bool(_ABOUT_THE_WHOLE.search(" ".join(words)))


def asks_about_pictures(question: str) -> bool:
    return bool(_ABOUT_PICTURES.search(" ".join(_words(question))))


def names_file(question: str, file_name: str) -> bool:
    """Whether it has the file's name, in any letter case, and perhaps without folder and suffix."""
    path = PurePosixPath(file_name)
    stem = words_of(path.stem)
    is_telling = len(path.stem) >= _SHORTEST_STEM and not _COMMON.issuperset(stem)
    name = " ".join(stem if is_telling else words_of(path.name))
    return file_name in question or f" {name} " in f" {' '.join(_words(question))} "


def _words(question: str) -> list[str]:
    """Of a long message, its two ends."""
    if len(question) > 2 * _QUESTION_ENDS:
        question = f"{question[-_QUESTION_ENDS:]} the {question[:_QUESTION_ENDS]}"
    return words_of(question)


def _terms(question: str) -> dict[str, float]:
    """Words and pairs of words, with their weights."""
    words = _words(question)
    single = Counter(word for word in words if word not in _COMMON)
    pairs = Counter(" ".join(pair) for pair in pairwise(words) if _COMMON.isdisjoint(pair))
    chosen = [(single, 1.0), (pairs, 0.5)]
    return {term: weight for terms, weight in chosen for term, _ in terms.most_common(_MOST_TERMS)}
