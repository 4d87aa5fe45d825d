"""PaddlePaddle."""

from __future__ import annotations

from typing import Any

import paddle

from ..inputs.portable import Tensor
from .framework import Framework, Wait


class Adapter(Framework):
    def waiter(self, result: object) -> Wait | None:
        # On a CPU the work is done when the call returns, and `synchronize` raises.
        return (lambda _: paddle.device.synchronize()) if self.uses_device() else None

    def uses_device(self) -> bool:
        return bool(paddle.get_device() != "cpu")

    def unwrap(self, value: Any) -> Any:
        if isinstance(value, paddle.Tensor) and value.dtype == paddle.bfloat16:
            return Tensor(value.astype("float32").numpy(), "bfloat16")  # Else it reads as uint16.
        return value

    def seed(self) -> None:
        paddle.seed(0)
