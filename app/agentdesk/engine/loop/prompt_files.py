"""The workspace's files of instructions for the model, such as AGENTS.md."""

import os
from collections.abc import Iterable
from pathlib import Path

from agentdesk.domain.decoding import decode_text
from agentdesk.domain.errors import DefinitionError
from agentdesk.domain.specs import AgentSpec
from agentdesk.domain.text import abridged
from agentdesk.engine.security.control_files import git_root
from agentdesk.engine.security.permissions import Permissions
from agentdesk.engine.session.session import Session

PROMPT_FILE_LIMIT = 32_000
_NESTED = "AGENTS.md"
"""The one name that is also looked for in the folders above and below the workspace."""


class PromptFiles:
    """Each method gives texts by their paths from the workspace."""

    def __init__(self, session: Session, agent: AgentSpec) -> None:
        self._names = agent.prompt_files
        self._workspace = session.info.workspace
        self._redactor = session.desk.redactor
        # The workspace may be a stranger's, with a link to something private under such a name.
        self._permissions = Permissions(
            (), agent.deny, self._workspace, session.desk.protected_paths()
        )

    def for_prompt(self) -> dict[str, str]:
        """Those that the agent names, after any AGENTS.md from the top of the repository down."""
        workspace = self._workspace
        found: dict[str, str] = {}
        if _NESTED in self._names and (root := git_root(workspace)):
            for folder in reversed([up for up in workspace.parents if up.is_relative_to(root)]):
                # A link from up there must not lead to what the workspace's own could not.
                if not (path := folder / _NESTED).is_symlink():
                    found |= self._read(os.path.relpath(path, workspace), folder)
        for name in self._names:
            found |= self._read(name, workspace)
        return found

    def for_paths(self, paths: Iterable[Path], limit: int) -> dict[str, str]:
        """Each AGENTS.md below the workspace's top that applies to one of the paths."""
        workspace = self._workspace
        found: dict[str, str] = {}
        folders = {up for path in paths for up in (path, *path.parents) if workspace in up.parents}
        for folder in sorted(folders) if _NESTED in self._names else ():
            name = (folder / _NESTED).relative_to(workspace).as_posix()
            if name not in self._names:
                found |= self._read(name, workspace, limit)
        return found

    def _read(self, name: str, within: Path, limit: int = PROMPT_FILE_LIMIT) -> dict[str, str]:
        path = self._workspace / name
        if not (os.path.isfile(path) and self._permissions.may_read("read_file", path, [within])):  # noqa: PTH113
            return {}
        try:
            text = self._redactor.redact(decode_text(path.read_bytes()) or "")
        except OSError as error:
            if name not in self._names:
                return {}
            raise DefinitionError(f"Cannot read {path}: {error.strerror}.") from error
        return {name: abridged(text, limit, "Read the file for all of it")}
