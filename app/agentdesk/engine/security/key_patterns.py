"""Telling keys and passwords from other text: by their shape, or by the name they are set to."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

Sighting = tuple[str, str]
"""The text to look for, and the key at its end. A weak key is looked for with its name."""

_STEP = 2**18
_PREFIXED = {
    start: re.compile(rf"{start}(?<![^\\][A-Za-z0-9]{start})(?<!\w[_-]{start})(?:{rest})", re.ASCII)
    # A pattern each, since plain letters are searched for many times faster than alternatives.
    for start, rest in {
        "sk-": r"(?=[\w-]{0,60}?[A-Za-z0-9]{20})[\w-]{20,}",
        "sk_": r"(?:live|test)_[A-Za-z0-9]{16,}",
        "rk_live_": r"[A-Za-z0-9]{16,}",
        "whsec_": r"[A-Za-z0-9]{24,}",
        "gh": r"[pousr]_[A-Za-z0-9]{30,}",
        "github_pat_": r"\w{30,}",
        "glpat-": r"[\w-]{20,}",
        "xox": r"[abeprs]-\d[\w-]{10,}",
        "AKIA": r"[A-Z0-9]{16}\b",
        "ASIA": r"[A-Z2-7]{16}\b",
        "AIza": r"[\w-]{35,}",
        "AGE-SECRET-KEY-1": r"[A-Z0-9]{50,}",
        "GOCSPX-": r"[\w-]{20,}",
        "ya29": r"\.[\w-]{30,}",
        "hf_": r"[A-Za-z0-9]{30,}",
        "gsk_": r"[A-Za-z0-9]{40,}",
        "xai-": r"[A-Za-z0-9]{40,}",
        "npm_": r"[A-Za-z0-9]{36,}",
        "pypi-AgE": r"[\w-]{40,}",
        "SG": r"\.[\w-]{22}\.[\w-]{43}",
        "dop_v1_": r"[0-9a-f]{64}",
        "shpat_": r"[0-9a-f]{32}",
        "hvs": r"\.[\w-]{24,}",
        "eyJ": r"[\w-]{8,2000}+\.eyJ[\w-]{8,}+\.[\w-]{16,}",
    }.items()
}
_INTRODUCED = {
    start: re.compile(rf"{re.escape(start)}[\"' =:]*+([\w+/.~-]{{16,}}=*)", re.ASCII)
    for start in (
        *("Bearer ", "hooks.slack.com/services/", "AccountKey="),
        *("secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey"),
    )
}
_LOGIN = re.compile(r"://([^\s:/@\"'<>]{0,200}):(?!\d+[?#,;])([^\s/\"'<>]{1,200})@")
_PRIVATE_KEY = re.compile(
    r"""BEGIN[ A-Z0-9]{1,20}PRIVATE[ ]KEY(?:[ ]BLOCK)?-----
        (?= \r?\n | \\[nr] | ["',+\s]{,80}[\w+/]{20} ) (.{,10000}?) (?:-----|\Z)""",
    re.VERBOSE | re.DOTALL,
)
_RUN = re.compile(r"(?<!\\)[A-Za-z0-9][\w+/-]{19,}=*", re.ASCII)
_CERTIFICATE = re.compile(r"-----BEGIN (?:CERTIFICATE|PUBLIC KEY)-----[^-]*")

_QUOTED = re.compile(
    r"""(?<![\w.-]) (?P<name>[\w.-]{2,80}) ["'\]]* [ \t]* (?::[ ]*str[ ]*=|=>|[=:,]|[ ]) [ \t]*
        (?= (?P<quote>["']) (?P<value>(?:\\.|(?!(?P=quote))[^\\\n]){1,2000}+) (?P=quote) )""",
    re.VERBOSE,
)
_BARE = re.compile(
    r"""(?m) ^[ \t#;-]*+ (?:export[ ]+|//\S*:)? (?P<name>[\w.-]{2,80}) [ \t]*(?:=|:[ ])[ \t]*
        (?P<value>[^\s"'{\[|>]\S*+(?:[ ](?![#])\S++)*+)""",
    re.VERBOSE,
)
_UNNAMED = re.compile(
    r"""(?m) \bpassword[ ](\S+)\r?$ | ^[^\s:]+:(?:\d+|\*):[^\s:]+:[^\s:]+:(\S+)\r?$
      | \A([^\s=:]+)\s*\Z""",
    re.VERBOSE,
)
"""A password in `.netrc`, in `.pgpass`, and as all that a file holds."""
_SECRET_NAME = re.compile(
    r"""(?x) (?: pass(?:word|wd|phrase) | secret | credential | (?:token|key)(?![a-z])
               | (?<![a-z])(?:pass|pw|auth|pat|salt|keys)(?![a-z]) | [_.-]pwd )
        (?! .* (?<![a-z])
            (?:ur[il]|endpoint|host|port|path|file|dir|sock|name|user|username|email|id|type|mode
              |method|provider|backend|header|prefix|algorithm|length|limit|ttl|timeout|expiry
              |minutes|seconds|days|enabled|required|region|env|ref|store|helper)$ )"""
)
_WORDS = re.compile(r"(?:[_. -]?(?:[A-Z]?[a-z]++|[A-Z]++)(?![A-Za-z]))*+\d*")
_STAND_IN = re.compile(
    r"""(?ix) \$[a-z_]+ | .*(?:\$[{(]|\{\{|%[(s]|xxxx|\*\*\*|\.\.\.|\[hidden-key:).* | [<{].*[>}]
      | (?:your|my|the|db)?[_-]?(?:pass(?:word|wd)?|pwd?|secret|token|(?:api[_-]?)?key)
      | your[_ -].* | change[_-]?(?:me|this) | true|false|yes|no|on|off|none|null | .{,3}"""
)
_PATH = re.compile(r"(?:[~.]*|[A-Z]:)[/\\][\w./\\-]*")
_NOT_BY_HAND = re.compile(r"(?=\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z].?[A-Z])")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def holds(text: str, word: str) -> bool:
    """`word in text`, in steps, between which a huge text lets the screen's thread run."""
    if len(text) <= _STEP:
        return word in text
    starts = range(0, len(text), _STEP)
    return any(text.find(word, start, start + _STEP + len(word)) >= 0 for start in starts)


def by_shape(text: str) -> Iterator[tuple[int, int]]:
    """Where the keys are that are plain to see in any text."""
    for start, pattern in _PREFIXED.items():
        if holds(text, start):
            yield from (key.span() for key in pattern.finditer(text) if "xxxxxx" not in key[0])
    for start, pattern in _INTRODUCED.items():
        if holds(text, start):
            yield from (key.span(1) for key in pattern.finditer(text) if _is_random(key[1]))
    for block in _PRIVATE_KEY.finditer(text):
        lines = _RUN.finditer(text, *block.span(1))
        yield from (line.span() for line in lines if _is_random(line[0]))
    for login in _LOGIN.finditer(text):
        if login[2] != login[1] and not _STAND_IN.fullmatch(login[2]):
            yield login.span(2)


def in_setting(name: str, value: str, written: str) -> Iterator[Sighting]:
    """The key in a variable or a setting. `written` runs from its name to its value's end."""
    for _, password in _LOGIN.findall(value):
        if not _STAND_IN.fullmatch(password):
            yield from ((key, key) for key in (password, unquote(password)) if _is_unusual(key))
    if not _SECRET_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()):
        return
    if _STAND_IN.fullmatch(value) or (_PATH.fullmatch(value) and not _is_random(value)):
        return
    if _is_unusual(value):
        yield value, value
    elif written != value:
        yield written, value


