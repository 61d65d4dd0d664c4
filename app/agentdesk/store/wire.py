"""What went over the wire for each message.

Turns are kept in chains, where each is named by a digest of itself and all before it. So a request
that extends an earlier one, on any branch and from any process, adds only its new turns.
"""

from collections.abc import Callable, Iterator, Sequence
from hashlib import blake2b
from itertools import islice
from typing import NamedTuple

from agentdesk.domain.wire import WireTurn
from agentdesk.store.database import Database

_DIGEST_BYTES = 16
_BATCH = 500
_INSERT = "INSERT OR IGNORE INTO wire_turns VALUES (?, ?, ?, ?, ?)"
_CHAIN = """
WITH RECURSIVE chain (place, parent, role, text) AS (
    SELECT 0, parent, role, text FROM wire_turns WHERE session_id = :session AND digest = :last
    UNION ALL
    SELECT place - 1, earlier.parent, earlier.role, earlier.text FROM chain
    JOIN wire_turns AS earlier ON session_id = :session AND digest = chain.parent
)
SELECT role, text FROM chain ORDER BY place
"""


class Chain(NamedTuple):
    digests: Sequence[bytes]
    turn_at: Callable[[int], WireTurn]
    """Asked only for the turns that are not stored yet."""


def digest(parent: bytes, turn: WireTurn) -> bytes:
    data = b"%b\0%b\0%b" % (parent, turn.role.encode(), turn.text.encode())
    return blake2b(data, digest_size=_DIGEST_BYTES).digest()


class WireTable:
    """The recorded requests and replies."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def save(self, session_id: str, message_id: int | None, chains: Sequence[Chain]) -> None:
        rows = self._new_rows(session_id, chains)
        # Other writers get their turn between batches. A chain's beginning is valid by itself.
        while len(batch := list(islice(rows, _BATCH))) == _BATCH:
            with self._db.write() as connection:
                connection.executemany(_INSERT, batch)
        with self._db.write() as connection:
            connection.executemany(_INSERT, batch)
            ends = b"".join(chain.digests[-1] for chain in chains if chain.digests)
            self._db.change("REPLACE INTO wire VALUES (?, ?, ?)", session_id, message_id, ends)

    def read(self, session_id: str, message_id: int | None) -> list[WireTurn]:
        query = "SELECT ends FROM wire WHERE session_id = ? AND message_id = ?"
        ends = self._db.value(query, session_id, message_id) or b""
        lasts = (ends[n : n + _DIGEST_BYTES] for n in range(0, len(ends), _DIGEST_BYTES))
        with self._db.connection() as connection:
            return [
                WireTurn(*row)
                for last in lasts
                for row in connection.execute(_CHAIN, {"session": session_id, "last": last})
            ]

    def _new_rows(self, session_id: str, chains: Sequence[Chain]) -> Iterator[tuple[object, ...]]:
        for digests, turn_at in chains:
            start = len(digests)
            while start and not self._has(session_id, digests[start - 1]):
                start -= 1
            for n in range(start, len(digests)):
                yield session_id, digests[n], digests[n - 1] if n else None, *turn_at(n)

    def _has(self, session_id: str, name: bytes) -> bool:
        query = "SELECT 1 FROM wire_turns WHERE session_id = ? AND digest = ?"
        return bool(self._db.value(query, session_id, name))
