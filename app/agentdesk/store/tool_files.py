"""Saved tool specs: one TOML file each, whose stem is the tool's name."""

from pathlib import Path

from agentdesk.domain.errors import DefinitionError, NotFoundError
from agentdesk.domain.specs import ToolSpec
from agentdesk.store.toml_files import read_toml
from agentdesk.system.files import write_private


class ToolFiles:
    """The saved tools, one file each."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("[!.]*.toml"))

    def get(self, name: str) -> ToolSpec:
        if name not in self.names():
            raise NotFoundError(f"There is no saved tool {name!r} in {self.folder}.")
        path = self.folder / f"{name}.toml"
        spec = ToolSpec.parse({"name": name} | read_toml(path), str(path))
        if spec.name != name:
            raise DefinitionError(
                f"{path} names its tool {spec.name!r}.", "Rename the file, or leave `name` out."
            )
        return spec

    def save(self, spec: ToolSpec) -> None:
        import tomli_w

        data = spec.model_dump(mode="json", exclude_defaults=True, exclude={"name"})
        try:
            text = tomli_w.dumps(data, multiline_strings=True)
        except TypeError as error:
            raise DefinitionError(f"TOML cannot hold the spec of {spec.name}: {error}.") from error
        write_private(
            (self.folder / f"{spec.name}.toml").resolve(), text.encode(), keep_access=True
        )
