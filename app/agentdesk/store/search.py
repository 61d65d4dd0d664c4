"""The full-text index of messages, and searching it.

FTS5 before SQLite 3.42 keeps the words of a deleted row, so the only sure way to forget is to
build the index again. It is therefore cut into shards, each for a range of message ids, that are
quick to rebuild. A search reads them from the newest until it has enough to rank.
"""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby

from agentdesk.domain.sessions import IS_LISTED
from agentdesk.domain.text import fold
from agentdesk.store.database import Database, for_each, paced_write
from agentdesk.store.liveness import Liveness
from agentdesk.store.query import Query, indexable

SHARD_SIZE = 8192
CANDIDATES = 200
"""How many of the newest matches are ranked."""
SCANNED = 20_000
"""How many of the newest messages are read for a query with no word in it."""
_BATCH, _BATCH_CHARACTERS = 500, 500_000
_AT_ONCE = 100_000
"""Characters. Indexing more would hold up the screen."""
_FOUND = "messages.id, session_id, title, depth, messages.text"
_VISIBLE = f"deleted_at IS NULL AND (sessions.id = :session OR :session IS NULL AND {IS_LISTED})"


@dataclass(frozen=True, slots=True)
class Hit:
    """A hit in a title has no message and no depth. `ranges` are offsets into `snippet`."""

    session_id: str
    title: str
    message_id: int | None
    depth: int | None
    snippet: str
    ranges: tuple[tuple[int, int], ...]


