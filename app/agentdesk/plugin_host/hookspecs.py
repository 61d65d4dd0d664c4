"""The hooks that a plugin may implement. Each returns cheap descriptors, and may omit `context`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from agentdesk.domain.ingest import Ingester
    from agentdesk.domain.plugins import PluginContext
    from agentdesk.domain.providers import ProviderType
    from agentdesk.domain.tools import Tool, Toolbox

hookspec = pluggy.HookspecMarker("agentdesk")
hookimpl = pluggy.HookimplMarker("agentdesk")


@hookspec
def agentdesk_providers(context: "PluginContext") -> "Iterable[ProviderType]":
    """The kinds of server that an agent's `type` may name."""
    return ()


@hookspec
def agentdesk_tools(context: "PluginContext") -> "Iterable[Tool | Toolbox]":
    """The tools that an agent's `tools` may name."""
    return ()


@hookspec
def agentdesk_ingesters(context: "PluginContext") -> "Iterable[Ingester]":
    """The readers of attached files."""
    return ()
