"""Which plugins there are, and which agents they ship. None of their code runs here."""

import importlib.metadata
import importlib.util
import sys
import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

from agentdesk.domain.errors import DefinitionError, NotFoundError
from agentdesk.domain.plugins import ShippedAgent

DISTRIBUTION = "agentdesk-tui"
ADDED = "this program"
_FILE_MODULE = "agentdesk_plugin_"
Kind = Literal["providers", "tools", "ingesters"]


@dataclass(eq=False)
class Plugin:
    """One installed plugin, loaded or not."""

    name: str
    origin: str
    """Its distribution, or its file."""
    load: Callable[[], object] = field(repr=False)
    version: str = ""
    module: str = ""
    """What its entry point names. Empty unless it is a package."""
    seconds: float = 0
    error: str | None = None
    gives: dict[Kind, dict[str, Any]] = field(default_factory=dict)
    """Its descriptors by name, for each kind that has been asked for."""
    loading: threading.Lock = field(default_factory=threading.Lock, repr=False)

    @property
    def built_in(self) -> bool:
        return self.origin == DISTRIBUTION

    @property
    def is_third_party(self) -> bool:
        """It is neither agentdesk's own nor that of the program which uses agentdesk."""
        return self.origin not in (DISTRIBUTION, ADDED)

    def holds(self, module: str) -> bool:
        """Whether the module of that name is its file, or part of its package."""
        top = self.module.partition(".")[0] or _FILE_MODULE + self.name
        return module.partition(".")[0] == top

    @property
    def full_name(self) -> str:
        """Tells apart two plugins of one name."""
        return f"{self.name}@{self.origin if self.module else 'file'}"

    @cached_property
    def agents(self) -> dict[str, Path]:
        """The files in its package's `agents` folder, by id."""
        if self.built_in or not self.module:
            return {}
        top, *inner = self.module.split(".")
        # Looking for a dotted name would import its parents.
        spec = None if top in sys.modules else importlib.util.find_spec(top)
        roots = spec.submodule_search_locations if spec else None
        imported: list[str] = getattr(sys.modules.get(top), "__path__", [])
        for root in roots or imported:
            named = Path(root, *inner)
            package = named if named.is_dir() else named.parent
            if files := sorted(package.glob("agents/*.toml")):
                return {path.stem: path for path in files}
        return {}


class InstalledPlugins:
    """The plugins that are installed.

    In order of precedence: the built-in ones, then packages, then the files in `folder`.
    """

    def __init__(
        self,
        folder: Path,
        switched_off: Callable[[], Collection[str]] = tuple,
        *,
        built_in_only: bool = False,
    ) -> None:
        self._folder = folder
        self._switched_off = switched_off
        self.built_in_only = built_in_only
        self._added: list[Plugin] = []
        self._found: list[Plugin] | None = None
        self._finding = threading.Lock()

    @property
    def is_known(self) -> bool:
        """Whether the installed packages have been looked through, which takes a moment."""
        return self._found is not None

    def all(self) -> list[Plugin]:
        with self._finding:
            if self._found is None:
                self._found = self._find()
            return self._found

    def add_new_files(self) -> None:
        """Those that were put into the folder after the first look. They come last."""
        known = {plugin.origin for plugin in self.all()}
        new = [plugin for plugin in self._files() if plugin.origin not in known]
        self._found = [*self.all(), *new]

    def enabled(self) -> list[Plugin]:
        off = self._switched_off()
        return [plugin for plugin in self.all() if plugin.full_name not in off]

    def loaded(self) -> list[Plugin]:
        return [plugin for plugin in self._found or () if plugin.gives]

    def add(self, name: str, hooks: object) -> None:
        """An object of this process with hooks. It follows the built-in plugins.

        It must be added before any look-up.
        """
        assert not self.is_known
        self._added.append(Plugin(name, ADDED, lambda: hooks))

    def named(self, name: str) -> Plugin:
        """By its name, its full name or its distribution's."""
        plugins = self.all()
        found = [plugin for plugin in plugins if name in (plugin.name, plugin.full_name)]
        match found or [plugin for plugin in plugins if plugin.origin == name]:
            case [plugin]:
                return plugin
            case []:
                known = ", ".join(plugin.name for plugin in plugins)
                raise NotFoundError(f"There is no plugin {name!r}.", f"The plugins are: {known}.")
            case several:
                choices = " or ".join(plugin.full_name for plugin in several)
                raise DefinitionError(f"{name!r} names several plugins.", f"Write {choices}.")

    def agents(self) -> dict[str, ShippedAgent]:
        shipped: dict[str, ShippedAgent] = {}
        for plugin in self.enabled():
            for agent_id, path in plugin.agents.items():
                shipped.setdefault(agent_id, ShippedAgent(plugin.name, path))
        return shipped

    def _find(self) -> list[Plugin]:
        found, labels = [], {}
        for point in importlib.metadata.entry_points(group="agentdesk"):
            if package := point.dist:
                if package not in labels:  # Each look at `metadata` parses the file again.
                    about = package.metadata
                    labels[package] = about["Name"], about["Version"]
                origin, version = labels[package]
                module = point.value.partition(":")[0].strip()
                found.append(Plugin(point.name, origin, point.load, version, module))
        found.sort(key=lambda each: (each.name != "providers", each.name))
        others = [plugin for plugin in found if not (plugin.built_in or self.built_in_only)]
        built_in = [plugin for plugin in found if plugin.built_in]
        return [*built_in, *self._added, *others, *self._files()]

    def _files(self) -> list[Plugin]:
        paths = [] if self.built_in_only else sorted(self._folder.glob("[!._]*.py"))
        return [Plugin(path.stem, str(path), partial(_import_file, path)) for path in paths]


def _import_file(path: Path) -> object:
    name = _FILE_MODULE + path.stem
    if (loaded := sys.modules.get(name)) and loaded.__file__ == str(path):
        return loaded
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
