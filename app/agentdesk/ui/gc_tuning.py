"""Keeps the interpreter itself from holding up the screen while a thread does long work."""

import gc
import sys
import time

_SWITCH_SECONDS = 0.0005
"""The loop waits this long for a busy thread after every row that it reads and every write."""
_SLOW_SECONDS = 0.025


class SlowCollections:
    """Keeps the garbage collector's pauses short.

    For `gc.callbacks`. What survives a slow collection is left out of later ones.

    It is mostly the messages of a long session, which are still freed once nothing refers to them.
    """

    def __init__(self) -> None:
        self._began = 0.0

    def __call__(self, phase: str, details: dict[str, int]) -> None:
        if phase == "start":
            self._began = time.thread_time()
        elif details["generation"] == 2 and time.thread_time() - self._began > _SLOW_SECONDS:
            gc.freeze()


def keep_pauses_short() -> None:
    """This changes the whole process, so it is only for one that the app has to itself."""
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.callbacks.append(SlowCollections())
