"""Times a config's cases in torch without laptime's sampler. usage: torch_peer.py HOW CONFIG

HOW is `autorange` for torch.utils.benchmark, or `loop` for a plain loop. It prints each case's
median in microseconds. The calls are laptime's own, so that both time the same work.
"""

import json
import statistics
import sys
import time

import torch
from torch.utils.benchmark import Timer

from laptime.backends.operators.torch import Torch
from laptime.inputs.operands import generate_all
from laptime.ops.configs.read import read_configs
from laptime.ops.resolve import resolve_all


def autorange(call):
    timer = Timer("call()", globals={"call": call}, num_threads=torch.get_num_threads())
    return timer.blocked_autorange().median * 1e6


def loop(call):
    """Warm for 0.1 s; then the median of batches of 1 ms or more, over 0.3 s."""
    calls, start = 0, time.perf_counter()
    while time.perf_counter() - start < 0.1:
        call()
        calls += 1
    batch, times, end = max(1, calls // 100), [], time.perf_counter() + 0.3
    while (start := time.perf_counter()) < end:
        for _ in range(batch):
            call()
        times.append((time.perf_counter() - start) / batch)
    return statistics.median(times) * 1e6


if __name__ == "__main__":
    measure, backend, medians = globals()[sys.argv[1]], Torch(None, "cpu"), []
    for task in resolve_all(read_configs(sys.argv[2:])):
        problem = task.problem
        tensors = list(map(backend.tensor, generate_all(problem), problem.inputs))
        medians.append(measure(backend.forward(backend.function(problem), tensors, problem)))
    print(json.dumps(medians))
