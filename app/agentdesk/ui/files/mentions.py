"""@paths in a message."""

import re

_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|(\S{1,500}))')


def mentions(text: str) -> list[str]:
    """What each @ names, without the punctuation of the sentence around it."""
    if "@" not in text:  # Far quicker than the pattern, over a long paste.
        return []
    found = (match[1] or match[2].rstrip(".,;:!?)") for match in _MENTION.finditer(text))
    return list(dict.fromkeys(filter(None, found)))


def mention_of(path: str) -> str:
    """As completion writes it. A folder's is left open, for what is inside it."""
    is_folder = path.endswith("/")
    if re.search(r"\s|[.,;:!?)]$", path):
        return f'@"{path}' + ('" ' if not is_folder else "")
    return f"@{path}" + (" " if not is_folder else "")