class SearchIndex:
    """The full-text index of titles and messages."""

    def __init__(self, database: Database, liveness: Liveness) -> None:
        self._db = database
        self._liveness = liveness

    def add(self, message_id: int, text: str) -> None:
        """Index a message whose text will not change again. A huge one waits for `catch_up`."""
        if len(text) <= _AT_ONCE:
            self.add_many([(message_id, text)])

    def add_many(self, messages: Iterable[tuple[int, str]]) -> None:
        marking = "UPDATE messages SET indexed = 1 WHERE id = ? AND NOT indexed"
        with self._db.write() as connection:
            fresh = [
                (message_id, indexable(text))
                for message_id, text in messages
                if connection.execute(marking, (message_id,)).rowcount and text
            ]
            for shard, rows in groupby(fresh, lambda row: row[0] // SHARD_SIZE):
                connection.execute(
                    f"CREATE VIRTUAL TABLE IF NOT EXISTS message_index_{shard} USING fts5"
                    " (text, content = '', columnsize = 0, tokenize = 'ascii', prefix = '1 2 3')"
                )
                statement = f"INSERT INTO message_index_{shard} (rowid, text) VALUES (?, ?)"
                connection.executemany(statement, rows)

    def catch_up(self) -> None:
        """Index what a killed process or a cleared shard has left out."""
        while self._behind():
            with paced_write(self._db):
                self.add_many(self._behind())

    def shards_of(self, session_id: str) -> list[int]:
        query = "SELECT DISTINCT id / ? FROM messages WHERE session_id = ? ORDER BY 1 DESC"
        return [row[0] for row in self._db.rows(query, SHARD_SIZE, session_id)]

    def erase(self, session_id: str, shard: int) -> None:
        """Delete a session's messages in a shard, and empty that shard for `catch_up` to fill."""
        span = (shard * SHARD_SIZE, (shard + 1) * SHARD_SIZE - 1)
        table = f"message_index_{shard}"
        within = "id BETWEEN ? AND ? AND session_id {} ?"
        own, others = within.format("="), within.format("!=")
        with paced_write(self._db):
            # Marked as indexed, the session's own are passed over by any `catch_up` meanwhile.
            marking = f"UPDATE messages SET indexed = 1 WHERE {own} AND NOT indexed"
            self._db.change(marking, *span, session_id)
            query = f"SELECT id FROM messages WHERE {others} AND indexed"
            dropped = self._db.rows(query, *span, session_id)
            if shard in self._shards():
                self._db.change(f"INSERT INTO {table} ({table}) VALUES ('delete-all')")
        for_each(self._db, "UPDATE messages SET indexed = 0 WHERE id = ?", dropped)
        # These go last, so that a purge that is interrupted comes back to this shard.
        doomed = self._db.rows(f"SELECT id FROM messages WHERE {own}", *span, session_id)
        for_each(self._db, "DELETE FROM messages WHERE id = ?", doomed)

    def search(self, text: str, limit: int, session_id: str | None = None) -> list[Hit]:
        """Titles first, then whole words, then words that only begin with the last term."""
        query = Query(text)
        if not query.literal:
            return []
        self.catch_up()
        hits = self._titles(query, limit, session_id)
        seen, shards = set[int](), self._shards()
        if session_id:
            shards = [shard for shard in self.shards_of(session_id) if shard in shards]
        may_match = cache(partial(self._may_match, query))
        for expression in query.expressions or [""]:
            if len(hits) >= limit:
                break
            if expression:
                count = max(limit, CANDIDATES) + len(seen)
                rows = self._matching(expression, filter(may_match, shards), count, session_id)
            else:
                rows = self._containing(query.literal, max(limit, CANDIDATES), session_id)
            rows = [row for row in rows if row["id"] not in seen]
            seen.update(row["id"] for row in rows)
            rows.sort(key=lambda row: query.score(row["text"]), reverse=True)
            hits += [
                Hit(session, title, message_id, depth, *query.snippet(content.rstrip("\0")))
                for message_id, session, title, depth, content in rows[: limit - len(hits)]
            ]
        return hits

    def find(self, session_id: str, text: str) -> list[int]:
        """The depths on the current branch whose text contains `text`."""
        query = (
            "SELECT branch.depth, text FROM branch JOIN messages ON messages.id = message_id"
            " WHERE branch.session_id = ? ORDER BY branch.depth"
        )
        wanted = fold(text).strip()
        rows = self._db.rows(query, session_id) if wanted else []
        return [depth for depth, content in rows if wanted in fold(content)]

    def _behind(self) -> list[tuple[int, str]]:
        """Unindexed messages, except the replies that a living process may still be writing."""
        query = (
            "SELECT messages.id, text, iif(json_extract(data, '$.incomplete'), holder, NULL)"
            " FROM messages INDEXED BY messages_unindexed"
            " CROSS JOIN sessions ON sessions.id = session_id"
            " WHERE NOT indexed ORDER BY messages.id"
        )
        batch, size = [], 0
        with self._db.connection() as connection, closing(connection.execute(query)) as rows:
            for message_id, text, holder in rows:
                if not self._liveness.is_alive(holder):
                    batch.append((message_id, text))
                    size += len(text)
                if len(batch) == _BATCH or size > _BATCH_CHARACTERS:
                    break
        return batch

    def _shards(self) -> list[int]:
        query = "SELECT name FROM sqlite_schema WHERE name GLOB 'message_index_*[0-9]'"
        return sorted((int(row[0].split("_")[-1]) for row in self._db.rows(query)), reverse=True)

    def _titles(self, query: Query, limit: int, session_id: str | None) -> list[Hit]:
        """They take at most half of the places, so that they never crowd out the content."""
        # SQLite can fold a title only if it is ASCII.
        likely = "instr(lower(title), :clue) OR length(title) < length(CAST(title AS BLOB))"
        statement = (
            f"SELECT id, title FROM sessions WHERE ({likely}) AND {_VISIBLE} ORDER BY recency DESC"
        )
        hits: list[Hit] = []
        for session, title in self._rows(statement, session=session_id, clue=query.clue):
            if len(hits) >= (limit + 1) // 2:
                break
            if query.matches(title):
                hits.append(Hit(session, title, None, None, *query.snippet(title)))
        return hits

    def _may_match(self, query: Query, shard: int) -> bool:
        """A run of common words is slow to rule out, so that is done once, and oldest first."""
        probe = f"SELECT 1 FROM message_index_{shard}(?) LIMIT 1"
        return not query.sieve or bool(self._db.value(probe, query.sieve))

    def _matching(
        self, expression: str, shards: Iterable[int], count: int, session_id: str | None
    ) -> list[sqlite3.Row]:
        found = list[sqlite3.Row]()
        for shard in shards:
            statement = (
                f"SELECT {_FOUND} FROM message_index_{shard}(:expression) AS entries"
                " CROSS JOIN messages ON messages.id = entries.rowid"
                " CROSS JOIN sessions ON sessions.id = session_id"
                f" WHERE {_VISIBLE} ORDER BY entries.rowid DESC LIMIT :count"
            )
            left = count - len(found)
            found += self._rows(statement, expression=expression, session=session_id, count=left)
            if len(found) >= count:
                break
        return found

    def _containing(self, text: str, count: int, session_id: str | None) -> list[sqlite3.Row]:
        recent = f"messages.id > (SELECT max(id) FROM messages) - {SCANNED}"
        statement = (
            f"SELECT {_FOUND} FROM messages CROSS JOIN sessions ON sessions.id = session_id"
            f" WHERE {'session_id = :session' if session_id else recent}"
            f" AND instr(text, :text) AND {_VISIBLE} ORDER BY messages.id DESC LIMIT :count"
        )
        return self._rows(statement, text=text, session=session_id, count=count)

    def _rows(self, statement: str, **values: object) -> list[sqlite3.Row]:
        with self._db.connection() as connection:
            return connection.execute(statement, values).fetchall()
