"""Writes that the store refused, kept in memory to be tried again."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import TypeVar

from agentdesk.domain.errors import StoreError

Result = TypeVar("Result")
RETRY_SECONDS = 1
"""How often a process tries its deferred writes again."""


class DeferredWrites:
    """Writes that wait in memory. Each must do no harm if it comes late, or twice."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, Callable[[], object]] = {}
        self.retried = 0
        """How many have been made late."""

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._waiting

    def record(self, key: Hashable, write: Callable[[], Result]) -> Result:
        """Write now. If that raises a `StoreError`, it is also deferred."""
        self.drop(key)
        try:
            return write()
        except StoreError:
            self.defer(key, write)
            raise

    def defer(self, key: Hashable, write: Callable[[], object]) -> None:
        self._waiting[key] = write

    def drop(self, key: Hashable) -> None:
        self._waiting.pop(key, None)

    def retry(self) -> None:
        """Oldest first. One that is still refused stays, and holds up none of the others."""
        for key, write in self._waiting.copy().items():
            with suppress(StoreError):
                self.record(key, write)
                self.retried += 1
