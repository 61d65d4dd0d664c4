"""What the words of a request or a reply suggest. The phrases are English, and only ever a hint."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

_LONGEST = 1_000
_PASTED = 200


def _phrases(*choices: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{'|'.join(choices)})(?!\w)", re.IGNORECASE)


_POLITE = (
    r"(?:(?:please|now|also|just|then|ok|kindly|let's|help me|(?:can|could|would|will) you"
    r"|(?:i|we)(?: would|'d)? (?:want|need|like)(?: you)? to),? )*"
)
_CREATES = r"create|generate|make(?! sense| a list| sure| it)|write|start|plot|save|export"
_CHANGES = (
    rf"{_CREATES}|add(?! up)|adjust|append|bump|call (?:it|them)|change|clean|comment out|convert"
    r"|copy|correct|debug|decrease|delete|disable|document|double|drop|duplicate|edit|enable|extend"
    r"|fix|get rid|get .{1,40} (?:passing|to pass|working)|give (?!me|us|an? )\w+|ignore|implement"
    r"|include|increase|insert|lower|make it|merge|modify|move|pin|prepend|put|raise|reduce"
    r"|refactor|reformat|remove|rename|repair|replace|resolve|rewrite|set|sort|store|swap|switch"
    r"|take out|tidy|translate|turn|uncomment|update|upgrade"
)
_ORDER = rf"(?:^|(?<=[;:,] )|\b(?:and|then|so) ){_POLITE}"
_WISH = r"(?:need|want|like|give me) an? (?:\w+ ){0,2}(?:file|script|module|program)"
_CHANGE = _phrases(
    _WISH,
    rf"{_ORDER}(?:{_CHANGES})",
    r"should (?:be|say|have|use|return)|(?:we|i) (?:also )?need (?!to|help)\w+|needs (?:an?|to be)",
)
_CREATE = _phrases(rf"{_ORDER}(?:{_CREATES})", r"new (?:\w+ )?(?:file|script|module)", _WISH)
_WH_WORD = _phrases("what|which|where|why|who|how")
_QUESTION = _phrases(_WH_WORD.pattern, "when|is|are|do|does|did|should|can|could|would")
_HANDS_OFF = _phrases(r"(?:don't|do not|without) (?:chang|edit|modify|touch)\w* (?:any\w*|it)")
_DATA = "csv|tsv|xlsx?|ods|parquet"
_SUFFIXES = (
    f"{_DATA}|c|cfg|conf|cpp|cs|css|docx|go|h|html|ini|ipynb|java|js|json|jsx|kt|log|lua|md|pdf|php"
    "|png|py|rb|rs|rst|sh|sql|toml|ts|tsx|txt|xml|yaml|yml"
)
# Node.js and its kin are not files, and nor is console.log.
_FILE_NAME = re.compile(
    rf"(?<![\w/.:~-])(?![A-Z][a-z]+\.js|console\.)[\w./~-]+\.(?:{_SUFFIXES})\b(?![.(]\w)"
)
_WHERE = _phrases(
    r"where .{1,60} (?:defined|declared|called|used|set|mentioned|configured|imported)",
    r"(?:which|what|any) (?:\w+ )?(?:files?|modules?|scripts?) (?!system|format|extension|type)\w+",
    r"the (?:class|function|method|variable|constant) (?!(?:of|that|to|in|for|is) )\w+",
    r"files? (?:that|which) (?:mentions?|contains?|defines?|uses?|has|have)|(?:in|search) the code",
)
_OURS = _phrases(
    r"(?:th(?:is|ese|e)|my|our|any|all|both|every|each|many) (?:\w+ ){0,2}(?:files?|folders?"
    r"|director(?:y|ies)|project|repo|repository|codebase|workspace|tests?|logs?|config|settings"
    r"|dataset|spreadsheet|script)(?! (?:system|format|extension|type))",
    r"(?:do|does|are|did) (?:we|our)|(?:run|execute) (?:it|the|this|my)|(?:in|are|is) here"
    r"|is there an? \S+ (?:file|folder)",
    r"(?:this|my|our) (?:code|app|program)",
    r"(?:an?|new|empty) (?:file|folder|directory) (?:called|named)",
)
_EVERYWHERE = _phrases(
    r"everywhere|throughout|wherever|across|rename (?:the )?(?:function|class|method|variable)",
    r"(?:all|every|each|both) (?:\w+ ){0,2}"
    r"(?:files?|uses?|occurrences?|references?|places?|callers?)",
)
_CODE = re.compile(r"[A-Za-z]_\w|\b[a-z]+[A-Z]\w|\bthe \S+ (?:class|function|method|variable)\b")
_PROGRAM = _phrases(r"script|program|function|\w+\.(?:c|cpp|go|java|js|lua|php|py|rb|rs|sh|ts)")
_ADDS_CODE = _phrases(
    r"(?:add|put|write|append|create) (?:an?|another) (?:\w+ ){0,2}(?:function|class)"
)
_RUN = _phrases(r"run|running|execute|prints?|output|count|how (?:many|big|large)|pass(?:es)?|git")
_FIGURE = _phrases(r"total|sum|add up|average|mean|median|most|highest|lowest|how many")
_FAILURE = _phrases(r"fail\w*|crash\w*|pass(?:es|ing)?|traceback|exception|throws?|raises")
_GENERAL = _phrases(
    r"(?:\w+(?: \w+){0,3}[,:] )?what(?: does .{1,40} (?:mean|stand for)"
    r"|(?:'s| is| are) (?:an?|the difference))",
    r"how (?:do|can|would) (?:i|you|one)|hi|hello(?![.\w]\w)|hey",
)
_THANKS = _phrases(r"(?:thanks|thank you|great|perfect|good|nice|ok)[^?]*$")
_COMMON_NAMES = {"main", "index", "test", "tests", "data", "time", "list", "type", "types", "file"}
_PUTS_OFF = _phrases(
    r"(?:don't|do not|cannot|can't|(?:un|not )able to) (?:\w+ ){0,3}(?:access|see|view|read|run)",
    r"(?:please|could you) (?:provide|share|paste) (?:\w+ ){0,2}(?:contents?|files?|code|data)",
    r"(?:i will|i'll|let me|i(?: am|'m) going to|i (?:would )?need to) (?:\w+ )?"
    r"(?:read|open|search|run|edit|modify|update|inspect|look at|check the)",
    r"i(?: have|'ve) (?:\w+ )?(?:changed|updated|edited|modified|created|renamed|deleted|saved)",
)
_DECLINES = _phrases(
    r"already|no (?:\w+ )?(?:such|errors?|mistakes?|typos?)|no (?:changes?|need)|nothing to",
    r"\w*(?:not|n't) (?:be )?(?:exist|found|find)|\w+\?\s*$",
)


class Intent:
    """What a user's message asks for. `paths` are some of those in the workspace."""

    def __init__(self, message: str, paths: Sequence[str]) -> None:
        # What was pasted or piped in follows the user's own words.
        own = re.split(r"\n\s*\n|```", message.strip()[:_LONGEST], maxsplit=1)[0]
        text = self.text = own.replace("’", "'")
        sentences = re.split(r"(?<=[.!?])\s+|\n", text)
        orders = [each for each in sentences if not _is_question(each)]
        written = _FILE_NAME.findall(text)
        self.listed = named_in(text, paths)
        """The paths that it names, and that are known to be there."""
        self.paths = self.listed + [w for w in written if not any(_is(p, w) for p in self.listed)]
        self.is_question = not orders or bool(_HANDS_OFF.search(text))
        self.changes = not self.is_question and any(map(_CHANGE.search, orders))
        self.creates = self.changes and any(map(_CREATE.search, orders))
        self.writes_code = self.creates and not self.listed and bool(_PROGRAM.search(text))
        self.adds_code = self.changes and bool(_ADDS_CODE.search(text))
        self.is_everywhere = bool(_EVERYWHERE.search(text))
        self.runs = bool(_RUN.search(text))
        self.computes = bool(_FIGURE.search(text)) and any(map(is_table, self.paths or paths))
        self.reports_failure = bool(_FAILURE.search(text))
        seeks = self.changes != self.creates or text.lower().startswith(("where", "find"))
        points_at_code = bool(_WHERE.search(text) or (seeks and _CODE.search(text)))
        self.searches = not written and (self.is_everywhere or (points_at_code and not self.listed))
        # Above pasted text, "this file" means that text.
        is_bare = len(message) - len(text) < _PASTED
        is_ours = is_bare and (points_at_code or bool(_OURS.search(text)))
        spells_a_path = any("." in path and path.rpartition("/")[2] in text for path in self.paths)
        self.is_general = bool(_GENERAL.match(text)) and not (
            sentences[1:] or is_ours or spells_a_path
        )
        """It is a greeting, or a question of the kind that a textbook answers."""
        is_idle = self.is_general or (_THANKS.match(text) and not self.changes)
        self.is_work = not is_idle and bool(
            is_ours or self.paths or self.computes or (self.changes and self.is_everywhere)
        )
        """It is about the workspace."""

    def requests(self, tool_name: str) -> bool:
        """Whether it asks for that tool. A name such as "python" is also an ordinary word."""
        use = r"(?<!n't )(?<!not )(?<!never )(?<!without )(?:use|using|call|run|ask|try|with|via)"
        named = rf"{use} (?:the |your )?`?{tool_name}`?" + (" tool" if tool_name.isalpha() else "")
        return tool_name.lower() in self.text.lower() and bool(_phrases(named).search(self.text))


