"""A performance lab for machine-learning code."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from .declare import bench
from .errors import Interrupted, LaptimeError

if TYPE_CHECKING:
    from .api.compare import compare, compare_environments, compare_revision
    from .api.compare_result import CompareResult
    from .api.load import load
    from .api.op import op
    from .api.op_result import OpResult
    from .api.profile import profile
    from .api.profile_result import ProfileResult

__version__ = "0.1.0"
__all__ = [
    "CompareResult",
    "Interrupted",
    "LaptimeError",
    "OpResult",
    "ProfileResult",
    "bench",
    "compare",
    "compare_environments",
    "compare_revision",
    "load",
    "op",
    "profile",
]

# Loaded on first use: workers import this file where our dependencies are not installed.
_HOMES = {
    "compare": ".api.compare",
    "compare_environments": ".api.compare",
    "compare_revision": ".api.compare",
    "CompareResult": ".api.compare_result",
    "load": ".api.load",
    "op": ".api.op",
    "OpResult": ".api.op_result",
    "profile": ".api.profile",
    "ProfileResult": ".api.profile_result",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES[name], __name__), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
