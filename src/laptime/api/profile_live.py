"""Profiles a function or a model: a warm-up, then unprofiled runs, then profiled ones."""

import contextlib
import random
import time
from collections.abc import Callable, Iterator, Sequence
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
from .live import cannot_send, live_entry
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
    targets: Sequence[Target | Callable[..., Any]],
    given: TargetOptions,
    bounds: Bounds,
    recorder: Recorder,
) -> Iterator[tuple[str, Capture]]:
    """The `backend` is a config's backends, a model's runtime, or a function's profiler."""
    kinds = {target.kind if isinstance(target, Target) else "function" for target in targets}
    chosen = None if kinds == {"config"} else given.backend and given.backend.lower()
    for known in (_RUNTIMES if kind == "model" else _PROFILERS for kind in kinds):
        if chosen and chosen not in known:
            raise LaptimeError(
                f"--backend {chosen} does not suit the target. {suggest(chosen, known)}"
            )
    with (
        recorder.workspace() as workspace,
        contextlib.closing(Nursery(workspace, recorder.plan)) as nursery,
    ):
        options = given._replace(
            scratch=workspace.scratch,
            backend=None if chosen else given.backend,
            profiled=True,
            runtime=chosen if chosen in _RUNTIMES else _RUNTIMES[0],
        )
        suite, found, lacking = _suite(targets, options), 0, "there is no function named bench_*"
        for entry in suite.entries:
            job = entry.job.alone(0)
            cases = nursery.discover(job, keep_one=True)[0]
            if isinstance(cases, SideFailed):
                raise _failed(entry.shown, cases)
            for case in cases:
                name = entry.prefix + case
                try:
                    with contextlib.closing(nursery.one(job, 0, case)) as worker:
                        worker.alone = True
                        capture = _profile(worker, chosen, bounds, workspace.scratch, name)
                except SideFailed as failure:
                    if not failure.absent:
                        raise _failed(name, failure) from None
                    lacking = f"{name} is unsupported: {failure}"
                    continue
                capture.notes += suite.notes if len(suite.entries) == 1 else []
                found += 1
                yield name, capture
        if not found:
            raise LaptimeError(f"nothing to profile: {lacking}")


def _suite(targets: Sequence[Target | Callable[..., Any]], options: TargetOptions) -> Suite:
    suite = Suite((Place("target"), Place("target")))
    if named := [target for target in targets if isinstance(target, Target)]:
        add_shared_targets(suite, named, options)
    for index, function in enumerate(filter(callable, targets)):
        (folder := options.scratch / str(index)).mkdir()
        entry = live_entry(function, function, folder, options.threads)
        if entry.obstacle:
            raise cannot_send(entry.shown, entry.obstacle)
        suite.entries.append(entry)
    return suite


def _failed(name: str, failure: SideFailed) -> LaptimeError:
    return LaptimeError(str(failure) if failure.absent else f"{name} failed: {failure}")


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
            nodes = len(read_graph(worker.ask("tell", True, "model_file")).nodes)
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
        sampler.step_until(bounds.warmup)
        times, end = list[int](), time.monotonic() + bounds.seconds
        # A second at a time, as the timeout is for one call.
        while not times or (len(times) < bounds.runs and time.monotonic() < end):
            times += worker.ask("laps", bounds.runs - len(times), min(1, end - time.monotonic()))
    return [nanoseconds / 1000 for nanoseconds in times]
