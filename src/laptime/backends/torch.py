"""PyTorch."""

from __future__ import annotations

from typing import Any

import torch

from ..inputs.portable import Tensor
from .framework import Framework, Wait


class Adapter(Framework):
    def waiter(self, result: object) -> Wait | None:
        if torch.cuda.is_initialized():
            return lambda _: torch.cuda.synchronize()
        if torch.backends.mps.is_available() and torch.mps.current_allocated_memory():
            return lambda _: torch.mps.synchronize()
        return None

    def uses_device(self) -> bool:
        return self.waiter(None) is not None

    def unwrap(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        if value.is_nested:
            return list(value.unbind())
        tensor = value.detach()
        tensor = tensor.dequantize() if tensor.is_quantized else tensor.to_dense()
        dtype = str(tensor.dtype).removeprefix("torch.")
        if tensor.is_floating_point() and tensor.element_size() < 4:
            tensor = tensor.float()
        return Tensor(tensor.numpy(force=True), dtype)

    def threads(self) -> int | None:
        return int(torch.get_num_threads())

    def seed(self) -> None:
        torch.manual_seed(0)

    def settings(self) -> dict[str, Any]:
        return {
            "threads": torch.get_num_threads(),
            "grad": torch.is_grad_enabled(),
            "inference": torch.is_inference_mode_enabled(),
            "dtype": str(torch.get_default_dtype()).removeprefix("torch."),
            "matmul": torch.get_float32_matmul_precision(),
        }

    def restore(self, settings: dict[str, Any]) -> None:
        if "threads" in settings:
            torch.set_num_threads(settings["threads"])
        if settings["inference"]:
            self._mode = torch.inference_mode()
            self._mode.__enter__()
        torch.set_grad_enabled(settings["grad"])
        torch.set_default_dtype(getattr(torch, settings["dtype"]))
        torch.set_float32_matmul_precision(settings["matmul"])
