"""Builds the one case of an `.onnx` model, on ONNX Runtime's CPU provider."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

from ..errors import LaptimeError
from ..inputs.portable import Portable, make_portable
from ..measure.worker import census
from ..measure.worker.workload import Capturing, Workload
from . import framework
from .model import OnnxModel

_FATAL_ONLY = 4  # Errors come as exceptions; the log would say them twice.
_OPTIMISED = "optimised.onnx"
_WEIGHTS_APART = "session.optimized_model_external_initializers_file_name"


def open_session(
    model: str | bytes, threads: int | None, profile_into: str | None = None
) -> tuple[Any, int | None]:
    """The session, and how many threads it has, if that can be told.

    The folder to profile into also gets the graph as it is run.
    """
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = _FATAL_ONLY
    if profile_into:
        options.enable_profiling = True
        options.profile_file_prefix = os.path.join(profile_into, "profile")
        options.optimized_model_filepath = os.path.join(profile_into, _OPTIMISED)
        options.add_session_config_entry(_WEIGHTS_APART, "weights")
    before = set(census.threads())
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return session, threads or (len(set(census.threads()) - before) + 1 if before else None)


class Model(OnnxModel):
    runtime = "onnxruntime"

    def load(self) -> None:
        try:
            self._session, self._threads = open_session(self.path, self.asked_threads)
        except MemoryError:
            raise
        except Exception as error:  # Its errors share no base class.
            version = self.package.__version__
            raise LaptimeError(f"ONNX Runtime {version} cannot load the model: {error}") from None

    def build(self, case: str) -> Workload:
        call = partial(self._session.run, list(self.outputs), self.feed)
        try:
            call()
        except MemoryError:
            raise
        except Exception as error:
            shapes = ", ".join(f"{name} {list(array.shape)}" for name, array in self.feed.items())
            raise LaptimeError(
                f"the model cannot run on these inputs ({shapes}); "
                f"try other --dim sizes, or give real data with --inputs\n{error}"
            ) from None
        return Workload(call)

    def portable(self, result: Any) -> Portable:
        return make_portable(dict(zip(self.outputs.values(), result)), framework.unwrap)

    def thread_pools(self) -> dict[str, int]:
        return {"onnxruntime": self._threads} if self._threads else {}

    def capture(self, workload: Workload, profiler: str, folder: str) -> Capturing:
        session, _ = open_session(self.path, self.asked_threads, folder)
        optimised = os.path.join(folder, _OPTIMISED)
        return Capturing(
            Workload(partial(session.run, list(self.outputs), self.feed)),
            lambda: {"file": session.end_profiling(), "model": self.path, "optimised": optimised},
        )
