"""What a program has given a session: parameters for its tools, and the schema of an answer."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import wraps
from typing import Any

from agentdesk.store.database import Database

_LAST_PROMPT = (
    "coalesce((SELECT id FROM branch JOIN messages ON id = message_id WHERE branch.session_id = ?1"
    " AND role = 'user' AND kind IN ('message', 'generated') ORDER BY branch.depth DESC LIMIT 1),"
    " 0)"
)


def _then_saving(change: Callable[..., Any]) -> Any:
    @wraps(change)
    def changing(self: "Parameters", /, *arguments: Any, **keywords: Any) -> Any:
        result = change(self, *arguments, **keywords)
        self.save()
        return result

    return changing


class Parameters(dict[str, Any]):
    """One session's parameters: a dict that stores each change.

    A value that would not come back from JSON as it is, such as a secret, stays in memory.
    """

    def __init__(self, database: Database, session_id: str) -> None:
        self._db = database
        self._session_id = session_id
        self._row: tuple[str, ...] = ("{}", "[]")
        """As it was last read or written."""
        self.lacking: frozenset[str] = frozenset()
        """The names of the values that stayed in the memory of another process."""

    __setitem__ = _then_saving(dict.__setitem__)
    __delitem__ = _then_saving(dict.__delitem__)
    __ior__ = _then_saving(dict.__ior__)
    clear = _then_saving(dict.clear)
    pop = _then_saving(dict.pop)
    popitem = _then_saving(dict.popitem)
    setdefault = _then_saving(dict.setdefault)
    update = _then_saving(dict.update)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a plain dict."""
        return dict, (dict(self),)

    @property
    def stored(self) -> str:
        """The values that are in the store, as JSON."""
        return self._row[0]

    def replace(self, values: Mapping[str, Any]) -> None:
        self._become(dict(values))
        self.save()

    def save(self) -> None:
        """Store what has changed, also inside a value."""
        self.lacking = self.lacking.difference(self)
        stored = {name: value for name, value in self.items() if _survives_json(name, value)}
        unstored = sorted(map(str, self.lacking.union(self).difference(stored)))
        if (row := (json.dumps(stored), json.dumps(unstored))) != self._row:
            statement = "REPLACE INTO parameters SELECT id, ?, ? FROM sessions WHERE id = ?"
            self._db.change(statement, *row, self._session_id)
            self._row = row

    def load(self) -> None:
        """Take in what another process has stored."""
        query = "SELECT data, unstored FROM parameters WHERE session_id = ?"
        for row in self._db.rows(query, self._session_id):
            if tuple(row) != self._row:
                self._row, (stored, unstored) = tuple(row), map(json.loads, row)
                held = {k: v for k, v in self.items() if not _survives_json(k, v)}
                self._become(stored | {name: held[name] for name in unstored if name in held})
                self.lacking = frozenset(unstored).difference(self)

    def _become(self, values: dict[str, Any]) -> None:
        super().clear()
        super().update(values)


def _survives_json(name: str, value: object) -> bool:
    with suppress(TypeError, ValueError, RecursionError):
        return bool(json.loads(json.dumps({name: value})) == {name: value})
    return False


class ParameterTable:
    """The sessions' stored parameters."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._known: dict[str, Parameters] = {}

    def of(self, session_id: str) -> Parameters:
        """The one object for that session, in step with the store."""
        parameters = self._known.setdefault(session_id, Parameters(self._db, session_id))
        parameters.save()
        parameters.load()
        return parameters

    def save(self, session_id: str) -> None:
        """Store the changes that were made inside its values."""
        if session_id in self._known:
            self._known[session_id].save()

    def copy(self, source_id: str, target_id: str) -> None:
        source, target = self.of(source_id), self.of(target_id)
        target.lacking = source.lacking
        target.replace(source | json.loads(source.stored))

    def forget(self, session_id: str) -> None:
        self._known.pop(session_id, None)


class OutputSchemas:
    """A schema belongs to the last prompt of the current branch, so the next one is free of it."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def current(self, session_id: str) -> dict[str, Any] | None:
        query = (
            f"SELECT data FROM output_schemas WHERE session_id = ?1 AND prompt_id = {_LAST_PROMPT}"
        )
        data = self._db.value(query, session_id)
        return json.loads(data) if data else None

    def keep(self, session_id: str, schema: dict[str, Any]) -> None:
        statement = f"REPLACE INTO output_schemas VALUES (?1, {_LAST_PROMPT}, ?2)"
        self._db.change(statement, session_id, json.dumps(schema))
