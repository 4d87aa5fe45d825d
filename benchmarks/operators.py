"""Measures `laptime op` against its targets. `run.py` runs these sections."""

import json
import os
import statistics
import sys
import timeit
from collections import Counter
from functools import partial
from pathlib import Path

import tools
from agreement import EXAMPLES
from tools import HERE, header, row

from laptime.ops.registry import BACKENDS

LOOPED = [
    "softmax 128x768",
    "add 512x768 768",
    "layer_norm 512x768",
    "conv2d 1x32x56x56 32x32x3x3 padding=1",
    "matmul 512x512 512x512",
    "matmul 1024x768 768x768",
]


def results(threads, *arguments):
    printed, seconds = tools.run(
        HERE, threads, "laptime", "op", *arguments, "--json", codes=(0, 1, 2)
    )
    for each in (rows := json.loads(printed)["results"]):
        if each["status"] != "ok":
            print(each["name"], each["backend"], each["status"], each["reason"], file=sys.stderr)
    return rows, seconds


def ours(threads, *configs):
    rows, seconds = results(threads, *configs, "--backend", "torch")
    return [each["median_us"] for each in rows], seconds


def peer(how, threads, *configs):
    printed, seconds = tools.run(HERE, threads, "python", "torch_peer.py", how, *configs)
    return json.loads(printed), seconds


def agreement(trials):
    """Target: every operator on numpy and torch, and 85% on each other backend."""
    header("Operators that run and agree", "Backend", "float32", "Backward")
    for backend in (name for name, known in BACKENDS.items() if not known.variant):
        printed, _ = tools.run(HERE, None, "python", "agreement.py", backend, "--backward")
        found = json.loads(printed.splitlines()[-1])
        backward = [found[key] for line in EXAMPLES if (key := f"{line} backward=true") in found]
        kinds = ([found[line] for line in EXAMPLES], backward)
        row(backend, *(f"{sum(s == 'ok' for s, _ in kind)} of {len(kind)}" for kind in kinds))


def plain_loop(trials):
    """Target: within 5% of a careful plain loop, from 20 µs to 20 ms."""
    header("Against a plain loop", "Case", "Threads", "Loop", "laptime over loop")
    for threads in (1, 2):
        runs = [peer("beside", threads, *LOOPED)[0] for _ in range(trials(4))]
        for line, found in zip(LOOPED, zip(*runs, strict=True), strict=True):
            pairs = [pair for run in found for pair in run]
            looped = statistics.median(loop for loop, _ in pairs)
            ratio = statistics.median(own / loop for loop, own in pairs)
            row(f"`{line}`", threads, f"{looped:.0f} µs", f"{ratio:.3f}")


def own_cost(trials):
    """Target: under 50 ns a call."""
    import laptime

    def nothing(x):
        return x

    header("Own cost in the timed loop", "A function that returns its input", "A call")
    read = [
        laptime.op("abs 1:ones", backend=nothing).results[0].median_us for _ in range(trials(5))
    ]
    bare = timeit.repeat("f(1)", globals={"f": nothing}, number=10**6, repeat=trials(5))
    row("in `laptime op`", f"{1000 * statistics.median(read):.0f} ns")
    row("in `timeit`", f"{1000 * statistics.median(bare):.0f} ns")


def sweep(trials):
    """Target: half of `blocked_autorange`'s time, with no more spread between sweeps."""
    header(
        "A sweep of 100 cases", "Machine", "Tool", "Whole command", "Median spread", "p90 spread"
    )
    ways = {"laptime": ours, "`blocked_autorange`": partial(peer, "autorange")}
    for noisy in (False, True):
        with tools.neighbours(noisy, seed=50):
            rounds = [[way(None, "sweep.toml") for way in ways.values()] for _ in range(trials(5))]
        for name, runs in zip(ways, zip(*rounds, strict=True), strict=True):
            cases = zip(*(medians for medians, _ in runs), strict=True)
            spreads = sorted(statistics.stdev(times) / statistics.fmean(times) for times in cases)
            seconds = statistics.median(seconds for _, seconds in runs)
            shares = (f"{spreads[at]:.1%}" for at in (50, 90))
            row("noisy" if noisy else "quiet", name, f"{seconds:.1f} s", *shares)


def corpus(trials):
    """Target: every case of Paddle's public configs runs, or is refused for its size."""
    header("Paddle's public configs", "File", "Cases", "Results on six backends", "Time")
    folder = Path(os.environ["LAPTIME_CORPUS"])
    for file in sorted(folder.glob("paddle-*/*")):
        rows, seconds = results(None, file, "--device", "cpu", "--budget", "3s")
        counts = Counter(each["status"] for each in rows).most_common()
        listed = ", ".join(f"{count} {status}" for status, count in counts)
        row(f"`{file.name}`", len({each["name"] for each in rows}), listed, f"{seconds:.0f} s")


SECTIONS = (agreement, own_cost, plain_loop, sweep, corpus)
