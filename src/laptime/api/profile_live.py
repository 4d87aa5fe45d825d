"""Profiles a function or a model: a warm-up, then unprofiled runs, then profiled ones."""

import contextlib
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..backends.onnx_signature import read_graph
from ..errors import LaptimeError, suggest
from ..measure.cores import waiting_on
from ..measure.nursery import Nursery
from ..measure.runner import Runner, SideFailed
from ..measure.sampler import Pace, Sampler
from ..profiles.aggregate import summary
from ..profiles.capture import Capture
from .capturing import Recording
from .live import live_entry
from .place import Place
from .recorder import Recorder
from .suite import Suite, add_shared_targets
from .targets import Target, TargetOptions

_RUNTIMES = ("onnxruntime", "openvino")
_PROFILERS = ("torch", "jax", "tensorflow", "python")
_WARM_UP_SECONDS = 0.5
# ONNX Runtime stops recording at a million events, and older versions have three for each node.
_MOST_NODE_RUNS = 250_000


class Bounds(NamedTuple):
    """For the unprofiled runs, and again for the profiled ones."""

    runs: int
    seconds: float
    warmup: int = 0


def profile_targets(
    targets: list[Target | Callable[..., Any]],
    backend: str | None,
    bounds: Bounds,
    recorder: Recorder,
    dims: Any,
    inputs: Any,
) -> Iterator[tuple[str, Capture]]:
    for target in targets:
        known = _RUNTIMES if isinstance(target, Target) and target.kind == "model" else _PROFILERS
        if backend and backend not in known:
            raise LaptimeError(
                f"--backend {backend} cannot profile this target. {suggest(backend, known)}"
            )
    with (
        recorder.workspace() as workspace,
        contextlib.closing(Nursery(workspace, recorder.plan)) as nursery,
    ):
        threads, runtime = recorder.plan.threads, backend if backend in _RUNTIMES else _RUNTIMES[0]
        options = TargetOptions(
            dims or {}, inputs, threads, workspace.scratch, profiled=True, runtime=runtime
        )
        suite = Suite((Place("target"), Place("target")))
        if named := [target for target in targets if isinstance(target, Target)]:
            add_shared_targets(suite, named, options)
        for index, function in enumerate(filter(callable, targets)):
            (folder := workspace.scratch / str(index)).mkdir()
            suite.entries.append(live_entry(function, function, folder, threads))
        for entry in suite.entries:
            if entry.obstacle:
                raise LaptimeError(
                    f"{entry.shown} cannot be sent to a worker ({entry.obstacle}); "
                    "put it in a file, and name it as 'file.py:function'"
                )
            job = entry.job.alone(0)
            try:
                cases = nursery.discover(job, keep_one=True)[0]
                if isinstance(cases, SideFailed):
                    raise cases
                if not cases:
                    raise LaptimeError(
                        f"{entry.shown} has no function named bench_*; name one as file.py:function"
                    )
                for case in cases:
                    with contextlib.closing(nursery.one(job, 0, case)) as worker:
                        worker.alone = True
                        capture = _profile(
                            worker, backend, bounds, workspace.scratch, entry.prefix + case
                        )
                    capture.notes += suite.notes if len(suite.entries) == 1 else []
                    yield entry.prefix + case, capture
            except SideFailed as failure:
                raise LaptimeError(
                    str(failure) if failure.absent else f"{entry.shown} failed: {failure}"
                ) from None


def capture_runs(
    worker: Runner, profiler: str, bounds: Bounds, scratch: Path, shown: str
) -> Capture:
    recording = Recording(worker, profiler, scratch, shown)
    times = _laps(worker, bounds)
    capture = recording.finish(len(times))
    capture.profiled = summary(times)
    return capture


def _profile(
    worker: Runner, backend: str | None, bounds: Bounds, scratch: Path, shown: str
) -> Capture:
    unprofiled, profilers = summary(_laps(worker, bounds)), worker.ask("profilers")
    if backend and backend not in profilers:
        raise LaptimeError(f"{shown} does not import {backend}; leave out --backend")
    described = worker.ask("describe")
    for profiler in [backend] if backend else profilers:
        if profiler == "onnxruntime":
            nodes = len(read_graph(worker.ask("tell", True, "path")).nodes)
            bounds = bounds._replace(runs=min(bounds.runs, _MOST_NODE_RUNS // max(1, nodes) + 1))
        capture = capture_runs(worker, profiler, bounds._replace(warmup=0), scratch, shown)
        if capture.nodes:  # Else it imports that framework, and does not use it.
            break
    capture.unprofiled = unprofiled
    pools = ", ".join(f"{name} {size}" for name, size in sorted(described["pools"].items()))
    capture.notes += [f"Threads: {pools}."] if pools else []
    return capture


def _laps(worker: Runner, bounds: Bounds) -> list[float]:
    sampler = Sampler([worker], 0, time.monotonic, random.Random())
    sampler.warm_up(min(_WARM_UP_SECONDS, bounds.seconds), Pace(lead_ns=None), False)
    with waiting_on(sampler.cores):
        while sampler.calls_made < bounds.warmup:
            sampler.step()
        times, end = list[int](), time.monotonic() + bounds.seconds
        # A second at a time, as the timeout is for one call.
        while not times or (len(times) < bounds.runs and time.monotonic() < end):
            times += worker.ask("laps", bounds.runs - len(times), min(1, end - time.monotonic()))
    return [nanoseconds / 1000 for nanoseconds in times]
