"""ONNX Runtime's CPU provider: an operator is a small model, with its inputs bound ahead."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import onnxruntime

from ...inputs.portable import Tensor
from ...inputs.problem import Operand, Problem
from ...measure.worker.workload import Call, Capturing, Workload
from ..onnxruntime import open_session
from . import onnx_native, schema
from .backend import Backend, Function
from .onnx_catalogue import OPERATORS
from .onnx_graph import Graph, element_type


class OnnxRuntime(Backend):
    operators = OPERATORS
    prefix = "onnx"

    def __init__(self, threads: int | None, device: str) -> None:
        super().__init__(threads, device)
        self._asked_threads = threads
        self._binding: Any = None

    def native(self, name: str, problem: Problem) -> Function:
        return onnx_native.function(name, problem)

    def native_names(self) -> list[str]:
        return onnx_native.names()

    def signatures(self, name: str) -> list[str]:
        return [f"onnx::{name}{schema.signature(onnx_native.parameters(name))}"]

    def tensor(self, values: Any, operand: Operand) -> Any:
        element: Any = values.dtype  # Older versions take only NumPy's own.
        if operand.dtype == "bfloat16":
            values = (values.view(np.uint32) >> 16).astype(np.uint16)
            element = element_type(operand.dtype)
        own = onnxruntime.OrtValue.ortvalue_from_shape_and_type(operand.shape, element)
        ctypes.memmove(own.data_ptr(), np.ascontiguousarray(values).ctypes.data, values.nbytes)
        return own

    def forward(self, function: Function, tensors: list[Any], problem: Problem) -> Call:
        graph = Graph(problem.inputs)
        outputs = function(graph, *graph.inputs)
        names: Sequence[str] = [outputs] if isinstance(outputs, str) else outputs
        self._model = graph.model(names)
        session, self.threads = open_session(self._model, self._asked_threads)
        self._bound = dict(zip(graph.inputs, tensors))
        self._binding = binding = session.io_binding()
        for name, tensor in zip(graph.inputs, tensors):
            binding.bind_ortvalue_input(name, tensor)
        for name in names:
            binding.bind_output(name)
        return partial(session.run_with_iobinding, binding)

    def outputs(self, result: Any) -> list[Tensor]:
        return [_to_tensor(value) for value in self._binding.get_outputs()]

    def capture(self, workload: Workload, folder: str) -> Capturing:
        session, _ = open_session(self._model, self._asked_threads, folder)
        call = partial(session.run_with_ort_values, None, self._bound)
        return Capturing(Workload(call), lambda: {"file": session.end_profiling()})

    def release(self) -> None:
        self._binding, self._bound = None, {}


def _to_tensor(value: Any) -> Tensor:
    if value.data_type() != "tensor(bfloat16)":
        values = np.array(value.numpy())
        return Tensor(values, values.dtype.name)
    bits = np.frombuffer(
        ctypes.string_at(value.data_ptr(), 2 * math.prod(value.shape())), np.uint16
    )
    return Tensor(
        (bits.astype(np.uint32) << 16).view(np.float32).reshape(value.shape()), "bfloat16"
    )
