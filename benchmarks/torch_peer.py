"""Times cases in torch without laptime's sampler. usage: torch_peer.py HOW CONFIG...

The calls are laptime's own, so that both time the same work. It prints one JSON list.
"""

import json
import os
import statistics
import sys
import time

import torch
from torch.utils.benchmark import Timer

import laptime
from laptime.backends.operators.torch import Torch
from laptime.inputs.operands import generate_all
from laptime.ops.configs.read import read_configs
from laptime.ops.resolve import resolve_all


def calls(configs):
    backend = Torch(None, "cpu")
    for task in resolve_all(read_configs(configs)):
        problem = task.problem
        tensors = list(map(backend.tensor, generate_all(problem), problem.inputs))
        yield task.name, backend.forward(backend.function(problem), tensors, problem)


def autorange(configs):
    """Each case's median in microseconds, by torch.utils.benchmark."""
    for _, call in calls(configs):
        timer = Timer("call()", globals={"call": call}, num_threads=torch.get_num_threads())
        yield timer.blocked_autorange().median * 1e6


def loop(call):
    """Warm for 50 ms; then the median of batches of 1 ms or more, over 50 ms."""
    count, start = 0, time.perf_counter()
    while time.perf_counter() - start < 0.05:
        call()
        count += 1
    batch, times, end = max(1, count // 50), [], time.perf_counter() + 0.05
    while (start := time.perf_counter()) < end:
        for _ in range(batch):
            call()
        times.append((time.perf_counter() - start) / batch)
    return statistics.median(times) * 1e6


def beside(configs):
    """For each case, pairs of a plain loop's microseconds and those of the visit just after it.

    A shared machine changes speed by half from one second to the next, and core by core.
    """
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: torch.get_num_threads()])
    ready = dict(calls(configs))
    looped = {name: [] for name in ready}

    def before_visit(progress):
        looped[progress.case].append(loop(ready[progress.case]))
        time.sleep(0.02)  # This process's threads go to sleep.

    result = laptime.op(*configs, backend="torch", on_progress=before_visit)
    for measurement in result.run.measurements:
        own = (statistics.median(s.round_ns) / s.calls / 1000 for s in measurement.samples)
        yield list(zip(looped[measurement.case.name], own, strict=False))


if __name__ == "__main__":
    print(json.dumps(list({"autorange": autorange, "beside": beside}[sys.argv[1]](sys.argv[2:]))))
