"""Saved agents: one TOML file each, whose stem is the agent's id.

Plugins may ship some. Their files are only ever read: a change is saved as a file of the user's,
which goes before the plugin's.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from agentdesk.domain.errors import DefinitionError, NotFoundError
from agentdesk.domain.plugins import ShippedAgent
from agentdesk.domain.specs import AgentSpec
from agentdesk.store.toml_files import parse_toml, read_source
from agentdesk.system.files import cannot_write, write_private

_ID = re.compile(r"\w[\w. -]{0,79}")


class AgentFiles:
    """The saved agents, one TOML file each."""

    def __init__(
        self, folder: Path, shipped: Callable[[], Mapping[str, ShippedAgent]] = dict
    ) -> None:
        self.folder = folder
        self._shipped = shipped

    def ids(self) -> list[str]:
        return sorted({*self.own_ids(), *filter(_ID.fullmatch, self._shipped())})

    def own_ids(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.toml") if _ID.fullmatch(path.stem))

    def path(self, agent_id: str) -> Path:
        """Where the user's own file is, or would be."""
        if not _ID.fullmatch(agent_id):
            raise DefinitionError(
                f"{agent_id!r} cannot be an agent's id.", "Use letters, digits, - and _."
            )
        return self.folder / f"{agent_id}.toml"

    def shipped(self, agent_id: str) -> ShippedAgent | None:
        """The plugin's agent of that id, unless the user has one."""
        return None if self.path(agent_id).exists() else self._shipped().get(agent_id)

    def origin(self, agent_id: str) -> Path:
        """The file that the agent is read from."""
        return shipped.path if (shipped := self.shipped(agent_id)) else self.path(agent_id)

    def check_free(self, agent_id: str) -> None:
        if shipped := self.shipped(agent_id):
            raise DefinitionError(
                f"The plugin {shipped.plugin} already has an agent {agent_id!r}.",
                "Choose another id.",
            )
        if (path := self.path(agent_id)).exists() or path.is_symlink():
            raise DefinitionError(
                f"The agent {agent_id!r} already exists.", f"Edit {path}, or choose another id."
            )

    def check_own(self, agent_id: str) -> None:
        if shipped := self.shipped(agent_id):
            raise DefinitionError(
                f"The agent {agent_id!r} belongs to the plugin {shipped.plugin}.",
                f"`agentdesk plugins disable {shipped.plugin}` takes it away.",
            )

    def source(self, agent_id: str) -> str:
        if not (path := self.origin(agent_id)).exists():
            known = ", ".join(self.ids())
            making = f"`agentdesk agents new {agent_id}` makes it."
            raise NotFoundError(
                f"There is no agent {agent_id!r}.",
                f"The saved ones are: {known}." if known else making,
            )
        return read_source(path)

    def get(self, agent_id: str) -> AgentSpec:
        return self.parse(agent_id, self.source(agent_id))

    def parse(self, agent_id: str, text: str) -> AgentSpec:
        path = self.origin(agent_id)
        data = parse_toml(text, path)
        if data.keys() & {"api_key", "apiKey"}:
            raise DefinitionError(
                f"{path}: keys are not kept in files.",
                "Remove `api_key`, and give `api_key_env` or `api_key_command`.",
            )
        return AgentSpec.parse(data | {"id": agent_id}, str(path))

    def save(self, spec: AgentSpec) -> None:
        self.save_source(spec.id, as_toml(spec))

    def save_source(self, agent_id: str, text: str) -> None:
        """Write the text exactly as given, if it is a valid agent."""
        self.parse(agent_id, text)
        write_private(self.path(agent_id).resolve(), text.encode(), keep_access=True)

    def delete(self, agent_id: str) -> None:
        self.check_own(agent_id)
        path = self.path(agent_id)
        if not path.exists():
            self.source(agent_id)
        try:
            path.unlink()
        except OSError as error:
            raise cannot_write(path, error) from error

    def free_id(self, base: str) -> str:
        """An id like `base` that no agent has."""
        stem = re.sub(r"[^\w.]+", "-", base.lower()).strip("-.")[:60] or "agent"
        taken = {each.lower() for each in self.ids()}
        numbered = (f"{stem}-{number}" for number in range(2, len(taken) + 2))
        return next(each for each in (stem, *numbered) if each not in taken)

    def set_rule(
        self, agent_id: str, kind: Literal["allow", "deny"], rule: str, *, present: bool
    ) -> None:
        """Add or remove one rule, leaving the file's comments and layout as they are."""
        import tomlkit

        self.get(agent_id)
        document = tomlkit.parse(self.source(agent_id))
        rules = document.setdefault(kind, [])
        places = [place for place, each in enumerate(rules) if each.strip() == rule]
        if present and not places:
            rules.append(rule)
        for place in [] if present else reversed(places):
            del rules[place]
        self.save_source(agent_id, tomlkit.dumps(document))


def has_comments(text: str) -> bool:
    """Of valid TOML: whether any # stands outside its keys and values."""
    return text.count("#") > str(parse_toml(text, "The text")).count("#")


def as_toml(spec: AgentSpec) -> str:
    import tomli_w

    data = spec.model_dump(mode="json", exclude_defaults=True, exclude_none=True, exclude={"id"})
    return tomli_w.dumps({"type": spec.type} | data, multiline_strings=True)
