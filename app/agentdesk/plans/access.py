"""Which files and URLs a plan may read: its own freely, and others with the user's say."""

import os
import stat
from contextlib import suppress
from glob import has_magic, iglob
from itertools import islice
from pathlib import Path

from agentdesk.domain.calls import CallReview, Preview, ToolCall, ToolCallResult
from agentdesk.domain.errors import DefinitionError, NotFoundError
from agentdesk.domain.events import WarningEvent
from agentdesk.domain.specs import AgentSpec, ToolSpec
from agentdesk.domain.text import one_line
from agentdesk.domain.tools import SyncTool, Tool
from agentdesk.engine.security.permissions import Permissions
from agentdesk.engine.tools.toolset import AvailableTool
from agentdesk.plans.calls import make_call
from agentdesk.plans.work import Run, Work
from agentdesk.system.threads import in_thread

MOST_ITEMS = 100_000
_READ = ToolSpec(
    name="read_file",
    input_schema={"properties": {"path": {"type": "string"}}, "required": ["path"]},
    approval="reads",
    read_only=True,
)


class Access:
    """Asks the user's approval for a plan's files and URLs.

    Its requests bear the names `read_file` and `fetch_url`, so those tools' rules apply.
    """

    def __init__(self, run: Run, agent: AgentSpec) -> None:
        self._run = run
        self._roots = list(dict.fromkeys([run.folder, run.order.workspace]))
        allow = [*agent.allow, *run.order.allow]
        self._in_workspace = Permissions(
            allow, agent.deny, run.order.workspace, run.desk.protected_paths()
        )
        self._beside_plan = Permissions((), agent.deny, run.folder, run.desk.protected_paths())
        self._matched: dict[Path, Path] = {}
        """The files of the globs that were allowed, each with its glob's folder."""

    def is_glob(self, identifier: str) -> bool:
        return has_magic(identifier) and not any(map(os.path.lexists, self._places(identifier)))

    async def file(self, work: Work, identifier: str) -> Path:
        places = self._places(identifier)
        path = await self._cleared(work, next(filter(os.path.lexists, places), places[0]))
        if not os.path.lexists(path):
            where = " or ".join(map(str, self._roots))
            raise NotFoundError(f"There is no file {identifier} in {where}.")
        if os.path.isdir(path):  # noqa: PTH112
            glob = Path(identifier, "*").as_posix()
            raise DefinitionError(f"{identifier} is a folder.", f"For its files, write {glob}.")
        return path

    async def matches(self, work: Work, pattern: str) -> list[str]:
        """Spelled as the pattern spells them. The approval of a glob covers its ordinary files."""
        for place in self._places(pattern):
            folder, rest = _split(place)
            if ".." in Path(rest).parts or not os.path.isdir(folder):  # noqa: PTH112
                continue
            if await self._cleared(work, place) != _real(place):
                raise DefinitionError("A glob cannot be changed while it is approved.")
            sizes = await in_thread(_files, folder, rest)
            if empty := [name for name, size in sizes.items() if not size]:
                note = f"Passed by files that are empty ({len(empty)}): {', '.join(empty)}"
                self._run.listener(WarningEvent(one_line(note, 240)))
            if found := [name for name, size in sizes.items() if size]:
                self._matched |= dict.fromkeys((folder / name for name in found), _real(folder))
                prefix = Path(*Path(pattern).parts[: -len(Path(rest).parts)])
                return [(prefix / name).as_posix() for name in found]
        where = " or ".join(map(str, self._roots))
        raise NotFoundError(f"No file matches {pattern} in {where}.")

    async def url(self, work: Work, url: str) -> str:
        fetch = self._run.desk.plugins.tool("fetch_url")
        assert isinstance(fetch, Tool)
        label, available = f"The plan's resource {url}", AvailableTool(_Fetching(fetch), "program")
        return str((await make_call(work, label, available, {"url": url})).arguments["url"])

    def _places(self, identifier: str) -> list[Path]:
        if "\0" in identifier or len(identifier) > 4096 or not identifier.strip():
            raise DefinitionError(f"{identifier[:60]!r} is not a usable path.")
        path = os.path.expanduser(identifier)  # noqa: PTH111 - `~$a.docx` is a name
        return list(dict.fromkeys(root / path for root in self._roots))

    async def _cleared(self, work: Work, given: Path) -> Path:
        workspace = self._run.order.workspace
        outcomes = {
            permissions.judge(_READ.name, "reads", _review(given, root)).outcome
            for permissions, root in (
                (self._in_workspace, workspace),
                (self._beside_plan, self._run.folder),
            )
        }
        if "deny" in outcomes:
            raise DefinitionError(f"A deny rule of the agent forbids reading {given}.")
        folder = self._matched.get(given)
        covered = folder and self._in_workspace.may_read(_READ.name, _real(given), [folder])
        if "allow" in outcomes or (covered and folder and _real(given).is_relative_to(folder)):
            return _real(given)
        # With the real path in the label, an approval does not outlast a change of a link.
        label, available = (
            f"The plan's resource {_real(given)}",
            AvailableTool(_Reading(), "program"),
        )
        call = await make_call(work, label, available, {"path": str(given)})
        return _real(workspace / call.arguments["path"])


class _Reading(SyncTool):
    """A tool that only obtains approval. Reading comes after, so no kill interrupts the call."""

    @property
    def spec(self) -> ToolSpec:
        return _READ

    def review(self, tool_call: ToolCall) -> CallReview:
        workspace = Path(tool_call.workspace)
        return _review(workspace / tool_call.arguments["path"], workspace)

    async def call(self, tool_call: ToolCall) -> ToolCallResult:
        return ToolCallResult(tool_call=tool_call, text="The plan may read it.")


class _Fetching(_Reading):
    def __init__(self, fetch: Tool) -> None:
        self._fetch = fetch

    @property
    def spec(self) -> ToolSpec:
        return self._fetch.spec.model_copy(update={"approval": "ask"})

    def review(self, tool_call: ToolCall) -> CallReview:
        return self._fetch.review(tool_call)


def _review(given: Path, root: Path) -> CallReview:
    path = _real(given)
    name, spelled = (
        (each.relative_to(root) if each.is_relative_to(root) else each).as_posix()
        for each in (path, Path(os.path.normpath(given)))
    )
    return CallReview(
        summary=name,
        previews=[Preview(text=str(path), title="Read for the plan")],
        subjects=[name],
        aliases=[spelled, path.as_posix()],
        reads=[path],
        patterns=[name],
    )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _split(pattern: Path) -> tuple[Path, str]:
    """The folder where a glob begins, and the rest. A folder may have brackets in its name."""
    parts = pattern.parts
    for count in range(1, len(parts)):
        if has_magic(parts[count]) and not os.path.lexists(Path(*parts[: count + 1])):
            break
    return Path(*parts[:count]), Path(*parts[count:]).as_posix()


def _files(folder: Path, pattern: str) -> dict[str, int]:
    """Each with its size, in order."""
    names = list(islice(iglob(pattern, root_dir=folder, recursive=True), MOST_ITEMS + 1))  # noqa: PTH207
    if len(names) > MOST_ITEMS:
        raise DefinitionError(f"More than {MOST_ITEMS:,} files match {pattern}.", "Narrow it.")
    sizes = {}
    for name in sorted(names):
        with suppress(OSError):
            if stat.S_ISREG((status := (folder / name).stat()).st_mode):
                sizes[name] = status.st_size
    return sizes
