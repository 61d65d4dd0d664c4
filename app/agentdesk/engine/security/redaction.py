"""The keys that this process knows of, and the placeholders that stand for them in tools' text."""

import hashlib
import os
import re
import stat
import threading
from collections.abc import Container, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from agentdesk.domain.decoding import decode_text
from agentdesk.domain.errors import ProviderError
from agentdesk.domain.files import SessionFile
from agentdesk.domain.specs import AgentSpec
from agentdesk.engine.security.api_keys import KEY_NAMES, key_from_command, named_variables
from agentdesk.engine.security.key_patterns import (
    Sighting,
    by_shape,
    holds,
    in_secret_file,
    in_setting,
)
from agentdesk.engine.security.secret_files import SecretFinder, is_code, is_public, is_secret
from agentdesk.store.agent_files import AgentFiles
from agentdesk.store.schema import holds_locks

PLACEHOLDER = re.compile(r"\[hidden-key:[0-9a-f]{6}\]")
_DUMMY = re.compile(r"(?i:(sk-)?(lm-studio|no[-_]key.*|not[-_](needed|required)|your[-_].*))")
"""What is given to a server that takes any key."""
_NO_SECRET = re.compile(rf".{{,7}}|[A-Za-z][a-z]{{,11}}|[A-Z]{{,12}}|{_DUMMY.pattern}")
"""Words and dummies. Ordinary text holds these too."""
_TELLING = 6
"""How much of a key's start is worth holding back."""
_ENDINGS = (*KEY_NAMES, "_TOKEN", "_SECRET")
_SHORTEST_SHAPE = len("://:1234@")
_MOST_FILES = 100
_LARGEST_FILE = 200_000
_MOST_IN_A_FILE = 500


class Redactor:
    """Hides keys and puts them back.

    A placeholder holds a digest, so that it means the same key in every process.
    """

    def __init__(self, agents: AgentFiles, database: Path | None = None) -> None:
        self._agents = agents
        self._database = database
        self._commands: set[str] = set()
        self._finder = SecretFinder()
        self._read: dict[Path, tuple[int, int]] = {}
        self._adding = threading.Lock()
        self._reading = threading.Lock()
        self.sightings: dict[str, str] = {}
        """Keys by the text to look for. It is replaced, not changed, as any thread may read it."""

    def add(self, keys: Iterable[str | None]) -> None:
        given = (key.strip() for key in keys if key)
        self.add_sightings((key, key) for key in given if not _NO_SECRET.fullmatch(key))

    def add_sightings(self, sightings: Iterable[Sighting]) -> None:
        new = dict(sightings)
        with self._adding:
            self.sightings = self.sightings | new

    def found(self, spec: AgentSpec, key: str | None) -> None:
        """The agent's key, once it has been looked up."""
        self.add([key])
        self._commands.add(spec.api_key_command or "")

    async def learn(self, spec: AgentSpec) -> None:
        """Before the agent's tools run, which on resuming is before its provider is made."""
        self.read_environment(named_variables(spec, self._agents))
        if spec.api_key:
            self.add([spec.api_key.get_secret_value()])
        elif (command := spec.api_key_command) and command not in self._commands:
            with suppress(ProviderError):  # The next request will report it.
                self.found(spec, await key_from_command(command))

    def read_environment(self, named: Container[str | None]) -> None:
        """`named` are variables that are known to hold keys."""
        for name, value in os.environ.items():
            if name in named or name.endswith(_ENDINGS):
                self.add([value])
            if not _DUMMY.fullmatch(value):
                self.add_sightings(in_setting(name, value, f"{name}={value}"))

    def read_files(self, workspace: Path | None, paths: Iterable[Path] = ()) -> None:
        """Learn what is new in the workspace's secret files, and any among `paths`. It blocks."""
        named = [path for path in paths if is_secret(path.as_posix())]
        found = islice(self._finder.files(workspace), _MOST_FILES) if workspace else ()
        with self._reading:
            for path in (*named, *found):
                with suppress(OSError):
                    self._read_file(path)

    def _read_file(self, path: Path) -> None:
        status = path.stat()
        if self._read.get(path) == (state := (status.st_ctime_ns, status.st_size)):
            return
        self._read[path] = state
        is_small = stat.S_ISREG(status.st_mode) and 0 < status.st_size <= _LARGEST_FILE
        if is_small and not is_public(path) and not holds_locks(path.resolve(), self._database):
            found = in_secret_file(decode_text(path.read_bytes()) or "", is_code(path))
            real = (each for each in found if not _DUMMY.fullmatch(each[1]))
            self.add_sightings(islice(real, _MOST_IN_A_FILE))

    def within(self, text: str) -> set[str]:
        """The keys that the text holds."""
        return {text[start:end] for start, end in self._places(text)}

    def redact(self, text: str, unless_in: str = "") -> str:
        """The text with a placeholder for each key, apart from those that `unless_in` holds."""
        pieces, position = [], 0
        for start, end in self._places(text):
            if (key := text[start:end]) not in unless_in:
                pieces += [text[position:start], _placeholder(key)]
                position = end
        return "".join([*pieces, text[position:]])

    def _places(self, text: str) -> list[tuple[int, int]]:
        """In order. Keys that overlap count as one."""
        found = list(by_shape(text)) if len(text) >= _SHORTEST_SHAPE else []
        for sought, key in self.sightings.items():
            end = 0 if holds(text, sought) else len(text)
            while (start := text.find(sought, end)) >= 0:
                end = start + len(sought)
                found.append((end - len(key), end))
        places: list[tuple[int, int]] = []
        for start, end in sorted(found):
            if places and start < places[-1][1]:
                start, end = places[-1][0], max(end, places.pop()[1])
            places.append((start, end))
        return places

    def redact_so_far(self, text: str) -> str:
        """For text that was cut or is still arriving, and so may end inside a key."""
        text = self.redact(text)
        for key in (key for sought, key in self.sightings.items() if sought == key):
            start = text.find(key[:_TELLING], -len(key))
            while start >= 0 and not key.startswith(text[start:]):
                start = text.find(key[:_TELLING], start + 1)
            if start >= 0:
                text = text[:start]
        return text

    def outcome(self, text: str, error: str | None, files: Iterable[SessionFile]) -> dict[str, Any]:
        """What is stored of a call that has ended."""
        return {
            "result": self.redact(text),
            "error": error and self.redact(error),
            "files": [file.model_copy(update={"text": self.redact(file.text)}) for file in files],
        }

    def restore(self, text: str, source: str) -> str:
        """Only those that `source` holds, so that no key can be written to another file."""
        if not PLACEHOLDER.search(text):
            return text
        keys = {_placeholder(key): key for key in self.within(source)}
        return PLACEHOLDER.sub(lambda match: keys.get(match[0], match[0]), text)


def _placeholder(key: str) -> str:
    return f"[hidden-key:{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:6]}]"
