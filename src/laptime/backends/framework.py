"""What laptime needs to know of a framework in order to time code that uses it."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from ..measure.worker.workload import Clock

# Each is the name that a framework is imported by, and of the module here that adapts it.
FRAMEWORKS = ("numpy", "pandas", "scipy", "torch", "jax", "tensorflow", "paddle")

Wait = Callable[[Any], object]


class Framework:
    """An adapter is made only once the user's code has imported its framework."""

    def waiter(self, result: object) -> Wait | None:
        """What to call on each result like this one so that all its work is done."""
        return None

    def uses_device(self) -> bool:
        return False

    def unwrap(self, value: Any) -> Any:
        """The framework's own types as plain containers or `Tensor`s; anything else as it is."""
        return value

    def threads(self) -> int | None:
        return None

    def precision(self) -> dict[str, Any]:
        """The switches that trade exactness for speed, such as TF32, to record with a result."""
        return {}

    def clock(self) -> Clock | None:
        """The device's own clock, if the work runs on one that has it."""
        return None

    def seed(self) -> None:
        """Makes data that set-up draws from the global generator the same on both sides."""

    def settings(self) -> dict[str, Any]:
        """The global switches that change how fast the caller's functions run."""
        return {}

    def restore(self, settings: dict[str, Any]) -> None:
        """Applies what `settings` gave, in a worker."""


@cache
def adapter(name: str) -> Framework:
    made: Framework = importlib.import_module(f".{name}", __package__).Adapter()
    return made


def loaded() -> dict[str, Framework]:
    return {name: adapter(name) for name in FRAMEWORKS if sys.modules.get(name)}


def unwrap(value: Any) -> Any:
    # NumPy comes last, since it takes anything that can turn itself into an array.
    for framework in reversed(loaded().values()):
        unwrapped = framework.unwrap(value)
        if unwrapped is not value:
            return unwrapped
    return value
