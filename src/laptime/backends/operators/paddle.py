"""PaddlePaddle on the CPU, in eager mode."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

import paddle

from ...inputs.problem import Operand, Problem
from ...measure.worker.workload import Call
from . import paddle_native, schema
from .backend import Backend, Function, first
from .paddle_catalogue import OPERATORS


class Paddle(Backend):
    operators = OPERATORS
    prefix = "paddle"

    def __init__(self, threads: int | None, device: str) -> None:
        # Paddle sets this to 1 as it is imported, unless the user has set it.
        super().__init__(
            threads or int(os.environ.get("OMP_NUM_THREADS", "1").split(",")[0]), device
        )
        paddle.set_device("cpu")
        paddle.base.core.set_num_threads(self.threads)
        paddle.set_flags({"FLAGS_use_stride_kernel": False})  # Copies, as the catalogue asks.

    def native(self, name: str, problem: Problem) -> Function:
        return paddle_native.function(name, problem)

    def native_names(self) -> list[str]:
        return paddle_native.names()

    def signatures(self, name: str) -> list[str]:
        return [f"paddle::{name}{schema.signature(paddle_native.parameters(name))}"]

    def tensor(self, values: Any, operand: Operand) -> Any:
        tensor = paddle.to_tensor(values).astype(operand.dtype)
        if operand.lod:
            tensor.value().get_tensor().set_lod([list(level) for level in operand.lod])
        return tensor

    def backward(
        self, function: Function, tensors: list[Any], cotangent: Any, problem: Problem
    ) -> Call:
        wanted = [tensors[index] for index in problem.gradients]
        for tensor in wanted:
            tensor.stop_gradient = False
        return partial(paddle.grad, first(function(*tensors)), wanted, cotangent, retain_graph=True)
