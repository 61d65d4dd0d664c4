"""What was read from an attachment: its passages, their index and its images.

Each index is a small SQLite file beside its blob. So indexing never holds up the main database,
deleting leaves no trace in an index, and one that is missing is simply made again.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from agentdesk.domain.errors import StoreError
from agentdesk.store.query import indexable
from agentdesk.system.files import cannot_use, cannot_write

VERSION = 2
"""Part of a reading's name. Raise it when readings must be made anew."""
_SCHEMA = """
PRAGMA journal_mode = OFF;
BEGIN;
CREATE TABLE facts (tokens INTEGER NOT NULL, notes TEXT NOT NULL, incomplete INTEGER NOT NULL);
CREATE TABLE pictures (data BLOB NOT NULL);
CREATE TABLE passages (
    number INTEGER PRIMARY KEY, label TEXT, line INTEGER, opens INTEGER, header TEXT, text TEXT
);
CREATE VIRTUAL TABLE words USING fts5 (text, content = '', tokenize = 'porter ascii');
-- It is written once, so merging as it grows would only cost time.
INSERT INTO words (words, rank) VALUES ('automerge', 0), ('crisismerge', 64);
"""
_MOST_MATCHES = 2000


class Passage(NamedTuple):
    """The passages of a section, joined, are exactly its text."""

    number: int
    """From 1, through the whole file."""
    label: str
    line: int
    """Where it starts in its section, from 1."""
    opens: bool
    """It is the first of its section."""
    header: str
    """The first row of the table that it starts in the middle of."""
    text: str


class DocumentIndex:
    """One stored file's passages and images, ready to be searched."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(
        self,
        batches: Iterable[Sequence[Passage]],
        pictures: Iterable[bytes],
        tokens: int,
        notes: list[str],
        incomplete: bool,
    ) -> None:
        """The file appears whole or not at all."""
        partial = self.path.with_name(f"{self.path.name}.{os.urandom(4).hex()}.tmp")
        try:
            partial.touch(mode=0o600)
            with closing(sqlite3.connect(partial)) as db:
                db.executescript(_SCHEMA)
                facts = tokens, json.dumps(notes), incomplete
                db.execute("INSERT INTO facts VALUES (?, ?, ?)", facts)
                db.executemany("INSERT INTO pictures VALUES (?)", zip(pictures))
                for batch in batches:
                    db.executemany("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?)", batch)
                    words = [(each.number, _words(each)) for each in batch]
                    db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", words)
                db.commit()
            partial.replace(self.path)
        except OSError as error:
            raise cannot_write(self.path, error) from error
        except sqlite3.OperationalError as error:
            raise cannot_use(self.path, error) from error
        finally:
            partial.unlink(missing_ok=True)

    def facts(self) -> tuple[int, list[str], bool]:
        """About how many tokens the text takes, what was not read, and whether that was pages."""
        with self._open() as db:
            tokens, notes, incomplete = db.execute("SELECT * FROM facts").fetchone()
        return tokens, json.loads(notes), bool(incomplete)

    def pictures(self) -> list[bytes]:
        with self._open() as db:
            return [row[0] for row in db.execute("SELECT data FROM pictures")]

    def length(self) -> int:
        with self._open() as db:
            return db.execute("SELECT max(number) FROM passages").fetchone()[0] or 0

    def passages(self, first: int = 1, count: int = -1) -> Iterator[Passage]:
        with self._open() as db:
            query = "SELECT * FROM passages WHERE number >= ? ORDER BY number LIMIT ?"
            yield from map(Passage._make, db.execute(query, (first, count)))

    def matches(self, phrases: Sequence[str]) -> list[tuple[int, dict[int, float]]]:
        """For each phrase of plain words: how many passages have it, and the best by number."""
        counting = "SELECT count(*) FROM words(?)"
        ranking = "SELECT rowid, -rank FROM words(?) ORDER BY rank LIMIT ?"
        with self._open() as db:
            return [
                (
                    db.execute(counting, (f'"{phrase}"',)).fetchone()[0],
                    dict(db.execute(ranking, (f'"{phrase}"', _MOST_MATCHES))),
                )
                for phrase in phrases
            ]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?immutable=1", uri=True)) as db:
                yield db
        except sqlite3.DatabaseError as error:
            self.path.unlink(missing_ok=True)
            raise StoreError(
                f"Cannot use {self.path}: {error}.", "Try again, and the file is read anew."
            ) from error


def _words(passage: Passage) -> str:
    """Line by line, because a line of plain ASCII needs no work."""
    text = f"{passage.label}\n{passage.text}"
    return text if text.isascii() else " ".join(map(indexable, text.split("\n")))
