"""What is known of a session apart from its messages."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agentdesk.domain.specs import Overrides

Driver = Literal["desk", "program", "plan"]
"""Who goes on with a session after a breakpoint: the user's interfaces, a program or a plan."""
IS_LISTED = "driver != 'plan'"
"""SQL for the sessions that lists and searches show. A plan's are reached through its run."""
IS_USERS_OWN = "driver = 'desk'"
"""SQL for `SessionInfo.is_users_own`."""


@dataclass(frozen=True, slots=True)
class SessionInfo:
    """A session's details, apart from its messages."""

    session_id: str
    title: str
    workspace: Path
    agent_id: str | None
    overrides: Overrides
    driver: Driver
    pinned: bool
    archived: bool
    created_at: float
    updated_at: float

    @property
    def is_users_own(self) -> bool:
        """Whether saved agents answer in it, so that an open app may resume it."""
        return self.driver == "desk"

    @property
    def trusts_executors(self) -> bool:
        """Whether its executors are a program's own code, and so run unasked."""
        return self.driver == "program"

    @property
    def is_plan_step(self) -> bool:
        """Whether it belongs to a plan, so that no chat follows in it."""
        return self.driver == "plan"
