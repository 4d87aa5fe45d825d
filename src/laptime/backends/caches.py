"""Empties the processor's caches, for timing an operator whose data comes from memory."""

from __future__ import annotations

import contextlib
import glob
import os
import sys
from collections.abc import Callable
from functools import cache

import numpy as np

_ASSUMED_BYTES = (2**21, 2**26)
# Taken before any thread is bound to a core.
_CORES = os.sched_getaffinity(0) if sys.platform == "linux" else set()


@cache
def cache_bytes() -> tuple[int, int]:
    """The size of one core's largest cache, and of the one that cores share."""
    sizes = []
    for path in glob.glob("/sys/devices/system/cpu/cpu0/cache/index*/size"):
        with contextlib.suppress(OSError, ValueError), open(path, encoding="ascii") as file:
            sizes.append(1024 * int(file.read().strip().rstrip("K")))
    return (sorted(sizes)[-2], max(sizes)) if len(sizes) > 1 else _ASSUMED_BYTES


@cache
def cache_flusher() -> Callable[[], None]:
    """A cache keeps part of what it had through one pass of its own size, so this reads more."""
    own, shared = cache_bytes()
    filler = np.ones(3 * shared, np.uint8)

    def flush() -> None:
        if sys.platform == "linux":
            home = os.sched_getaffinity(0)
            for core in _CORES:
                os.sched_setaffinity(0, {core})
                filler[: 3 * own].max()
            os.sched_setaffinity(0, home)
        filler.max()

    return flush
