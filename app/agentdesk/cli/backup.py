"""`agentdesk backup`: everything but the models, in one file."""

from pathlib import Path

import click

from agentdesk.cli.context import open_desk
from agentdesk.cli.output import say


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Save the sessions, their attachments, and your settings, agents and plugins in FILE.

    FILE is a ZIP archive that only you can read. The app may stay open.
    """
    from agentdesk.store.backup import back_up

    desk = open_desk()
    desk.finish_deletions(opening=True)  # Or deleted text would live on in the backup.
    back_up(desk.folders, file.resolve())
    say(f"Saved {file} ({file.stat().st_size:,} bytes).")
