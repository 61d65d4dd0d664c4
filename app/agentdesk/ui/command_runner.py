"""Runs the commands of ui/commands, giving each the parts of the app that it asks for."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable
from importlib import import_module
from typing import Any

from textual.widget import Widget

from agentdesk.domain.errors import AgentdeskError
from agentdesk.ui.actions import ActionTable, Handler, Situation


def resolve(handler: Handler) -> Callable[..., Awaitable[Any]]:
    """The command's function. Naming it in a string keeps its module out of the first frame."""
    if not isinstance(handler, str):
        return handler
    module, _, name = handler.partition(".")
    function: Callable[..., Awaitable[Any]] = getattr(
        import_module(f"agentdesk.ui.commands.{module}"), name
    )
    return function


class CommandRunner:
    """Runs each command in a worker of `owner`, once the engine has loaded.

    A parameter whose type is that of a part gets the part. The others get the arguments, in order:
    for an action, that is what followed its slash command, which a command may leave out.
    """

    situation: Callable[[], Situation]

    def __init__(self, owner: Widget, actions: ActionTable) -> None:
        self._owner = owner
        self.actions = actions
        self.parts: dict[type, object] = {}
        self.loaded = asyncio.Event()

    def start(self, parts: Iterable[object], situation: Callable[[], Situation]) -> None:
        """Each part stands for its own class, and for those that it inherits from."""
        self.parts = {kind: part for part in (self, *parts) for kind in type(part).__mro__[:-1]}
        self.situation = situation
        self.loaded.set()

    def act(self, action_id: str, argument: str = "") -> None:
        """Carry out an entry of the action table, if it makes sense now."""
        action = self.actions[action_id]
        self.perform(action.handler, argument, when=action.when)

    def perform(
        self,
        handler: Handler,
        *arguments: object,
        when: Callable[[Situation], object] | None = None,
    ) -> None:
        """Run a command. A failure becomes a toast."""

        async def run() -> None:
            await self.loaded.wait()
            if when and not when(self.situation()):
                return
            try:
                await self.call(handler, *arguments)
            except AgentdeskError as error:
                self._owner.app.notify(str(error), severity="error")

        self._owner.run_worker(run(), description=str(handler))

    async def call(self, handler: Handler, *arguments: object) -> Any:
        """Run a command from within another, and return what it gives."""
        function, given = resolve(handler), iter(arguments)
        kinds = [each.annotation for each in inspect.signature(function).parameters.values()]
        values = [self.parts[kind] if kind in self.parts else next(given) for kind in kinds]
        return await function(*values)