def named_in(text: str, paths: Sequence[str]) -> list[str]:
    """The paths whose names are in the text, or else their stems: `orders` for orders.csv."""
    words = {word.rstrip(".").lower() for word in re.findall(r"[\w.-]+", text)}
    names = {path: PurePosixPath(path.lower()) for path in paths if not path.endswith("/")}
    stems = {word for word in words if len(word) > 3} - _COMMON_NAMES
    whole = [path for path, name in names.items() if name.name in words and "." in name.name]
    return whole or [path for path, name in names.items() if name.stem in stems]


def imported_by(source: str, paths: Sequence[str]) -> list[str]:
    """The paths whose stems stand in the source's lines of imports."""
    lines = re.findall(r"(?m)^.*\b(?:import|require|include|use)\b.*$", source)
    words = set(re.findall(r"\w+", " ".join(lines)))
    return [path for path in paths if PurePosixPath(path).stem in words and path[-1] != "/"]


def is_table(path: str) -> bool:
    return bool(re.search(rf"\.(?:{_DATA})$", path, re.IGNORECASE))


def is_test(path: str) -> bool:
    return bool(re.search(r"(?:^|[/_.-])(?:tests?|specs?|check)(?:[/_.-]|$)", path, re.IGNORECASE))


def puts_off(reply: str) -> bool:
    """Whether a reply says that it will act, has acted or cannot act."""
    return bool(_PUTS_OFF.search(reply))


def declines(reply: str) -> bool:
    """Whether a reply finds nothing to do, or asks the user something."""
    return bool(_DECLINES.search(reply))


def _is_question(sentence: str) -> bool:
    """A polite order does not count."""
    if not sentence.endswith("?"):
        return bool(_WH_WORD.match(sentence)) and not _CHANGE.search(sentence)
    order = _CHANGE.search(sentence)
    return not order or (bool(_QUESTION.match(sentence)) and " you " not in order[0])


def _is(path: str, written: str) -> bool:
    return f"/{path}".lower().endswith("/" + written.removeprefix("./").lower())
