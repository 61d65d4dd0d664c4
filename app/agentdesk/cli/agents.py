"""`agentdesk agents`: the saved agents."""

from typing import TYPE_CHECKING

import click

from agentdesk.cli import completion
from agentdesk.cli.context import open_desk
from agentdesk.cli.options import ability_options, model_options
from agentdesk.cli.output import Results, say
from agentdesk.domain.errors import AgentdeskError
from agentdesk.domain.text import one_line

if TYPE_CHECKING:
    from agentdesk.domain.specs import AgentSpec

_HEADER = "# An agentdesk agent. The file's name is its id. Changes count from the next message.\n"
_SETTINGS = {
    "base_url": ('"http://127.0.0.1:8080"', "left out, agentdesk serves `model` itself"),
    "model": ('"/path/to/model.gguf"', "or a pulled model, or the server's name for one"),
    "api_key_env": ('"MY_KEY"', "the variable that holds the key; or api_key_command"),
    "prompt": ('"Help the user."', "the system prompt"),
    "prompt_files": ('["AGENTS.md"]', "workspace files that are added to the prompt"),
    "tools": ('["read_file", "shell"]', "`agentdesk plugins list` shows them all"),
    "allow": ('["shell(git status*)"]', "calls that run without asking"),
    "deny": ('["shell(rm *)"]', "calls that never run; deny wins over allow"),
    "sandbox": ("true", "no network, and only the workspace writable"),
    "python": ('"path/to/venv"', 'for the python tool; "agentdesk" is agentdesk\'s own'),
    "reasoning": ("false", "answer without thinking first"),
    "sampling": ("{ temperature = 0.7 }", "passed to the server as it stands"),
}
_saved = click.argument("agent_id", metavar="ID", shell_complete=completion.agent_ids)


@click.group()
def agents() -> None:
    """List, show, make and delete agents. Each is one TOML file."""


@agents.command("list")
def list_() -> None:
    """List the saved agents."""
    results, files, rows = Results(), open_desk().agents, []
    for agent_id in files.ids():
        try:
            spec = files.get(agent_id)
        except AgentdeskError as error:
            say(f"Warning: {error}", fg="yellow")
            rows.append([agent_id, "broken", "", ""])
        else:
            model = " at ".join(filter(None, [spec.model, spec.base_url]))
            shipped = files.shipped(agent_id)
            about = f"(plugin {shipped.plugin}) {spec.description}" if shipped else spec.description
            rows.append([agent_id, spec.type, one_line(model, 200), one_line(about)])
    results.table(rows)
    if not rows:
        say("No agents yet. Start `agentdesk` to pick a model, or use `agentdesk agents new ID`.")


@agents.command()
@_saved
def show(agent_id: str) -> None:
    """Print an agent's file."""
    results, files = Results(), open_desk().agents
    source = files.source(agent_id)
    say(f"# {files.origin(agent_id)}", dim=True)
    results.write(source)
    files.parse(agent_id, source)


@agents.command()
@click.argument("agent_id", metavar="ID")
@model_options
@ability_options
@click.option("--example", metavar="NAME", help="Start from coder, analyst or researcher.")
def new(
    agent_id: str, tools: tuple[str, ...], system: str | None, example: str | None, **model: object
) -> None:
    """Write a new agent's file, and print its path.

    Without --type, --url or -m, it has the model of your current agent.
    """
    from agentdesk.cli.inputs import text_or_file
    from agentdesk.domain.specs import Overrides
    from agentdesk.engine.agent import Agent
    from agentdesk.engine.agent_choice import Choice, choose
    from agentdesk.engine.assignment import check_agent
    from agentdesk.service.agents import (
        check_usable,
        current_agent,
        from_example,
        is_served_here,
        on_same_model,
    )

    results, desk = Results(), open_desk()
    path = desk.agents.path(agent_id)
    desk.agents.check_free(agent_id)
    if any(model.values()):
        given = choose(desk, overrides=Overrides.parse(model, "The options")).overrides
        spec = on_same_model(agent_id, Choice(None, given).agent(desk).spec)
    else:
        spec = on_same_model(agent_id, current_agent(desk))
    if example:
        spec = from_example(example, agent_id, spec)
    spec = Overrides(prompt=text_or_file(system), tools=list(tools)).apply(spec)
    lacks_model = is_served_here(spec, desk) and not spec.model
    (check_agent if lacks_model else check_usable)(Agent(spec), desk)
    desk.agents.save_source(agent_id, _commented(spec))
    results.line(str(path))
    lead = "Set `model` or `base_url` in it, then chat" if lacks_model else "Chat"
    say(f"{lead} with: agentdesk -a {agent_id}")


@agents.command()
@_saved
def delete(agent_id: str) -> None:
    """Delete an agent's file. Its sessions stay."""
    open_desk().agents.delete(agent_id)
    say(f"Deleted {agent_id}.")


def _commented(spec: "AgentSpec") -> str:
    """The settings on offer come first, because after a table they would belong to it."""
    from agentdesk.store.agent_files import as_toml

    unset = _SETTINGS.keys() - spec.model_dump(exclude_defaults=True).keys()
    offers = [
        f"# {f'{name} = {sample}':38}# {meaning}\n"
        for name, (sample, meaning) in _SETTINGS.items()
        if name in unset
    ]
    return f"{_HEADER}# Remove the first # of a line to use it:\n{''.join(offers)}\n{as_toml(spec)}"
