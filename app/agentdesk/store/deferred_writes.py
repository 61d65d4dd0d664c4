"""What has happened already, and could not be recorded because the disk refused."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import TypeVar

from agentdesk.domain.errors import StoreError

Result = TypeVar("Result")
RETRY_SECONDS = 1
"""How often a process that is in arrears tries to pay them."""


class Arrears:
    """Writes that wait in memory. Each must do no harm if it comes late, or twice."""

    def __init__(self) -> None:
        self._owed: dict[Hashable, Callable[[], object]] = {}
        self.paid = 0
        """How many have been made late."""

    def __bool__(self) -> bool:
        return bool(self._owed)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._owed

    def record(self, key: Hashable, write: Callable[[], Result]) -> Result:
        """Write now. If that raises a `StoreError`, it is also owed."""
        self.drop(key)
        try:
            return write()
        except StoreError:
            self.owe(key, write)
            raise

    def owe(self, key: Hashable, write: Callable[[], object]) -> None:
        self._owed[key] = write

    def drop(self, key: Hashable) -> None:
        self._owed.pop(key, None)

    def pay(self) -> None:
        """Oldest first. One that is still refused stays, and holds up none of the others."""
        for key, write in self._owed.copy().items():
            with suppress(StoreError):
                self.record(key, write)
                self.paid += 1
