"""What the sampler asks of a side, wherever that side runs."""

from typing import Any, NamedTuple, Protocol


class Runner(Protocol):
    label: str
    has_children: bool
    threaded: bool

    def ask(self, command: str, *arguments: Any) -> Any:
        """Runs a command of `worker.timing.Timing`. The side is idle before and after."""

    def close(self) -> None: ...


class Pair(NamedTuple):
    base: Runner
    new: Runner
    parent: int
    exclusive: bool = False
    """Asking one side ends the other's process."""


class SideFailed(Exception):
    """A side raised, crashed, hung or ran out of memory."""

    def __init__(self, label: str, explanation: str, absent: bool = False) -> None:
        super().__init__(explanation)
        self.label = label
        self.absent = absent
        """It lacks the target altogether."""
