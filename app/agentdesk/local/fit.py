"""Server arguments that fit the model to this machine."""

import math
import os
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import psutil

from agentdesk.domain.errors import ModelError
from agentdesk.domain.progress import size_text
from agentdesk.local.gguf_files import read_metadata
from agentdesk.local.launch import Launch
from agentdesk.local.library import LocalModel

_WINDOWS = (32768, 16384, 8192, 4096)
_MOST_SLOTS = 4
# llama.cpp computes this many tokens at a time anyway, but by default it reports progress and
# notices a stop only every 2,048, which takes minutes on a CPU. An image may need a larger batch.
_BATCH = 512
# Beyond this, the cache would crowd the layers off an ordinary GPU.
_LARGEST_CACHE = 5 << 30
_LARGEST_PROMPT_CACHE_MIB = 8192


@dataclass(frozen=True, slots=True)
class Machine:
    memory: int
    """Bytes that are free."""
    cores: int
    restricted: bool = False
    """It has more cores than this process may use, which llama.cpp does not notice."""


@dataclass(frozen=True, slots=True)
class Fit:
    args: list[str]
    prompt_cache_mib: int


def this_machine() -> Machine:
    physical = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    cores, memory = physical, psutil.virtual_memory().available
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    if quota := _container_limit("cpu.max"):
        cores = min(cores, math.ceil(quota[0] / quota[1]))
    if limit := _container_limit("memory.max"):
        memory = min(memory, limit[0])
    return Machine(memory, cores, cores < physical)


def fit(launch: Launch, machine: Machine) -> Fit:
    """GPU layers are left to llama.cpp, which measures the devices."""
    path = Path(launch.model)
    metadata = read_metadata(path)
    prefix = f"{metadata.get('general.architecture')}."
    shape = {str(key).removeprefix(prefix): value for key, value in metadata.items()}
    weights = LocalModel("", path, Path(launch.projector) if launch.projector else None).size
    spare = max(0, machine.memory - weights)
    per_token = _cache_bytes_per_token(shape)
    tokens = min(spare // 2, _LARGEST_CACHE) // per_token

    slots = _given(launch.args, "-np", "--parallel") or launch.slots
    if total := _given(launch.args, "-c", "--ctx-size"):
        slots = slots or 1
    else:
        fitting = next((w for w in _WINDOWS if w * (slots or 2) <= tokens), _WINDOWS[-1])
        window = launch.context_size or min(fitting, shape.get("context_length") or fitting)
        slots = slots or max(1, min(tokens // window, max(2, machine.cores), _MOST_SLOTS))
        # llama.cpp divides the context among the slots.
        total = window * slots
    # The estimate can be several times too high, so only what is far out of reach is refused.
    if total * per_token > 10 * max(machine.memory, _LARGEST_CACHE):
        raise ModelError(
            f"A context of {total:,} tokens needs about {size_text(total * per_token)} of memory,"
            f" and {size_text(machine.memory)} is free.",
            "Lower `context_size` or `server.slots`.",
        )

    sets_batches = _given(launch.args, "-b", "--batch-size", "-ub", "--ubatch-size")
    options = {
        "--model": launch.model,
        "--alias": path.stem,
        "--mmproj": None if "--no-mmproj" in launch.args else launch.projector,
        "--ctx-size": total,
        "--parallel": slots,
        "--batch-size": None if launch.projector or sets_batches else _BATCH,
        "--n-gpu-layers": launch.gpu_layers,
        "--threads": machine.cores if machine.restricted else None,
    }
    ours = [str(word) for option in options.items() if option[1] is not None for word in option]
    return Fit([*ours, "--jinja", *launch.args], min(spare >> 22, _LARGEST_PROMPT_CACHE_MIB))


def _cache_bytes_per_token(shape: dict[str, Any]) -> int:
    """A 16-bit key and value for each head of each layer that attends. Some models need less."""

    def total(key: str) -> int:
        """The sum over the layers of a count that is given once, or for each layer."""
        value = shape.get(key) or 0
        return int(sum(value) if isinstance(value, list) else value * layers)

    layers = shape.get("block_count") or 1
    heads = total("attention.head_count") or layers
    size = shape.get("attention.key_length") or total("embedding_length") // heads
    cached_heads = total("attention.head_count_kv") or heads
    return max(1, int(4 * size * cached_heads / (shape.get("full_attention_interval") or 1)))


def _given(args: list[str], *options: str) -> int | None:
    values = [value for option, value in pairwise(args) if option in options]
    return int(values[-1]) if values and values[-1].isdecimal() else None


def _container_limit(name: str) -> list[int]:
    try:
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split()]
    except (OSError, ValueError):
        return []
