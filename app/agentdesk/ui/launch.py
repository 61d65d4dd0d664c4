"""Starts the app. Nothing here or in the first frame imports the engine."""

import gc

from agentdesk.ui.options import Launch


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
