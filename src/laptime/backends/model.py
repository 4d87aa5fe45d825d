"""What the runtimes of `.onnx` models share: the one case, and its inputs."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from ..errors import MissingExtra


class OnnxModel:
    runtime: str
    """The package that runs it, and the name of its profiler."""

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

            self.package = importlib.import_module(self.runtime)
        except ModuleNotFoundError:
            raise MissingExtra(self.runtime, "running a model", sys.executable) from None
        with np.load(inputs_file) as arrays:
            self.feed = {name: arrays[f"arr_{index}"] for index, name in enumerate(inputs)}
        self.path, self.outputs, self.asked_threads = path, dict(outputs), threads
        self.load()

    def load(self) -> None:
        raise NotImplementedError

    def cases(self) -> dict[str, dict[str, Any]]:
        return {"": {}}

    def settings(self) -> dict[str, Any]:
        return {}

    def profilers(self) -> list[str]:
        return [self.runtime]

    def model_file(self) -> str:
        return self.path
