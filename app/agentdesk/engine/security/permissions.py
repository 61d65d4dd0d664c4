"""Whether a call may run unasked."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from agentdesk.domain.calls import CallReview
from agentdesk.domain.config import Config
from agentdesk.domain.folders import Folders
from agentdesk.domain.rules import Rule
from agentdesk.engine.security.control_files import steers_commands
from agentdesk.engine.security.secret_files import is_secret
from agentdesk.plugin_host.discovery import InstalledPlugins
from agentdesk.store.schema import holds_locks

_OPERATORS = ("&&", "||", "|", "|&", ";", "&")


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the rules say to a call, and why."""

    outcome: Literal["allow", "ask", "deny"]
    why: str = ""


@dataclass(frozen=True)
class ProtectedPaths:
    """agentdesk's own files, which no rule lets a tool touch unasked."""

    folders: Folders
    database: Path | None
    installed: InstalledPlugins
    config: Config

    @cached_property
    def own(self) -> set[str]:
        """Whatever gives an agent its rights, or names a program that agentdesk starts."""
        folders = self.folders
        own = {folders.data, *(each.path.parent for each in self.installed.agents().values())}
        # The user's files may be links into a folder of dotfiles.
        for folder in (folders.config, folders.agents, folders.tools, folders.plugins):
            own |= {folder, *(path for path in folder.glob("*") if path.is_symlink())}
        for table in self.config.plugins.values():
            if isinstance(names := table.get("files"), list):
                own |= {folders.config / os.path.expanduser(str(name)) for name in names}  # noqa: PTH111
        return {os.path.realpath(path).lower() for path in own}


class Permissions:
    """Judges calls by an agent's rules, in one workspace."""

    def __init__(
        self, allow: Iterable[str], deny: Iterable[str], workspace: Path, protected: ProtectedPaths
    ) -> None:
        self._allow = [Rule.parse(rule) for rule in allow]
        self._deny = [Rule.parse(rule) for rule in deny]
        self._workspace = workspace
        self._protected = protected

    @cached_property
    def _home(self) -> Path:
        return Path.home().resolve()

    def judge(self, tool_name: str, approval: str, review: CallReview) -> Verdict:
        """`approval` is the tool's own default, as in `ToolSpec`."""
        if why := self.forbidden(tool_name, review):
            return Verdict("deny", why)
        touched = review.reads + review.writes
        if any(holds_locks(path, self._protected.database) for path in touched):
            return Verdict("deny", "It is agentdesk's own database, which is in use.")
        if any(map(self._is_own, touched)):
            return Verdict("ask", "It touches agentdesk's own files.")
        for path in review.writes:
            if why := steers_commands(path, self._workspace):
                return Verdict("ask", why)
        if review.opaque and any(rule.names(tool_name) for rule in self._deny):
            return Verdict("ask", "It cannot be checked against the deny rules.")
        outside = not all(_within(path, self._workspace) for path in touched)
        if approval == "never" or self._allows(tool_name, review, outside):
            return Verdict("allow")
        if outside:
            return Verdict("ask", "It reaches outside the workspace.")
        if approval != "reads" or review.writes:
            return Verdict("ask", next(iter(review.guarded.values()), ""))
        if _within(self._home, self._workspace):
            return Verdict("ask", "The workspace holds your whole home folder.")
        if any(is_secret(path.as_posix()[self._name_starts :]) for path in review.reads):
            return Verdict("ask", "It may hold secrets.")
        return Verdict("allow")

    def why_guarded(self, path: Path) -> str:
        """Why `read_file` would ask about the path, or refuse it. Empty if it would not."""
        name = path.relative_to(self._workspace) if _within(path, self._workspace) else path
        review = CallReview(subjects=[name.as_posix()], reads=[path])
        return self.judge("read_file", "reads", review).why

    def forbidden(self, tool_name: str, review: CallReview) -> str:
        """Which deny rule covers the call, as a sentence. Empty if none does."""
        for rule in self._deny:
            paths = review.reads if rule.pattern and rule.names("read_file") else []
            covers = False
            if rule.names(tool_name):
                covers = not rule.pattern or any(
                    map(rule.matches, review.subjects + review.aliases)
                )
                paths = review.reads + review.writes
            if covers or any(self._covers(rule, path) for path in paths):
                return f"The rule {rule} forbids it."
        return ""

    def may_read(self, tool_name: str, path: Path, roots: Sequence[Path]) -> bool:
        """For a file that a search of `roots` came across. Only the roots have been judged."""
        path = Path(os.path.realpath(path))
        if root := next((each for each in roots if _within(path, each)), None):
            judged = len(root.as_posix())
        elif _within(path, self._workspace) and not _within(self._home, self._workspace):
            root, judged = self._workspace, self._name_starts
        else:
            return False
        if is_secret(path.as_posix()[judged:]):
            return False
        if self._is_own(path) and (
            not self._is_own(root) or holds_locks(path, self._protected.database)
        ):
            return False
        return not (self._deny and self.forbidden(tool_name, CallReview(reads=[path])))

    def _covers(self, rule: Rule, path: Path) -> bool:
        """However the rule spells the path, and in whatever case."""
        whole, pattern = path.as_posix(), Rule(rule.tool, str(rule.pattern).lower())
        names = [whole]
        for folder, start in ((self._workspace, ""), (self._workspace, "./"), (self._home, "~/")):
            if _within(path, folder):
                names.append(start + whole[len(folder.as_posix()) :].lstrip("/"))
        return any(pattern.matches(name.lower()) for name in names)

    @property
    def _name_starts(self) -> int:
        """A workspace's own name counts, as when it is `.ssh`; the folders above it do not."""
        return len(self._workspace.parent.as_posix())

    def _allows(self, tool_name: str, review: CallReview, outside: bool) -> bool:
        rules = [rule for rule in self._allow if rule.names(tool_name)]
        if any(rule.pattern is None for rule in rules):
            return True
        if outside:  # `*.md` means this workspace's files; others take a full path.
            rules = [rule for rule in rules if Path(str(rule.pattern)).is_absolute()]

        def covered(text: str) -> bool:
            words = [*review.guarded, *_OPERATORS * (text == review.joined)]
            return any(rule.matches(text) and rule.spells_out(words, text) for rule in rules)

        if review.opaque or not review.subjects:
            return False
        return all(map(covered, review.subjects)) or bool(review.joined and covered(review.joined))

    def _is_own(self, path: Path) -> bool:
        # In lower case, because on many systems a folder answers to any.
        return any(_within(str(path).lower(), own) for own in self._protected.own)


def _within(path: Path | str, folder: Path | str) -> bool:
    return f"{path}{os.sep}".startswith(str(folder).rstrip(os.sep) + os.sep)
