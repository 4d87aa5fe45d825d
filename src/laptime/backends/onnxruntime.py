"""Builds the one case of an `.onnx` model, on ONNX Runtime's CPU provider."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

from ..errors import LaptimeError, MissingExtra
from ..inputs.portable import Portable, make_portable
from ..measure.worker import census
from ..measure.worker.workload import Workload
from . import framework

_FATAL_ONLY = 4  # Errors come as exceptions; the log would say them twice.


def open_session(model: str | bytes, threads: int | None) -> tuple[Any, int | None]:
    """The session, and how many threads it has, if that can be told."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = _FATAL_ONLY
    before = set(census.threads())
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return session, threads or (len(set(census.threads()) - before) + 1 if before else None)


class Model:
    def __init__(
        self,
        path: str,
        inputs_file: str,
        inputs: list[str],
        outputs: list[tuple[str, str]],
        threads: int | None,
    ) -> None:
        """`outputs` pairs each output's name with the name that it is compared under."""
        try:
            import numpy as np
            import onnxruntime
        except ModuleNotFoundError:
            raise MissingExtra("onnxruntime", "running a model", sys.executable) from None

        try:
            self._session, self._threads = open_session(path, threads)
        except MemoryError:
            raise
        except Exception as error:  # Its errors share no base class.
            version = onnxruntime.__version__
            raise LaptimeError(f"ONNX Runtime {version} cannot load the model: {error}") from None
        with np.load(inputs_file) as arrays:
            self._feed = {name: arrays[f"arr_{index}"] for index, name in enumerate(inputs)}
        self._outputs = dict(outputs)

    def cases(self) -> dict[str, dict[str, Any]]:
        return {"": {}}

    def build(self, case: str) -> Workload:
        call = partial(self._session.run, list(self._outputs), self._feed)
        try:
            call()
        except MemoryError:
            raise
        except Exception as error:
            shapes = ", ".join(f"{name} {list(array.shape)}" for name, array in self._feed.items())
            raise LaptimeError(
                f"the model cannot run on these inputs ({shapes}); "
                f"try other --dim sizes, or give real data with --inputs\n{error}"
            ) from None
        return Workload(call)

    def portable(self, result: Any) -> Portable:
        return make_portable(dict(zip(self._outputs.values(), result)), framework.unwrap)

    def thread_pools(self) -> dict[str, int]:
        return {"onnxruntime": self._threads} if self._threads else {}

    def settings(self) -> dict[str, Any]:
        return {}
