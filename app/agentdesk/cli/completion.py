"""What the shell offers at a Tab, beyond the commands and options that click knows."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import click
from click.shell_completion import CompletionItem

from agentdesk.domain.errors import AgentdeskError

if TYPE_CHECKING:
    from agentdesk.engine.desk import Desk

Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]
_Named = Iterable[tuple[str, str]]
_MOST = 100


def files(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    return [CompletionItem(typed, type="file")]


def _from_desk(find: Callable[["Desk"], _Named]) -> Completer:
    """`find` gives names, each with a description. A fault of the home just offers nothing."""

    def complete(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
        from agentdesk.domain.text import one_line
        from agentdesk.engine.desk import Desk

        try:
            found = [(name, about) for name, about in find(Desk.user()) if name.startswith(typed)]
        except AgentdeskError:
            return []
        return [CompletionItem(name, help=one_line(about)) for name, about in found[:_MOST]]

    return complete


def _from_store(find: Callable[["Desk"], _Named]) -> Completer:
    """A Tab makes no database."""
    return _from_desk(lambda desk: find(desk) if desk.folders.database.exists() else ())


agent_ids = _from_desk(lambda desk: ((each, "") for each in desk.agents.ids()))
plugin_names = _from_desk(lambda desk: ((each.name, each.origin) for each in desk.installed.all()))
extra_names = _from_desk(lambda desk: ((each.name, each.description) for each in desk.extras.all()))

call_ids = _from_store(lambda desk: ((each.id, each.tool_name) for each in desk.inbox.calls()))


@_from_store
def session_ids(desk: "Desk") -> _Named:
    from agentdesk.service.sessions import Sessions

    return ((each.session_id, each.title) for each in Sessions(desk).newest())


@_from_store
def run_ids(desk: "Desk") -> _Named:
    from agentdesk.plans.runs import Plans

    return ((each.run_id, each.name) for each in Plans(desk).runs())


@_from_desk
def pulled_models(desk: "Desk") -> _Named:
    from agentdesk.local.library import list_models

    return ((each.name, "") for each in list_models(desk.folders))


def models_or_files(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    return files(ctx, param, typed) + pulled_models(ctx, param, typed)
