"""Times JAX's work on a GPU. JAX has no events, so the host's clock waits for the result."""

from __future__ import annotations

from time import perf_counter_ns
from typing import Any

import jax

from ..measure.worker.workload import Call, Workload
from .throttle import throttle_sensor, unthrottled

# JAX does not tell the size of the L2 cache; this is over twice that of current devices.
_FILLER_BYTES = 2**28


def operator_workload(call: Call, cold: bool, device: Any) -> Workload:
    def clock(timed: Call, calls: int) -> int:
        total = 0
        for _ in range(calls):
            if cold:
                jax.numpy.zeros(_FILLER_BYTES, "uint8", device=device).block_until_ready()
            start = perf_counter_ns()
            timed()
            total += perf_counter_ns() - start
        return total

    return Workload(call, None, True, unthrottled(clock, throttle_sensor(device.local_hardware_id)))
