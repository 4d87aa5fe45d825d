"""Runs a profiler in a worker, and reads what it wrote with the readers of users' files."""

import shutil
import tempfile
from pathlib import Path
from typing import Any

from ..backends.onnx_signature import read_graph
from ..measure.runner import Runner
from ..profiles import onnx_details
from ..profiles.capture import Capture, Tensors
from ..profiles.read import read_capture


class Recording:
    """A profiler that runs in a worker from now until `finish`."""

    def __init__(self, runner: Runner, profiler: str, scratch: Path, shown: str) -> None:
        self._runner, self._shown = runner, shown
        self._folder = tempfile.mkdtemp(dir=scratch)
        runner.ask("start_capture", profiler, self._folder)

    def finish(self, runs: int) -> Capture:
        """Of its last `runs`, where the profiler tells them apart."""
        found = self._runner.ask("end_capture")
        try:
            last = None if "rounds" in found else runs
            capture = read_capture(Path(found["file"]), self._shown, True, last)
            capture.rounds = found.get("rounds", capture.rounds)
            if "model" in found:
                _describe_model(capture, found)
            return capture
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)


def _describe_model(capture: Capture, found: dict[str, Any]) -> None:
    own = read_graph(found["model"])
    if "layers" in found:
        layers = found["layers"]
        ran = {node.name: layers[node.name][0] for node in capture.host if node.name in layers}
        sources = onnx_details.sources_by_names(own, ran)
        for name, (_, inputs, outputs) in layers.items():
            capture.tensors[name] = Tensors(
                tuple(map(tuple, inputs)), tuple(map(tuple, outputs)), "fp32"
            )
        capture.operators = None  # Its counters are means, so there is no time for each run.
    else:
        sources = onnx_details.sources_by_tensors(own, read_graph(found["optimised"]))
    onnx_details.describe(capture, own, sources)
