"""Builds the one case of an `.onnx` model, on OpenVINO's CPU device."""

from __future__ import annotations

import csv
import os
from functools import partial
from typing import Any

from ..errors import LaptimeError
from ..inputs.portable import Portable, make_portable
from ..measure.worker.workload import Call, Capturing, Workload
from . import framework
from .model import OnnxModel


class Model(OnnxModel):
    runtime = "openvino"

    def load(self) -> None:
        self._core, threads = self.package.Core(), self.asked_threads
        # It would pin its threads, and run float32 as bfloat16 where the processor has that.
        self._options = {"ENABLE_CPU_PINNING": False, "INFERENCE_PRECISION_HINT": "f32"}
        self._options.update({"INFERENCE_NUM_THREADS": threads} if threads else {})
        self._compiled = self._compile(PERF_COUNT=False)

    def build(self, case: str) -> Workload:
        return Workload(self._request(self._compiled)[1])

    def portable(self, result: Any) -> Portable:
        return make_portable(
            {to: result[name] for name, to in self.outputs.items()}, framework.unwrap
        )

    def thread_pools(self) -> dict[str, int]:
        return {"openvino": int(self._compiled.get_property("INFERENCE_NUM_THREADS"))}

    def capture(self, workload: Workload, profiler: str, folder: str) -> Capturing:
        """Its counters are means over all the runs so far."""
        compiled = self._compile(PERF_COUNT=True)
        request, call = self._request(compiled)

        def finish() -> dict[str, Any]:
            rows = [
                [it.node_name, it.status.name, it.node_type, it.real_time.total_seconds()]
                for it in request.profiling_info
            ]
            with open(
                path := os.path.join(folder, "counters.csv"), "w", encoding="utf-8", newline=""
            ) as file:
                header = ["layerName", "execStatus", "layerType", "realTime (s)"]
                csv.writer(file, delimiter=";").writerows([header, *rows, ["Total", "", "", 0]])
            layers = {op.friendly_name: _layer(op) for op in compiled.get_runtime_model().get_ops()}
            return {"file": path, "model": self.path, "layers": layers, "rounds": 1}

        return Capturing(Workload(call), finish)

    def _compile(self, **options: Any) -> Any:
        try:
            model = self._core.read_model(self.path)
            model.reshape({name: list(array.shape) for name, array in self.feed.items()})
            return self._core.compile_model(model, "CPU", {**self._options, **options})
        except RuntimeError as error:
            raise LaptimeError(f"OpenVINO cannot load the model\n{error}") from None

    def _request(self, compiled: Any) -> tuple[Any, Call]:
        request = compiled.create_infer_request()
        request.infer(self.feed)
        return request, partial(request.infer, share_outputs=True)


def _layer(op: Any) -> tuple[list[str], list[list[int]], list[list[int]]]:
    """The nodes that it was made from, and the shapes of its inputs and outputs."""
    inputs, outputs = (
        [
            [size.get_length() for size in port.get_partial_shape()]
            for port in ports
            if port.get_partial_shape().is_static
        ]
        for ports in (op.inputs(), op.outputs())
    )
    return str(op.get_rt_info()["originalLayersNames"].value).split(","), inputs, outputs
