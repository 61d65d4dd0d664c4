"""One database with its attachments, and the parts that read and write it."""

import os
from pathlib import Path

from agentdesk.store.blobs import Blobs
from agentdesk.store.calls import CallTable
from agentdesk.store.database import Database
from agentdesk.store.deferred_writes import DeferredWrites
from agentdesk.store.drafts import DraftTable
from agentdesk.store.file_changes import FileChanges
from agentdesk.store.files import FileTable
from agentdesk.store.liveness import Liveness
from agentdesk.store.messages import MessageTree
from agentdesk.store.parameters import OutputSchemas, ParameterTable
from agentdesk.store.plans import PlanTable
from agentdesk.store.schema import holds_locks, locks_folder
from agentdesk.store.search import SearchIndex
from agentdesk.store.sessions import SessionTable
from agentdesk.store.wire import WireTable

RESTORED = "restored"
"""The key of a value that is new after each restore of a backup."""


class Store:
    """One database, with a part for each kind of thing that it holds."""

    def __init__(self, path: Path | None) -> None:
        """With no path, everything lives in memory."""
        self.database = Database(path)
        self.liveness = liveness = Liveness(locks_folder(path) if path else None)
        self.deferred = DeferredWrites()
        self.blobs = Blobs(self.database)
        self.files = FileTable(self.database)
        self.index = SearchIndex(self.database, liveness)
        self.sessions = SessionTable(self.database, liveness, self.deferred)
        self.calls = CallTable(self.database, liveness, self.blobs)
        self.messages = MessageTree(self.database, self.calls, self.index, self.blobs)
        self.file_changes = FileChanges(self.database, self.blobs)
        self.drafts = DraftTable(self.database)
        self.parameters = ParameterTable(self.database)
        self.output_schemas = OutputSchemas(self.database)
        self.wire = WireTable(self.database)
        self.plans = PlanTable(self.database, liveness, self.deferred)

    def is_own_database(self, path: Path) -> bool:
        """Whether it is this database or one of its locks, which must not be opened as a file."""
        try:
            return holds_locks(Path(os.path.realpath(path.expanduser())), self.database.path)
        except (ValueError, RuntimeError):  # It is no path at all, which opening it will say.
            return False

    def recall(self, key: str) -> str | None:
        value: str | None = self.database.value("SELECT value FROM state WHERE key = ?", key)
        return value

    def remember(self, key: str, value: str) -> None:
        self.database.change("REPLACE INTO state VALUES (?, ?)", key, value)
