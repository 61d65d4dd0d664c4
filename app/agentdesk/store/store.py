"""One database with its attachments, and the parts that read and write it."""

from pathlib import Path

from agentdesk.store.blobs import Blobs
from agentdesk.store.calls import CallTable
from agentdesk.store.database import Database
from agentdesk.store.deferred_writes import Arrears
from agentdesk.store.drafts import Unsent
from agentdesk.store.file_changes import FileChanges
from agentdesk.store.files import FileTable
from agentdesk.store.liveness import Presence
from agentdesk.store.messages import MessageTree
from agentdesk.store.parameters import OutputSchemas, ParameterTable
from agentdesk.store.plans import PlanTable
from agentdesk.store.schema import locks_folder
from agentdesk.store.search import SearchIndex
from agentdesk.store.sessions import SessionTable
from agentdesk.store.wire import WireTable

RESTORED = "restored"
"""The key of a value that is new after each restore of a backup."""


class Store:
    def __init__(self, path: Path | None) -> None:
        """With no path, everything lives in memory."""
        self.database = Database(path)
        self.presence = presence = Presence(locks_folder(path) if path else None)
        self.arrears = Arrears()
        self.blobs = Blobs(self.database)
        self.files = FileTable(self.database)
        self.index = SearchIndex(self.database, presence)
        self.sessions = SessionTable(self.database, presence, self.arrears)
        self.calls = CallTable(self.database, presence, self.blobs)
        self.messages = MessageTree(self.database, self.calls, self.index, self.blobs)
        self.file_changes = FileChanges(self.database, self.blobs)
        self.unsent = Unsent(self.database)
        self.parameters = ParameterTable(self.database)
        self.output_schemas = OutputSchemas(self.database)
        self.wire = WireTable(self.database)
        self.plans = PlanTable(self.database, presence, self.arrears)

    def recall(self, key: str) -> str | None:
        value: str | None = self.database.value("SELECT value FROM state WHERE key = ?", key)
        return value

    def remember(self, key: str, value: str) -> None:
        self.database.change("REPLACE INTO state VALUES (?, ?)", key, value)
