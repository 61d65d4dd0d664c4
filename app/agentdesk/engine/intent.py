"""What the words of a request or a reply suggest. The phrases are English, and only ever a hint."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

_LONGEST_REQUEST = 1_000
_POLITE = (
    r"(?:(?:please|now|also|just|then|ok|okay|kindly|let's|(?:can|could|would|will) you"
    r"|i(?: would|'d)? (?:want|need|like)(?: you)? to),? )*"
)
_CHANGES = (
    r"add(?! up)|append|adjust|bump|change|comment out|convert|copy|correct|create|decrease|delete"
    r"|disable|drop|edit|enable|extend|fix|generate|get rid|implement|increase|insert|lower|merge"
    r"|modify|move|make(?! sense| a list| sure)|put|raise|refactor|remove|rename|repair|replace"
    r"|rewrite|save|set|sort|swap|switch|turn|uncomment|update|write|give (?!me|us|an? )\w+"
)
_CHANGE = re.compile(rf"(?:^|[.!?;:,] |\n|\b(?:and|then) ){_POLITE}(?:{_CHANGES})\b", re.I)
_QUESTION = re.compile(
    r"(?:what|which|where|when|why|who|how|is|are|do|does|did|should|(?:can|could|would) (?!you))"
    r"\b(?:[^.?!\n]|\.\S)*",
    re.I,
)
_HANDS_OFF = re.compile(
    r"\b(?:don't|do not|without) (?:chang|edit|modify|touch)\w* (?:any|it\b)", re.I
)
_SUFFIXES = (
    "c|cfg|conf|cpp|cs|css|csv|docx|go|h|html|ini|ipynb|java|js|json|jsx|kt|log|lua|md|pdf|php|png"
    "|py|rb|rs|rst|sh|sql|toml|ts|tsv|tsx|txt|xlsx|xml|yaml|yml"
)
# Node.js and its kin are not files, and nor is console.log.
_FILE_NAME = re.compile(
    rf"(?<![\w/.:-])(?![A-Z][a-z]+\.js|console\.)[\w./-]+\.(?:{_SUFFIXES})\b(?![.(]\w)"
)
_OURS = re.compile(
    r"\b(?:th(?:is|ese|e)|my|our|which|what|any|all|every|each|many) (?:\w+ )?"
    r"(?:files?|folders?|director(?:y|ies)|project|repo|repository|codebase|workspace|tests|logs?"
    r"|config|settings|dataset|spreadsheet)\b(?! (?:system|format|extension|type))"
    r"|\b(?:do|does|are|did) (?:we|our)\b|\bwhere\b.{1,60}\b(?:defined|declared|called|used|set)\b"
    r"|\b(?:run|execute) (?:it|the|this|my)\b|\bin here\b",
    re.I,
)
_EVERYWHERE = re.compile(
    r"\b(?:everywhere|throughout|wherever|across|(?:all|every|each) (?:\w+ ){0,2}"
    r"(?:files?|uses?|occurrences?|references?|places?|callers?))\b"
    r"|\brename (?:the )?(?:function|class|method|variable|constant)\b",
    re.I,
)
_WHERE = re.compile(
    r"(?i:\bwhere\b|\b(?:which|what) (?:\w+ )?(?:files?|modules?)\b)"
    r"|\b[A-Za-z]+_\w+|\b[a-z]+[A-Z]\w+"
)
_RUN = re.compile(
    r"\b(?:run|running|execute|prints?|output|count"
    r"|how (?:many|big|large)|total|sum|average|git)\b",
    re.I,
)
_COMMON_NAMES = {"main", "index", "test", "tests", "data", "time", "list", "type", "types", "file"}
_THANKS = re.compile(r"(?:thanks|thank you|great|perfect|good|nice|ok)\b[^?]*$", re.I)
_CANNOT_SEE = re.compile(
    r"\b(?:don't|do not|cannot|can't|unable to|not able to) (?:\w+ ){0,3}"
    r"(?:access|see|view|read|run|execute)\b"
    r"|\b(?:please|you could|you can|could you) (?:provide|share|paste) (?:\w+ ){0,2}"
    r"(?:content|file|code|data)",
    re.I,
)
_ANNOUNCED = re.compile(
    r"\b(?:i will|i'll|let me|let's|i am going to|i'm going to|i (?:would )?need to|we need to)"
    rf" (?:\w+ )?(?:{_CHANGES}|read|check|look|open|list|search|run|use|call|examine|inspect)\b"
    r"|^<tool",
    re.I | re.M,
)
_DECLINED = re.compile(
    r"\b(?:already|no (?:\w+ )?(?:changes?|need|such|errors?|mistakes?|typos?)|nothing to"
    r"|(?:not|n't) (?:be )?(?:exist|found|find))\b|\?\s*$",
    re.I,
)


def asks_for_change(request: str) -> bool:
    """Whether a sentence of the request, questions aside, tells the model to change something."""
    sentences = re.split(r"(?<=[.!?])\s+|\n", _own_words(request))
    orders = [each for each in sentences if not _QUESTION.match(each)]
    return any(map(_CHANGE.search, orders)) and not _HANDS_OFF.search(request)


def is_about_workspace(request: str, paths: Iterable[str]) -> bool:
    """Whether it speaks of files at all. `paths` are some that are there."""
    text = _own_words(request)
    if _THANKS.match(text) and not asks_for_change(text):
        return False
    return bool(_FILE_NAME.search(text) or _OURS.search(text)) or names_a_path(text, paths)


def names_a_path(request: str, paths: Iterable[str]) -> bool:
    """Whether one of the paths is in it, whole or as a name such as `orders` for orders.csv."""
    words = {word.rstrip(".").lower() for word in re.findall(r"[\w.-]+", _own_words(request))}
    files = [PurePosixPath(path.lower()) for path in paths]
    stems = {file.stem for file in files if len(file.stem) > 3} - _COMMON_NAMES
    return bool(words & (stems | {file.name for file in files if "." in file.name}))


def calls_for_search(request: str) -> bool:
    """Whether it is about a place that is yet to be found."""
    text = _own_words(request)
    return not _FILE_NAME.search(text) and bool(_WHERE.search(text) or _EVERYWHERE.search(text))


def applies_everywhere(request: str) -> bool:
    return bool(_EVERYWHERE.search(_own_words(request)))


def calls_for_running(request: str) -> bool:
    """Whether its answer is better computed than read."""
    return bool(_RUN.search(_own_words(request)))


def requested_tools(request: str, names: Iterable[str]) -> list[str]:
    """Those that it asks for by name. A name such as "python" is also an ordinary word."""
    use = r"(?<!n't )(?<!not )(?<!never )(?<!without )\b(?:use|using|call|run|invoke|ask|try|with)"
    text = _own_words(request)
    return [
        name
        for name in names
        if re.search(
            rf"{use} (?:the |your )?`?{name}`?" + (r" tool\b" if name.isalpha() else r"\b"),
            text,
            re.I,
        )
    ]


def puts_off(reply: str) -> bool:
    """Whether the reply says that it will act, or that it cannot, where it could have."""
    return bool(_ANNOUNCED.search(reply) or _CANNOT_SEE.search(reply))


def declines(reply: str) -> bool:
    """Whether the reply finds nothing to change, or asks the user something."""
    return bool(_DECLINED.search(reply))


def _own_words(request: str) -> str:
    """Without what was pasted or piped in after them."""
    return re.split(r"\n\s*\n|```", request.strip()[:_LONGEST_REQUEST], maxsplit=1)[0].replace(
        "’", "'"
    )
