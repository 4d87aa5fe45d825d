"""The one stopwatch: wall time, less the time for which other programs held the core."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from itertools import repeat
from time import perf_counter_ns, process_time_ns, thread_time_ns
from typing import NamedTuple

from . import census
from .workload import Call, Workload


class Lap(NamedTuple):
    ns: int
    removed_ns: int
    """A lone thread's wait for a core, which `ns` leaves out."""
    contended_ns: int
    """Several threads' waits for a core. How much of it delayed the work cannot be known."""


class Stopwatch:
    """Sleep and I/O count, since users wait for them too; only waiting for a core does not."""

    def __init__(self, threads: Sequence[int] = (), alone: bool = False) -> None:
        """`threads` are the busy ones, this one first; `alone` means that nothing else works."""
        self._alone = alone
        self._helpers = threads[1:]
        self._accounts = []
        for thread in threads:
            try:
                self._accounts.append(os.open(f"/proc/self/task/{thread}/schedstat", os.O_RDONLY))
            except OSError:
                continue  # It has ended since it was listed.

    def close(self) -> None:
        while self._accounts:
            os.close(self._accounts.pop())

    def time(self, workload: Workload, calls: int) -> Lap:
        clock = workload.clock
        lap = (lambda call, count: Lap(clock(call, count), 0, 0)) if clock else self._lap
        if workload.prepare is None:
            return lap(workload.call, calls)
        laps = [lap(workload.prepare(), 1) for _ in range(calls)]
        return Lap(*map(sum, zip(*laps)))

    def floor_ns(self, workload: Workload) -> float:
        """What a call that does nothing reads."""
        idle = Workload(lambda: None, workload.prepare and (lambda: lambda: None))
        calls = 20 if workload.prepare else 1000
        return min(self.time(idle, calls).ns for _ in range(3)) / calls

    def _lap(self, call: Call, calls: int) -> Lap:
        if not self._accounts:
            start, end = _run(call, calls)
            return Lap(end - start, 0, 0)
        entered = perf_counter_ns()
        before = self._read()
        helpers_ran = [census.cpu_time_ns(helper) for helper in self._helpers]
        start, end = _run(call, calls)
        after = self._read()
        # The core may have been lost while the accounts were read, outside the timed part.
        outside = perf_counter_ns() - entered - (end - start)
        waited, blocked, own_cpu, all_cpu = (late - early for early, late in zip(before, after))
        wall, waited = end - start, max(0, waited - outside)
        if not self._alone:
            # A wait is booked only when it ends, and the others may have done that thread's share.
            for helper, ran in zip(self._helpers, helpers_ran):
                if census.is_waiting_for_core(helper):
                    waited += max(0, wall - (census.cpu_time_ns(helper) - ran))
            return Lap(wall, 0, waited)
        if not blocked:
            waited = max(waited, wall - own_cpu)  # Also covers a hypervisor and a CPU quota.
        # Time lost to another thread of the same program is the program's own.
        removed = min(max(0, waited - max(0, all_cpu - own_cpu)), wall - 1)
        return Lap(wall - removed, removed, 0)

    def _read(self) -> tuple[int, int, int, int]:
        waited = 0
        for account in self._accounts:
            try:
                waited += int(os.pread(account, 64, 0).split()[1])
            except ProcessLookupError:
                continue
        return waited, _times_blocked(), thread_time_ns(), process_time_ns()


def _run(call: Call, calls: int) -> tuple[int, int]:
    loop = repeat(None, calls)
    start = perf_counter_ns()
    for _ in loop:
        call()
    return start, perf_counter_ns()


if sys.platform == "linux":
    import resource

    def _times_blocked() -> int:
        return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