def in_secret_file(text: str, is_code: bool) -> Iterator[Sighting]:
    """The keys in a file that is there to hold some, apart from settings such as a host name."""
    # In code, what has no quotes is an expression.
    for pattern in (_QUOTED,) if is_code else (_QUOTED, _BARE):
        for found in pattern.finditer(text):
            written = text[found.start("name") : found.end("value")]
            yield from in_setting(found["name"], found["value"], written)
    for found in () if is_code else _UNNAMED.finditer(text):
        yield from in_setting("password", found[found.lastindex or 0], found[0].strip())
    for run in _RUN.findall(_CERTIFICATE.sub("", text)):
        # It may be Base64, or a URL's path that ends in a key.
        parts = (run, run.rpartition("/")[2])
        yield from ((part, part) for part in parts if len(part) >= 20 and _is_random(part))


def _is_unusual(value: str) -> bool:
    """Ordinary text and code are unlikely to hold it, so it can be hidden wherever it is."""
    return len(value) >= (16 if _WORDS.fullmatch(value) else 8)


def _is_random(value: str) -> bool:
    """It has a stretch that no one would write by hand, unlike a path or a model's name."""
    stretches = re.findall(r"[A-Za-z0-9]{12,}", value)
    return any(len(_NOT_BY_HAND.findall(s)) >= 3 for s in stretches) or bool(_UUID.fullmatch(value))
