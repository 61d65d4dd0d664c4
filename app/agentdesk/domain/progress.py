"""How far a download or a conversion has come."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Progress:
    """How far a long piece of work has come.

    `done` and `total` are bytes.
    """

    stage: str
    done: int
    total: int

    @property
    def amount(self) -> str:
        return f"{size_text(self.done)} of {size_text(self.total)}"


Report = Callable[[Progress], None]


def size_text(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 999.5e6 else f"{size / 1e6:.0f} MB"
