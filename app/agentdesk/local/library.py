"""The models that were pulled, and which file an agent's `model` means.

Each has a folder with its files and a manifest. The folder gets its name only when it is whole.
"""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from agentdesk.domain.errors import ModelError, NotFoundError
from agentdesk.domain.folders import Folders
from agentdesk.local.gguf_files import best_projector, family_of, is_model, parts_of, quant_rank
from agentdesk.system.files import cannot_write, write_private
from agentdesk.system.locks import Lock

_MANIFEST = "model.json"


@dataclass(frozen=True, slots=True)
class LocalModel:
    name: str
    """What was given to `pull`, or a file's name."""
    path: Path
    projector: Path | None = None
    repo: str = ""
    quant: str = ""

    @property
    def size(self) -> int:
        files = [*parts_of(self.path), self.projector]
        return sum(file.stat().st_size for file in files if file and file.is_file())

    def is_called(self, name: str) -> bool:
        return name.lower() in (self.name.lower(), f"{self.repo}:{self.quant}".lower())


def model_folder(folders: Folders, repo: str, quant: str) -> Path:
    return folders.models / f"{repo.replace('/', '--')}--{quant}".lower()


def unfinished_folder(folders: Folders, repo: str) -> Path:
    """Where a repository's files stay until they are verified."""
    return folders.models / ".unfinished" / repo.replace("/", "--").lower()


def pull_lock(folders: Folders, repo: str) -> Lock:
    """Held by whoever works in the repository's unfinished folder."""
    return Lock(Path(f"{unfinished_folder(folders, repo)}.lock"))


def write_manifest(model: LocalModel) -> None:
    manifest = {
        "name": model.name,
        "repo": model.repo,
        "quant": model.quant,
        "file": model.path.name,
        "projector": model.projector and model.projector.name,
    }
    write_private(model.path.with_name(_MANIFEST), json.dumps(manifest, indent=2).encode())


def read_manifest(folder: Path) -> LocalModel | None:
    """None if the folder holds no whole model."""
    try:
        said = json.loads((folder / _MANIFEST).read_bytes())
        projector = said["projector"] and folder / said["projector"]
        path = folder / said["file"]
        model = LocalModel(said["name"], path, projector, said["repo"], said["quant"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return model if all(part.is_file() for part in parts_of(path)) else None


def list_models(folders: Folders) -> list[LocalModel]:
    found = (read_manifest(folder) for folder in folders.models.glob("[!.]*"))
    return sorted(filter(None, found), key=lambda model: model.name.lower())


def names_a_file(name: str) -> bool:
    """Whether a user who typed this meant a path, and not a repository."""
    return name.lower().endswith(".gguf") or name.startswith((".", "~")) or os.path.isabs(name)  # noqa: PTH117


def resolve_model(folders: Folders, name: str | None) -> LocalModel:
    """The model for a GGUF path, a name that was given to `pull`, or no name at all."""
    models = list_models(folders)
    if name and (matches := _matching(models, name)):
        return min(matches, key=lambda model: quant_rank(model.quant))
    if name and (names_a_file(name) or os.path.isfile(name)):  # noqa: PTH113
        return _model_at(Path(os.path.expanduser(name)).absolute())  # noqa: PTH111
    if name:
        raise ModelError(
            f"There is no model called {name} on this machine.",
            f"Give a .gguf file, or get it with `agentdesk models pull {name}`.{_choices(models)}",
        )
    if len(models) == 1:
        return models[0]
    raise ModelError(
        "The agent names no model.",
        f"Choose one with -m, or get one with `agentdesk models pull`.{_choices(models)}",
    )


def local_name(folders: Folders, name: str) -> str | None:
    """The name to keep for a pulled model or a GGUF file. None if it is neither.

    A file goes by its full path, since the next turn may start elsewhere.
    """
    path = Path(os.path.expanduser(name))  # noqa: PTH111
    if path.suffix.lower() == ".gguf" and os.path.isfile(path):  # noqa: PTH113
        return str(path.absolute())
    return name if _matching(list_models(folders), name) else None


def pulled_model(folders: Folders, name: str) -> LocalModel:
    """The one pulled model that the name can mean."""
    models = list_models(folders)
    matches = _matching(models, name)
    if len(matches) > 1:
        raise ModelError(f"{name} matches several models.", f"Name one.{_choices(matches)}")
    if not matches:
        raise NotFoundError(f"No pulled model is called {name}.", _choices(models).strip())
    return matches[0]


def remove_folder(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except FileNotFoundError:
        pass
    except OSError as error:
        raise cannot_write(folder, error) from error


def _matching(models: list[LocalModel], name: str) -> list[LocalModel]:
    exact = [model for model in models if model.is_called(name)]
    return exact or [model for model in models if model.repo.lower() == name.lower()]


def _choices(models: list[LocalModel]) -> str:
    return f" Pulled: {', '.join(model.name for model in models)}." if models else ""


def _model_at(path: Path) -> LocalModel:
    parts = parts_of(path)
    for part in parts:
        if not os.path.isfile(part):  # noqa: PTH113
            raise ModelError(f"There is no file {part}.", "Check the model's path.")
    # A projector fits one model only. In a folder of several, it cannot be told which.
    neighbours = list(path.parent.glob("*.gguf"))
    families = {family_of(each) for each in neighbours if is_model(each)}
    projector = best_projector(neighbours) if len(families) == 1 else None
    return LocalModel(parts[0].name, parts[0], projector)
