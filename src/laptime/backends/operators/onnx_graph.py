"""Builds a small ONNX model, node by node."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from ...inputs.problem import Operand

# onnx's own defaults are newer than the ONNX Runtime of the same day can load.
_OPSET, _IR_VERSION = 20, 9
_ELEMENT_TYPES = {"float32": "FLOAT", "float64": "DOUBLE"}


def element_type(dtype: str) -> int:
    return int(getattr(TensorProto, _ELEMENT_TYPES.get(dtype, dtype.upper())))


class Graph:
    def __init__(self, operands: Sequence[Operand]) -> None:
        self.inputs = [f"input{index}" for index in range(len(operands))]
        self.opsets = {"": _OPSET}
        self._operands = operands
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def __call__(self, kind: str, *inputs: str, **attrs: Any) -> str:
        return self.node(kind, inputs, attrs, 1)[0]

    def node(
        self,
        kind: str,
        inputs: Sequence[str],
        attrs: dict[str, Any],
        outputs: int,
        domain: str = "",
    ) -> list[str]:
        names = [f"value{len(self._nodes)}_{index}" for index in range(outputs)]
        self._nodes.append(helper.make_node(kind, inputs, names, domain=domain, **attrs))
        return names

    def constant(self, values: Any, dtype: str = "int64") -> str:
        array, name = np.asarray(values), f"constant{len(self._constants)}"
        made = helper.make_tensor(name, element_type(dtype), array.shape, array.ravel().tolist())
        self._constants.append(made)
        return name

    def model(self, outputs: Sequence[str]) -> bytes:
        inputs = [
            helper.make_tensor_value_info(name, element_type(operand.dtype), operand.shape)
            for name, operand in zip(self.inputs, self._operands)
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self._nodes, "operator", inputs, results, self._constants)
        opsets = [helper.make_opsetid(*opset) for opset in self.opsets.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())
