"""Finding an agent's key, and keeping keys away from tools."""

import asyncio
import os
import subprocess
from contextlib import suppress

from agentdesk.domain.errors import AgentdeskError, ProviderError
from agentdesk.domain.providers import ProviderType
from agentdesk.domain.specs import AgentSpec
from agentdesk.store.agent_files import AgentFiles
from agentdesk.system.processes import NOT_IN_WORKING_FOLDER

COMMAND_SECONDS = 60
KEY_NAMES = ("API_KEY", "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")


async def find_key(spec: AgentSpec, provider: ProviderType) -> str | None:
    if spec.api_key:
        key = spec.api_key.get_secret_value()
    elif spec.api_key_command:
        key = await key_from_command(spec.api_key_command)
    elif variable := spec.api_key_env or (None if spec.base_url else provider.key_env):
        if not (key := os.environ.get(variable, "")):
            raise ProviderError(
                f"The key for {spec.id} should be in {variable}, which is not set.",
                "Set it, and start agentdesk again.",
            )
    else:
        return None
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise ProviderError(
            f"The key for {spec.id} holds characters that no key has.", "Copy it again."
        )
    return key


def named_variables(spec: AgentSpec | None, agents: AgentFiles) -> set[str | None]:
    """Those that hold the key of this agent, or of a saved one."""
    named = {spec.api_key_env if spec else None, "OPENAI_API_KEY"}
    for agent_id in agents.ids():
        with suppress(AgentdeskError):
            named.add(agents.get(agent_id).api_key_env)
    return named


def job_environment(spec: AgentSpec, agents: AgentFiles) -> dict[str, str]:
    """Our environment without the keys that agents name. Plugins keep their own keys."""
    named = named_variables(spec, agents)
    key = spec.api_key.get_secret_value() if spec.api_key else None
    return {name: value for name, value in os.environ.items() if name not in named and value != key}


def tool_environment(spec: AgentSpec, agents: AgentFiles) -> dict[str, str]:
    """The environment for what a model runs: also without the plugins' keys and the hub's."""
    inherited = job_environment(spec, agents)
    return {name: value for name, value in inherited.items() if not name.endswith(KEY_NAMES)}


async def key_from_command(command: str) -> str:
    process = await asyncio.create_subprocess_shell(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | NOT_IN_WORKING_FOLDER,
    )
    try:
        async with asyncio.timeout(COMMAND_SECONDS):
            output, _ = await process.communicate()
        problem = f"exited with status {process.returncode}" if process.returncode else None
    except TimeoutError:
        output, problem = b"", f"did not end within {COMMAND_SECONDS} s"
    finally:
        if process.returncode is None:
            process.kill()
    lines = output.decode(errors="replace").strip().splitlines()
    if problem or not lines:
        raise ProviderError(
            f"The agent's api_key_command {problem or 'printed nothing'}.",
            "Run it in a terminal to see why.",
        )
    return lines[0]
