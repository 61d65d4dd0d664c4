"""What tools did to the user's files, and undoing it."""

import re
from collections.abc import Iterable
from pathlib import Path

from agentdesk.domain.calls import ToolCall
from agentdesk.domain.errors import StaleDecisionError
from agentdesk.store.blobs import Blobs, content_id
from agentdesk.store.database import Database
from agentdesk.system.files import cannot_write, replace_file


class FileChanges:
    """What tools have written to files, so that it can be undone."""

    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._db = database
        self._blobs = blobs

    def record(
        self,
        call: ToolCall,
        path: Path,
        before: bytes | None,
        after: bytes,
        keys: Iterable[bytes] = (),
    ) -> None:
        """A key that stays in the file is not copied: the copy says where in `after` it is."""
        after_hash = content_id(after)
        places = {
            key: f"<{after_hash} {start} {start + len(key)}>".encode()
            for key in sorted(keys, key=len, reverse=True)
            if (start := after.find(key)) >= 0
        }
        if before and places:  # In one pass, since a short key may also be found in a place.
            before = re.sub(b"|".join(map(re.escape, places)), lambda key: places[key[0]], before)
        before_blob = None if before is None else self._blobs.put(before, call.session_id)
        self._db.change(
            "INSERT INTO file_changes VALUES (?, ?, ?, ?)",
            *(call.id, str(path), before_blob, after_hash),
        )

    def can_undo(self, call_id: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM file_changes WHERE call_id = ?", call_id))

    def undo(self, call_id: str) -> list[Path]:
        """Put back each file that the call wrote, unless it has been changed again since."""
        query = "SELECT rowid, * FROM file_changes WHERE call_id = ? ORDER BY rowid DESC"
        restored = []
        for change in self._db.rows(query, call_id):
            path = Path(change["path"])
            try:
                self._restore(path, change["before_blob"], change["after_hash"])
            except OSError as error:
                raise cannot_write(path, error) from error
            self._db.change("DELETE FROM file_changes WHERE rowid = ?", change["rowid"])
            restored.append(path)
        return restored

    def _restore(self, path: Path, before_blob: str | None, after_hash: str) -> None:
        if not path.is_file() or content_id(after := path.read_bytes()) != after_hash:
            raise StaleDecisionError(
                f"{path} has changed since the tool wrote it, so it was left as it is.",
                "Undo the later changes first.",
            )
        if before_blob is None:
            path.unlink()
        else:
            places = re.compile(rf"<{after_hash} (\d+) (\d+)>".encode())
            copy = self._blobs.read(before_blob)
            replace_file(path, places.sub(lambda at: after[int(at[1]) : int(at[2])], copy))
