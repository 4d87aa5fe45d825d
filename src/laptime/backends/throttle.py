"""Keeps laps in which a GPU slowed itself down out of a result."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable

from ..errors import LaptimeError, MissingExtra
from ..measure.worker.workload import Call, Clock
from .devices import bus_id

# NVML's bits for a hardware slowdown, heat and a power brake. The power cap is left out: any large
# matrix product reaches it, so it is part of the device's speed.
_SLOWDOWNS = 0x08 | 0x20 | 0x40 | 0x80
_PAUSES_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)


def unthrottled(
    clock: Clock, throttled: Callable[[], bool], sleep: Callable[[float], None] = time.sleep
) -> Clock:
    def guarded(call: Call, calls: int) -> int:
        for pause in _PAUSES_SECONDS:
            nanoseconds = clock(call, calls)
            if not throttled():
                return nanoseconds
            sleep(pause)
        raise LaptimeError(
            f"the GPU throttled itself in {len(_PAUSES_SECONDS)} laps in a row; let it cool down"
        )

    return guarded


def throttle_sensor(ordinal: int) -> Callable[[], bool]:
    """For the device of this CUDA number, which need not be NVML's number for it."""
    try:
        import pynvml
    except ModuleNotFoundError:
        raise MissingExtra("nvidia-ml-py", "timing on a GPU", sys.executable) from None
    try:
        pynvml.nvmlInit()
        device = pynvml.nvmlDeviceGetHandleByPciBusId(bus_id(ordinal))
        pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(device)
    except pynvml.NVMLError:
        return lambda: False  # A virtual or partitioned GPU does not tell.
    return lambda: bool(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(device) & _SLOWDOWNS)
