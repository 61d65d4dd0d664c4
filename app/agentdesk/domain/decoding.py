"""Bytes of unknown encoding, as text."""

import codecs
from dataclasses import dataclass, field

_UNLIKELY = (
    *("hz", "utf-7"),  # Plain ASCII such as `~{name~}` would pass for these.
    # Rare code pages, which a short Windows file with a euro sign would pass for.
    *("cp720", "cp737", "cp855", "cp856", "cp862", "cp864", "cp869", "cp1006", "cp1125"),
)
_CLOSE = 0.02
"""An encoding that scores within this of the best may as well be the right one."""
_HEAD_START = {"Windows-1252": 0.01}
"""A line or two scores next to nothing in any encoding, and this one is by far the commonest."""
_MARK = "\ufffd"


@dataclass(frozen=True, slots=True)
class DecodedText:
    """Text, and the codec that it was read with. No codec in use yields a lone surrogate."""

    text: str
    encoding: str
    notes: list[str] = field(default_factory=list)
    """One that names the encoding, if that is a guess which may well be wrong."""


def decode_with_notes(data: bytes) -> DecodedText | None:
    """None if the bytes are not text."""
    import chardet

    sample = _without_strays(data)
    results = chardet.detect_all(
        sample.replace(b"\x1b[", b" ["),  # a coloured log would count as binary
        ignore_threshold=True,
        max_bytes=len(data) or 1,  # the first byte past ASCII may be the last of the file
        prefer_superset=True,
        exclude_encodings=_UNLIKELY,
    )
    scores = {each["encoding"] or "": each["confidence"] for each in reversed(results)}
    if not (best := max(scores, key=lambda name: scores[name] + _HEAD_START.get(name, 0))):
        return None
    text = data.decode(best, "replace")
    rivals = (name for name in scores if name != best and scores[name] > scores[best] - _CLOSE)
    if sample is not data:
        doubt = f"Bytes that do not fit it are shown as {_MARK}."
    elif any(data.decode(name, "replace") != text for name in rivals if name):
        doubt = "Accents and signs may be wrong."
    else:
        return DecodedText(text, best)
    return DecodedText(text, best, [f"The encoding, {best}, is a guess. {doubt}"])


def decode_text(data: bytes) -> str | None:
    """None if the bytes are not text."""
    return found.text if (found := decode_with_notes(data)) else None


def text_encoding(data: bytes) -> str | None:
    """The codec that `decode_text` reads the bytes with, for writing them back."""
    return found.encoding if (found := decode_with_notes(data)) else None


def _without_strays(data: bytes) -> bytes:
    """What is mostly UTF-8 without its invalid bytes, since one makes chardet rule UTF-8 out."""
    if data.isascii() or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data
    text = data.decode("utf-8", "replace")
    strays = text.count(_MARK) - data.count(_MARK.encode())
    valid = len(text) - len(text.encode("ascii", "ignore")) - strays
    if strays and (valid >= strays or data.startswith(codecs.BOM_UTF8)):
        return data.decode("utf-8", "ignore").encode()
    return data
