"""Times torch's work on a GPU by the GPU's own events."""

from __future__ import annotations

import contextlib
from functools import cache
from typing import Any

import torch

from ..errors import MissingExtra
from ..measure.worker.workload import Call, Clock, Workload
from .throttle import throttle_sensor, unthrottled

# Launching takes about as long as a kernel this short, so the device would wait between calls.
_LONGEST_REPLAYED_NS = 100_000
_CALLS_IN_A_GRAPH = 32
# About a millisecond: the device spins while the host queues the work behind it.
_HEAD_START_CYCLES = 2_000_000


def function_clock() -> Clock:
    """For the user's own functions, which run as they are."""
    with contextlib.suppress(MissingExtra):  # Their interpreter need have nothing of ours.
        return _guarded(_between_events)
    return _between_events


def operator_workload(call: Call, cold: bool, replayable: bool) -> Workload:
    for _ in range(3):
        call()  # Lets cuDNN and the allocator settle, which a graph cannot record.
    clock: Clock = _cold if cold else _between_events
    if replayable and not cold and _between_events(call, 4) < 4 * _LONGEST_REPLAYED_NS:
        with contextlib.suppress(RuntimeError):  # An operator that waits for the host cannot.
            clock = _replaying(call)
    return Workload(call, None, True, _guarded(clock))


def _guarded(clock: Clock) -> Clock:
    return unthrottled(clock, throttle_sensor(torch.cuda.current_device()))


def _between_events(call: Call, calls: int) -> int:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    for _ in range(calls):
        call()
    end.record()
    end.synchronize()
    return round(float(start.elapsed_time(end)) * 1e6)


def _cold(call: Call, calls: int) -> int:
    total = 0
    for _ in range(calls):
        _filler().zero_()
        torch.cuda._sleep(_HEAD_START_CYCLES)
        total += _between_events(call, 1)
    return total


def _replaying(call: Call) -> Clock:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(_CALLS_IN_A_GRAPH):
            call()

    def clock(_: Call, calls: int) -> int:
        replays = -(-calls // _CALLS_IN_A_GRAPH)
        graph.replay()  # Keeps the device busy while the timed ones are queued.
        return round(_between_events(graph.replay, replays) * calls / (replays * _CALLS_IN_A_GRAPH))

    return clock


@cache
def _filler() -> Any:
    size = torch.cuda.get_device_properties(torch.cuda.current_device()).L2_cache_size
    return torch.empty(2 * size, dtype=torch.uint8, device="cuda")
