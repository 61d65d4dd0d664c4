"""What to serve and how: everything that tells one shared server from another."""

import hashlib
import json
import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from agentdesk.domain.errors import ModelError
from agentdesk.local.library import LocalModel
from agentdesk.system.processes import find_program

if TYPE_CHECKING:
    from agentdesk.domain.config import LocalConfig
    from agentdesk.domain.specs import AgentSpec

_RESERVED = {
    "agentdesk keeps its server on loopback, behind a key of its own": (
        "--host --port --reuse-port --api-key --api-key-file --api-prefix --path"
        " --ssl-key-file --ssl-cert-file"
    ),
    "the agent's `model` chooses the model": (
        "-m --model -mu --model-url -hf -hfr --hf-repo -hff --hf-file -hft --hf-token"
        " -dr --docker-repo --models-dir --models-preset"
    ),
    "the server would run tools without your approval": (
        "--tools -ag --agent --ui-mcp-proxy --webui-mcp-proxy --mcp-servers-config"
        " --mcp-servers-json"
    ),
}
_PATH_OPTIONS = ("--lora", "--mmproj", "-mm", "--model-draft", "-md", "--slot-save-path")
# An agent may keep its key in a variable of any name, so what is not known to be needed stays out.
_INHERITED = (
    *("PATH", "HOME", "USERPROFILE", "LANG", "LC_", "TMP", "TEMP", "XDG_", "SYSTEMROOT", "WINDIR"),
    *("PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "APPDATA", "LD_", "DYLD_", "GGML_", "OMP_"),
    *("CUDA_", "HIP_", "ROCM_", "ROCR_", "HSA_", "VK_", "ONEAPI_", "SYCL_", "ZE_", "ZES_", "MKL_"),
)


@dataclass(frozen=True, slots=True)
class Launch:
    program: str | None
    """A `llama-server`, or None for the embedded one."""
    model: str
    modified: int
    """The model file's time, so that a replaced file gets a new server."""
    projector: str | None
    context_size: int | None
    slots: int | None
    gpu_layers: int | None
    args: list[str]

    @property
    def id(self) -> str:
        return hashlib.sha256(self.to_json()).hexdigest()[:16]

    def to_json(self) -> bytes:
        return json.dumps(asdict(self)).encode()


def plan_launch(model: LocalModel, spec: "AgentSpec", config: "LocalConfig") -> Launch:
    return Launch(
        program=server_program(config),
        model=str(model.path),
        modified=model.path.stat().st_mtime_ns,
        projector=str(model.projector) if model.projector else None,
        context_size=spec.context_size,
        slots=spec.server.slots,
        gpu_layers=spec.server.gpu_layers,
        args=_checked(spec.server.args),
    )


def server_program(config: "LocalConfig") -> str | None:
    """The `llama-server` that would be run. None means the embedded server."""
    if config.llama_server == "embedded":
        return None
    if not config.llama_server:
        return find_program("llama-server")
    if found := find_program(_expanded(config.llama_server)):
        return found
    raise ModelError(
        f"`llama_server` in config.toml is {config.llama_server}, which cannot be run.",
        'Correct it, or set it to "embedded".',
    )


def python_module(name: str) -> list[str]:
    """The command for a module of this package. -P keeps the working folder off the path."""
    return [sys.executable, "-P", "-m", f"agentdesk.local.{name}"]


def server_environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_INHERITED) and not any(w in name for w in ("KEY", "TOKEN", "SECRET"))
    }


def _checked(args: list[str]) -> list[str]:
    """The arguments in one spelling, with paths that hold in any working folder."""
    words: list[str] = []
    for arg in args:
        if arg.startswith("--"):
            option, equals, value = arg.partition("=")
            words += [option.replace("_", "-"), *([value] if equals else [])]
        else:
            words.append(arg)
    for index, word in enumerate(words):
        for reason, options in _RESERVED.items():
            if word in options.split():
                raise ModelError(
                    f"`server.args` cannot have {word}: {reason}.",
                    "Remove it, or run llama-server yourself and set `base_url`.",
                )
        option = words[index - 1] if index else ""
        if option in _PATH_OPTIONS or (option.startswith("--") and option.endswith("-file")):
            words[index] = str(Path(_expanded(word)).absolute())
    return words


def _expanded(path: str) -> str:
    # Path.expanduser raises for an unknown user.
    return os.path.expanduser(path)  # noqa: PTH111
