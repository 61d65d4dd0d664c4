"""Generated input. What is slow to make is kept in the user's cache folder."""

import json
import random
import shutil
import time
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from itertools import accumulate
from pathlib import Path
from typing import Any
from zlib import crc32

from platformdirs import user_cache_path

CACHE = user_cache_path("agentdesk-bench") / "wide"
RARE = "needle"
"""In one message of a store, near its beginning."""
_COMMON = "the of and to a in that is it for this with there then they 北京很大 café"
_random = random.Random(1)


@cache
def _pool() -> list[str]:
    """Words as frequent as those of a real language are."""
    letters = "eeettaaooinnsshrdlcumwfgypbvk"
    words = _COMMON.split()
    words += ["".join(_random.choices(letters, k=_random.randint(3, 9))) for _ in range(50_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    return _random.choices(words, cum_weights=weights, k=1_000_000)


def _say(count: int) -> str:
    start = _random.randrange(len(_pool()) - count)
    return " ".join(_pool()[start : start + count])


def session_id(number: int) -> str:
    return f"big{number:07}"


def _cached(name: str, make: Callable[[Path], object]) -> Path:
    if not (folder := CACHE / name).exists():
        unfinished = CACHE / "unfinished"
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        make(unfinished)
        unfinished.rename(folder)
    return folder


def store(sessions: int, length: int) -> Path:
    """A database with that many sessions, each of `length` messages."""
    migrations = sorted((files("agentdesk.store") / "migrations").iterdir(), key=str)
    schema = crc32(b"".join(each.read_bytes() for each in migrations))
    name = f"store-{sessions}x{length}"
    for old in CACHE.glob(f"{name}-*"):
        if old.name != f"{name}-{schema}":
            shutil.rmtree(old)
    made = _cached(f"{name}-{schema}", lambda at: _fill(at / "agentdesk.db", sessions, length))
    return made / "agentdesk.db"


def _fill(path: Path, sessions: int, length: int) -> None:
    from agentdesk.store.store import Store

    filled, rows = Store(path), list[tuple[Any, ...]]()
    with filled.database.write() as connection:
        for number in range(sessions):
            name, when = session_id(number), time.time() - (sessions - number) * 600
            connection.execute(
                "INSERT INTO sessions (id, title, workspace, created_at, updated_at, recency)"
                " VALUES (?, ?, ?, ?4, ?4, ?4)",
                (name, f"{_say(5)} T{number}x", str(CACHE), when),
            )
            for depth in range(length):
                key, role = len(rows) + 1, ("user", "assistant")[depth % 2]
                text = f"{_say(60 if depth % 2 else 15)} {RARE * (key == 3)} S{number}M{depth}x"
                data = f'{{"created_at":{when}}}'
                rows.append((key, name, key - 1 if depth else None, depth, role, data, text))
        connection.executemany(
            "INSERT INTO messages (id, session_id, parent_id, depth, role, kind, data, text)"
            " VALUES (?, ?, ?, ?, ?, 'message', ?, ?)",
            rows,
        )
        connection.execute("INSERT INTO branch SELECT session_id, depth, id FROM messages")
        filled.index.add_many((row[0], row[-1]) for row in rows)
    filled.database.rows("PRAGMA wal_checkpoint(TRUNCATE)")


def tree(count: int) -> Path:
    """A project of empty files, twenty to a folder. The last to be listed is `zz_target.py`."""

    def make(root: Path) -> None:
        (root / ".gitignore").write_text("*.pyc\n*.log\nbuild/\ndist/\n.env\nnode_modules/\n")
        for number in range(count // 20):
            folder = root / f"package{number // 100:03}" / f"module{number:05}"
            folder.mkdir(parents=True)
            for each in range(20):
                (folder / f"source_{number}_{each}.py").touch()
        (folder / "zz_target.py").touch()

    return _cached(f"tree-{count}", make)


def chatgpt_export(megabytes: int) -> Path:
    def make(folder: Path) -> None:
        with (folder / "conversations.json").open("w") as file:
            number = 0
            while file.tell() < megabytes * 10**6:
                file.write(("," if number else "[") + json.dumps(_conversation(number)))
                number += 1
            file.write("]")

    return _cached(f"chatgpt-{megabytes}", make) / "conversations.json"


def _conversation(number: int) -> dict[str, Any]:
    keys = [f"{number:018}-{depth:017}" for depth in range(40)]
    mapping = {}
    for depth, key in enumerate(keys):
        message = {
            "id": key,
            "author": {"role": ("user", "assistant")[depth % 2], "name": None, "metadata": {}},
            "create_time": 1.7e9 + number * 100 + depth,
            "content": {"content_type": "text", "parts": [_say(600 if depth % 2 else 60)]},
            "status": "finished_successfully",
            "metadata": {"model_slug": "gpt-4o", "citations": [], "request_id": key},
            "recipient": "all",
        }
        parent, children = keys[depth - 1] if depth else None, keys[depth + 1 : depth + 2]
        mapping[key] = {"id": key, "message": message, "parent": parent, "children": children}
    return {"id": keys[0], "title": _say(5), "mapping": mapping, "current_node": keys[-1]}
