"""`agentdesk restore`: bring back a backup."""

from pathlib import Path

import click

from agentdesk.cli.output import say


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(file: Path) -> None:
    """Replace all sessions with those in the backup FILE, and add the files that you lack.

    What it replaces is saved first. The app may stay open, but nothing may be running.
    """
    from agentdesk.store.restore import restore as restore_from
    from agentdesk.system.files import user_folders

    outcome = restore_from(user_folders(), file)
    say(f"Restored {file}.")
    if outcome.saved:
        say(f"What it replaced is in {outcome.saved}")
    for path in outcome.added:
        say(f"Added {path}")
    for path, other in outcome.kept.items():
        say(f"Kept your {path}, which differs. The backup's is {other}")
