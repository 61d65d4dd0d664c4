"""The files of an export: a zip, a folder, or one JSON file with whatever lies beside it."""

import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO

from agentdesk.domain.errors import DefinitionError

JSON_LIMIT = 10_000_000_000
ATTACHMENT_LIMIT = 200_000_000
FILE_COUNT_LIMIT = 500_000
_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)
_ASSET = re.compile(r"file[-_][A-Za-z0-9]+")


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    size: int
    open: Callable[[], IO[bytes]]

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()


class Bundle:
    """The files of an export: a folder, an archive or a single file.

    Nothing is unpacked to disk, and no name from inside an export is used as a path.
    """

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._folder = path if path.is_dir() else path.parent
        self._zip: zipfile.ZipFile | None = None
        if not path.is_dir():
            file = stack.enter_context(path.open("rb"))
            if file.peek(4)[:4] not in (b"PK\x03\x04", b"PK\x05\x06"):
                self.documents = [Member(path.name, path.stat().st_size, lambda: file)]
                self._check_size()
                return
            self._zip = stack.enter_context(zipfile.ZipFile(file))
        found = [each for each in self._members if _CONVERSATIONS.fullmatch(each.name)]
        self.documents = sorted(found, key=lambda each: each.name)
        if not found:
            raise DefinitionError(
                "it holds no conversations.json.", "Give ChatGPT's export, or a JSON file."
            )
        self._check_size()

    def asset(self, asset_id: str) -> Callable[[], bytes] | None:
        member = self._assets.get(asset_id)
        return member.read if member and member.size <= ATTACHMENT_LIMIT else None

    def _check_size(self) -> None:
        if sum(each.size for each in self.documents) > JSON_LIMIT:
            raise DefinitionError(f"it has more than {JSON_LIMIT // 10**9} GB of JSON.")

    @cached_property
    def _assets(self) -> dict[str, Member]:
        return {match[0]: each for each in self._members if (match := _ASSET.match(each.name))}

    @cached_property
    def _members(self) -> list[Member]:
        if not (archive := self._zip):
            return list(self._on_disk())
        entries = archive.infolist()
        if len(entries) > FILE_COUNT_LIMIT:
            raise DefinitionError(f"it holds more than {FILE_COUNT_LIMIT:,} files.")
        if any(entry.flag_bits & 1 for entry in entries):
            raise DefinitionError(
                "it is protected by a password.", "Unpack it and give the folder."
            )
        return [
            Member(
                PurePosixPath(entry.filename).name, entry.file_size, partial(archive.open, entry)
            )
            for entry in entries
            if not entry.is_dir()
        ]

    def _on_disk(self) -> Iterator[Member]:
        """An export keeps its files at the top or one folder down."""
        for folder, folders, names in os.walk(self._folder):
            if Path(folder) != self._folder:
                folders.clear()
            for name in names:
                path = Path(folder, name)
                wanted = _ASSET.match(name) or _CONVERSATIONS.fullmatch(name)
                if wanted and path.is_file() and not path.is_symlink():
                    yield Member(name, path.stat().st_size, partial(_open, path))


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")
