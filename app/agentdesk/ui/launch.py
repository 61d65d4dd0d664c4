"""Starts the app. Nothing here or in the first frame imports the engine."""

import gc
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Launch:
    """The command line's options for the app."""

    agent_id: str | None = None
    session_id: str | None = None
    continue_last: bool = False
    overrides: dict[str, str] = field(default_factory=dict)
    built_in_only: bool = False


def run_app(launch: Launch) -> int:
    """Returns the exit status. A failure is raised once the terminal has been restored."""
    # Imports make many objects and no garbage. The screen collects again once they are done.
    gc.disable()
    from agentdesk.ui.app import DeskApp
    from agentdesk.ui.stdio import shielded

    with shielded():
        app = DeskApp(launch)
        app.run()
    if app.failure:
        raise app.failure
    return app.return_code or 0
