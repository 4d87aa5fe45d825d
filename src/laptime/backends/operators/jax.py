"""JAX. Every operator is compiled, as it is in real programs."""

from __future__ import annotations

import os
from typing import Any

import jax

from ...errors import LaptimeError
from ...inputs.problem import Operand, Problem
from ...measure.worker.workload import Call, Workload
from .. import framework
from .backend import Backend, Function, anew, first
from .jax_catalogue import OPERATORS


class Jax(Backend):
    operators = OPERATORS
    profiler = "jax"
    compiles = has_cuda = True

    def __init__(self, threads: int | None, device: str) -> None:
        super().__init__(threads, device)
        if threads:
            os.environ["PJRT_NPROC"] = str(threads)
        jax.config.update("jax_enable_x64", True)  # Or it would narrow 64-bit inputs silently.
        jax.config.update("jax_default_matmul_precision", "highest")  # Not TF32 for float32.
        platform, _, index = device.partition(":")
        try:
            self._device = jax.devices(platform)[int(index or 0)]
        except (RuntimeError, IndexError):
            raise LaptimeError(f"jax {jax.__version__} finds no {device}") from None
        jax.config.update("jax_default_device", self._device)

    def tensor(self, values: Any, operand: Operand) -> Any:
        typed = values.astype(jax.numpy.dtype(operand.dtype), copy=False)
        return jax.device_put(typed, self._device).block_until_ready()

    def forward(self, function: Function, tensors: list[Any], problem: Problem) -> Call:
        return _finished(jax.jit(anew(function)), tensors)

    def backward(
        self, function: Function, tensors: list[Any], cotangent: Any, problem: Problem
    ) -> Call:
        def forward(*given: Any) -> Any:
            def of_wanted(*wanted: Any) -> Any:
                changed = dict(zip(problem.gradients, wanted))
                return first(function(*(changed.get(at, x) for at, x in enumerate(given))))

            return jax.vjp(of_wanted, *(given[at] for at in problem.gradients))[1]

        residuals, structure = jax.tree_util.tree_flatten(jax.jit(forward)(*tensors))
        pull_back = jax.jit(lambda seed, *kept: structure.unflatten(kept)(seed))
        return _finished(pull_back, [cotangent, *residuals])

    def workload(self, call: Call, tensors: list[Any], problem: Problem) -> Workload:
        if self.device == "cpu":
            return super().workload(call, tensors, problem)
        from ..cuda_jax import operator_workload

        return operator_workload(call, problem.cold, self._device)

    def settings(self) -> dict[str, Any]:
        return framework.adapter("jax").precision()


def _finished(compiled: Function, arguments: list[Any]) -> Call:
    """JAX returns before the work is done, even on a CPU."""
    if isinstance(compiled(*arguments), jax.Array):
        return lambda: compiled(*arguments).block_until_ready()
    return lambda: [output.block_until_ready() for output in compiled(*arguments)]
