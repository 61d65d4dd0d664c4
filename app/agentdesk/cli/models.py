"""`agentdesk models`: the models that agentdesk keeps and serves itself."""

import sys
import time
from typing import TYPE_CHECKING

import click

from agentdesk.cli import completion
from agentdesk.cli.options import json_option
from agentdesk.cli.output import Results, say, status
from agentdesk.system.files import user_folders

if TYPE_CHECKING:
    from agentdesk.domain.progress import Progress


@click.group()
def models() -> None:
    """Download, list and unload local models."""


@models.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the models that were pulled."""
    from agentdesk.domain.progress import size_text
    from agentdesk.local.library import list_models
    from agentdesk.local.registry import loaded_models

    results, folders = Results(), user_folders()
    found, loaded = list_models(folders), loaded_models(folders)
    if as_json:
        rows = [
            {
                "name": model.name,
                "quant": model.quant,
                "size": model.size,
                "path": str(model.path),
                "vision": model.projector is not None,
                "loaded": model.path in loaded,
            }
            for model in found
        ]
        return results.json(rows)
    if not found:
        say("No models yet. Get one with `agentdesk models pull OWNER/REPO`.")
    width = max((len(model.name) for model in found), default=0)
    for model in found:
        notes = (["vision"] if model.projector else []) + (
            ["loaded"] if model.path in loaded else []
        )
        line = (
            f"{model.name:{width}}  {model.quant:8}{size_text(model.size):>8}  {', '.join(notes)}"
        )
        results.line(line.rstrip())


@models.command()
@click.argument("name")
def pull(name: str) -> None:
    """Download NAME from Hugging Face: OWNER/REPO or OWNER/REPO:QUANT.

    A repository with only Llama safetensors is converted. Prints the model's file.
    """
    import asyncio

    from agentdesk.local.pull import pull_model

    results, bar = Results(), _Bar()
    try:
        model = asyncio.run(pull_model(user_folders(), name, bar.show))
    finally:
        bar.end_line()
    results.line(str(model.path))
    say(f"Ready. Chat with it: agentdesk -m {model.name}")


@models.command()
def unload() -> None:
    """Stop agentdesk's model servers and free their memory."""
    from agentdesk.local import registry

    names = ", ".join(path.name for path in registry.unload(user_folders()))
    say(f"Unloaded {names}." if names else "No model is loaded.")


@models.command()
@click.argument("name", shell_complete=completion.pulled_models)
def delete(name: str) -> None:
    """Delete a pulled model, or an unfinished download."""
    from agentdesk.local.pull import delete_model

    delete_model(user_folders(), name)
    say(f"Deleted {name}.")


class _Bar:
    """Redraws one line on a terminal. Elsewhere it prints a line for each tenth."""

    _WIDTH = 24

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._shown: tuple[str, int] | None = None

    def show(self, progress: "Progress") -> None:
        fraction = progress.done / (progress.total or 1)
        moving = self._live and fraction < 1
        step = progress.stage, int(10 * (time.monotonic() if moving else fraction))
        if step == self._shown:
            return
        if self._shown and self._shown[0] != progress.stage:
            self.end_line()
        self._shown = step
        line = progress.stage
        if progress.total:
            bar = ("#" * int(fraction * self._WIDTH)).ljust(self._WIDTH, "-")
            line = f"{line:11} [{bar}] {fraction:4.0%}  {progress.amount}"
        (status if self._live else say)(line)

    def end_line(self) -> None:
        if self._live and self._shown:
            say()
