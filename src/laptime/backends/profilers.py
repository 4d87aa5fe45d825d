"""Runs a workload under the profiler of its framework, or under Python's own."""

from __future__ import annotations

import contextlib
import csv
import glob
import os
from collections.abc import Callable, Iterator
from typing import Any

from ..measure.worker.workload import MODULE, RUN, Call, Capturing, Workload

FRAMEWORKS = ("torch", "jax", "tensorflow")


def start(profiler: str, workload: Workload, folder: str) -> Capturing:
    return {"torch": _torch, "jax": _jax, "tensorflow": _tensorflow, "python": _python}[profiler](
        workload, folder
    )


def _marked(workload: Workload, mark: Callable[[], Any]) -> Workload:
    """Each call runs inside a new `mark`; the set-up before it does not."""

    def around(call: Call) -> Call:
        def marked() -> object:
            with mark():
                return call()

        return marked

    prepare = workload.prepare
    return workload._replace(
        call=around(workload.call), prepare=prepare and (lambda: around(prepare()))
    )


def _torch(workload: Workload, folder: str) -> Capturing:
    import torch

    stack, kinds = contextlib.ExitStack(), [torch.profiler.ProfilerActivity.CPU]
    kinds += [torch.profiler.ProfilerActivity.CUDA] if torch.cuda.is_initialized() else []
    profile = stack.enter_context(torch.profiler.profile(activities=kinds, record_shapes=True))
    stack.enter_context(_module_names(torch))

    def finish() -> dict[str, Any]:
        stack.close()
        profile.export_chrome_trace(path := os.path.join(folder, "trace.json"))
        return {"file": path}

    return Capturing(_marked(workload, lambda: torch.profiler.record_function(RUN)), finish)


@contextlib.contextmanager
def _module_names(torch: Any) -> Iterator[None]:
    """Marks each module's forward pass with its path from the outermost module that was called."""
    names: dict[int, str] = {}
    roots: list[Any] = []
    entered: list[Any] = []

    def enter(module: Any, _: Any) -> None:
        if torch.compiler.is_compiling():
            return
        if id(module) not in names:
            kind = type(module).__name__
            earlier = sum(type(root) is type(module) for root in roots)
            roots.append(module)  # Keeps its id from being used again.
            for path, inner in module.named_modules(prefix=f"{kind}{earlier or ''}"):
                names.setdefault(id(inner), path)
        entered.append(torch.profiler.record_function(MODULE + names[id(module)]).__enter__())

    def leave(*_: Any) -> None:
        if not torch.compiler.is_compiling() and entered:
            entered.pop().__exit__(None, None, None)

    hooks = torch.nn.modules.module
    with (
        hooks.register_module_forward_pre_hook(enter),
        hooks.register_module_forward_hook(leave, always_call=True),
    ):
        yield


def _jax(workload: Workload, folder: str) -> Capturing:
    import jax

    options = {}
    if hasattr(jax.profiler, "ProfileOptions"):
        options["profiler_options"] = jax.profiler.ProfileOptions()
        options["profiler_options"].python_tracer_level = 0
    jax.profiler.start_trace(folder, **options)
    marked = _marked(workload, lambda: jax.profiler.TraceAnnotation(RUN))
    return Capturing(marked, lambda: _planes(jax.profiler.stop_trace, folder))


def _tensorflow(workload: Workload, folder: str) -> Capturing:
    import tensorflow as tf

    profiler = tf.profiler.experimental
    profiler.start(folder, profiler.ProfilerOptions(host_tracer_level=2, python_tracer_level=0))
    return Capturing(
        _marked(workload, lambda: profiler.Trace(RUN)), lambda: _planes(profiler.stop, folder)
    )


def _planes(stop: Callable[[], object], folder: str) -> dict[str, Any]:
    stop()
    return {
        "file": glob.glob(os.path.join(glob.escape(folder), "**", "*.xplane.pb"), recursive=True)[0]
    }


def _python(workload: Workload, folder: str) -> Capturing:
    import cProfile

    profile, runs = cProfile.Profile(), [0]

    def mark() -> Any:
        runs[0] += 1
        return profile

    def finish() -> dict[str, Any]:
        with open(
            path := os.path.join(folder, "functions.csv"),
            "w",
            encoding="utf-8",
            errors="replace",
            newline="",
        ) as file:
            writer = csv.writer(file)
            writer.writerow(["Function", "Calls", "Self Time (s)"])
            for entry in profile.getstats():
                if name := _function_name(entry.code, cProfile.__file__):
                    writer.writerow([name, entry.callcount, max(0.0, entry.inlinetime)])
        return {"file": path, "rounds": runs[0]}

    return Capturing(_marked(workload, mark), finish)


def _function_name(code: Any, profiler_file: str) -> str | None:
    """With no line number, to be the same in two revisions. None for the profiler's own."""
    if isinstance(code, str):
        return None if "_lsprof" in code else code.strip("<>")
    if code.co_name == "__exit__" and code.co_filename == profiler_file:
        return None
    name = getattr(code, "co_qualname", code.co_name)
    return f"{os.path.basename(code.co_filename)}:{name}"
