"""Loads plugins one at a time, skipping any that fails or hangs, and closes their tools."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncGenerator, Iterator
from pathlib import Path
from typing import Any

import pluggy

from agentdesk.domain.errors import AgentdeskError, NotFoundError
from agentdesk.domain.ingest import Document, Ingester, IngestSource
from agentdesk.domain.plugins import PluginContext
from agentdesk.domain.providers import ProviderType
from agentdesk.domain.text import one_line
from agentdesk.domain.tools import Tool, Toolbox
from agentdesk.plugin_host import hookspecs
from agentdesk.plugin_host.discovery import InstalledPlugins, Kind, Plugin

PATIENCE_SECONDS = 10
"""How long a plugin that is not built in may take to load, or to answer a hook."""
KINDS: dict[Kind, tuple[type, ...]] = {
    "providers": (ProviderType,),
    "tools": (Tool, Toolbox),
    "ingesters": (Ingester,),
}


class PluginHost:
    """Looks up the providers, tools and ingesters that plugins give.

    Plugins load only as far as a look-up needs. Of two with one name, the earlier counts.
    """

    def __init__(self, context: PluginContext, installed: InstalledPlugins) -> None:
        self.context = context
        self.installed = installed

    def provider(self, name: str) -> ProviderType:
        provider: ProviderType = self._find("providers", name)
        return provider

    def tool(self, name: str) -> Tool | Toolbox:
        tool: Tool | Toolbox = self._find("tools", name)
        return tool

    def providers(self) -> dict[str, ProviderType]:
        return self._all("providers")

    def tools(self) -> dict[str, Tool | Toolbox]:
        return self._all("tools")

    def ingester(self, file_name: str) -> Ingester:
        """The one for this file's suffix."""
        ingesters: list[Ingester] = [
            ingester
            for plugin in self.in_order("ingesters")
            for ingester in self.given(plugin, "ingesters").values()
        ]
        name = file_name.lower()
        named = [each for each in ingesters if name.endswith(each.suffixes)]
        if not (fitting := named or [each for each in ingesters if "*" in each.suffixes]):
            raise NotFoundError(f"No plugin reads {file_name}.", self._advice())
        return fitting[0]

    def ingest(self, path: Path, file_name: str) -> Document:
        """Read a file with the ingester for its name. It blocks."""
        return self.ingester(file_name).read(IngestSource(path, file_name))

    def contained(self, tool: Tool, module: str) -> Tool:
        """For a tool that no hook gave: isolated, if `module` is a third party's."""
        for plugin in self.installed.loaded():
            if plugin.is_third_party and plugin.holds(module):
                isolated: Tool = _isolated(plugin.full_name, tool)
                return isolated
        return tool

    def in_order(self, kind: Kind) -> list[Plugin]:
        """Those that are on. Only for ingesters does a user's plugin go before a built-in one."""
        plugins = self.installed.enabled()
        return sorted(plugins, key=lambda each: each.built_in) if kind == "ingesters" else plugins

    def given(self, plugin: Plugin, kind: Kind) -> dict[str, Any]:
        """Its descriptors by name. The first time, this runs its code and blocks."""
        if kind in plugin.gives:
            return plugin.gives[kind]
        with plugin.loading:
            if kind not in plugin.gives:
                started = time.perf_counter()
                answer = plugin.error or self._in_time(plugin, kind)
                plugin.seconds += time.perf_counter() - started
                if isinstance(answer, str):
                    plugin.error, answer = answer, {}
                plugin.gives[kind] = answer
        return plugin.gives[kind]

    async def aclose(self) -> None:
        """All at once, so that slow tools do not add up."""
        tools = [
            t for each in self.installed.loaded() for t in each.gives.get("tools", {}).values()
        ]
        for error in await asyncio.gather(*(t.aclose() for t in tools), return_exceptions=True):
            if error:
                logging.getLogger("agentdesk").error("A tool failed to close.", exc_info=error)

    def _descriptors(self, kind: Kind) -> Iterator[tuple[str, Any]]:
        for plugin in self.in_order(kind):
            yield from self.given(plugin, kind).items()

    def _all(self, kind: Kind) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for name, descriptor in self._descriptors(kind):
            found.setdefault(name, descriptor)
        return found

    def _find(self, kind: Kind, wanted: str) -> Any:
        for name, descriptor in self._descriptors(kind):
            if name == wanted:
                return descriptor
        raise NotFoundError(
            f"There is no {kind.removesuffix('s')} {wanted!r}.",
            f"The {kind} are: {', '.join(self._all(kind)) or 'none'}. {self._advice()}".strip(),
        )

    def _advice(self) -> str:
        enabled = self.installed.enabled()
        return " ".join(
            f"The plugin {plugin.name} failed: {plugin.error}"
            if plugin in enabled
            else f"The plugin {plugin.name} is switched off."
            for plugin in self.installed.all()
            if plugin.error or plugin not in enabled
        )

    def _in_time(self, plugin: Plugin, kind: Kind) -> dict[str, Any] | str:
        """The descriptors, or why there are none."""
        if plugin.built_in:
            return self._attempt(plugin, kind)
        answers: list[dict[str, Any] | str] = []
        # A thread cannot be stopped, but a daemon holds up neither other plugins nor the exit.
        thread = threading.Thread(
            target=lambda: answers.append(self._attempt(plugin, kind)), daemon=True
        )
        thread.start()
        thread.join(PATIENCE_SECONDS)
        return answers[0] if answers else f"It did not load within {PATIENCE_SECONDS:g} s."

    def _attempt(self, plugin: Plugin, kind: Kind) -> dict[str, Any] | str:
        try:
            return self._ask(plugin, kind)
        except AgentdeskError as error:
            return str(error) or type(error).__name__
        except BaseException as error:
            if plugin.built_in and isinstance(error, KeyboardInterrupt):  # The user's own.
                raise
            return one_line(f"{type(error).__name__}: {error}", 1000) + _place(error, plugin)

    def _ask(self, plugin: Plugin, kind: Kind) -> dict[str, Any]:
        # A registry for each plugin, because one hook call stops at the first that raises.
        registry = pluggy.PluginManager("agentdesk")
        registry.add_hookspecs(hookspecs)
        registry.register(plugin.load())
        registry.check_pending()
        given = {}
        for answer in getattr(registry.hook, f"agentdesk_{kind}")(context=self.context):
            for each in answer:
                if not issubclass(type(each), KINDS[kind]):
                    expected = " or ".join(base.__name__ for base in KINDS[kind])
                    raise TypeError(f"agentdesk_{kind} gave {each!r}, which is no {expected}")
                name = each.spec.name if isinstance(each, Tool) else each.name
                if name in given:
                    raise TypeError(f"agentdesk_{kind} gave two named {name!r}")
                if isinstance(each, Ingester) and not isinstance(each.suffixes, tuple):
                    raise TypeError(f"the suffixes of {name!r} must be a tuple, like ('.log',)")
                given[name] = _isolated(plugin.full_name, each) if plugin.is_third_party else each
        return given


def _isolated(plugin: str, descriptor: object) -> Any:
    """Most users have no third-party plugin, and need not load the code that isolates one."""
    from agentdesk.plugin_host.isolation import isolate

    return isolate(plugin, descriptor)


def _place(error: BaseException, plugin: Plugin) -> str:
    """The last line of the plugin's own that the error passed through."""
    import traceback

    places = [
        f" ({frame.f_code.co_filename}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if plugin.holds(frame.f_globals.get("__name__", "?"))
    ]
    return places[-1] if places else ""


_watchers: dict[PluginHost, dict[asyncio.AbstractEventLoop, AsyncGenerator[None, None]]] = {}


async def close_with_loop(plugins: PluginHost) -> None:
    """Close the tools once the last loop that used them ends.

    `asyncio.run` finishes every open asynchronous generator before it closes its loop, and unlike
    a task, one that waits is in nobody's way.
    """
    loop, watchers = asyncio.get_running_loop(), _watchers.setdefault(plugins, {})

    async def watch() -> AsyncGenerator[None, None]:
        try:
            yield
        finally:
            del watchers[loop]
            if not watchers:
                del _watchers[plugins]
                await plugins.aclose()

    if loop not in watchers:
        watchers[loop] = watch()
        await anext(watchers[loop])
