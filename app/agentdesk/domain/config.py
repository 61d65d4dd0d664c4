"""The contents of config.toml."""

from typing import Any

from pydantic import Field

from agentdesk.domain.values import Value


class LocalConfig(Value):
    """The settings for the models that agentdesk serves itself."""

    llama_server: str | None = None
    """The `llama-server` to run. Left out: the one on PATH, else the embedded one.
    `embedded` always takes that."""
    idle_seconds: float = Field(default=300, ge=0)
    """How long a model stays loaded after its last client has gone."""
    discovery_ports: list[int] = Field(default_factory=lambda: [8080, 11434, 1234, 8000])
    """The loopback ports on which the first-run screen looks for servers."""


class Config(Value):
    """The user's settings, from config.toml."""

    default_agent: str | None = None
    theme: str | None = None
    keys: dict[str, Any] = Field(default_factory=dict)
    """Action ids to keys, several separated by commas. The app checks them."""
    local: LocalConfig = Field(default_factory=LocalConfig)
    plugins: dict[str, dict[str, Any]] = Field(default_factory=dict)
