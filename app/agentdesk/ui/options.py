"""The command line's options for the app."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Launch:
    """Which session the app opens, and with which agent."""

    agent_id: str | None = None
    session_id: str | None = None
    continue_last: bool = False
    overrides: dict[str, str] = field(default_factory=dict)
    built_in_only: bool = False
