"""Keeps both sides on the same cores, so that whatever slows one slows the other."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path


def choose_cores(seen: Sequence[Sequence[int | None]]) -> list[int]:
    """One core for each busy thread, starting with those where the scheduler had put them.

    No two share a physical core. There may be fewer than a side needs.
    """
    if sys.platform != "linux":
        return []
    allowed = os.sched_getaffinity(0)
    chosen: dict[str, int] = {}
    for core in (*(core for side in seen for core in side), *sorted(allowed)):
        if core is not None and core in allowed:
            chosen.setdefault(_physical_core(core), core)
    return list(chosen.values())[: max(map(len, seen))]


@contextlib.contextmanager
def waiting_on(cores: Sequence[int]) -> Iterator[None]:
    """Keeps this thread on the first core too, which then never falls asleep between turns."""
    if not cores:
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores[:1])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@cache
def _physical_core(core: int) -> str:
    with contextlib.suppress(OSError):
        return Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list").read_text()
    return str(core)
