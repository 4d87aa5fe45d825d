"""TensorFlow."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from .framework import Framework, Wait
from .numpy import as_tensor


class Adapter(Framework):
    def waiter(self, result: object) -> Wait | None:
        in_step = tf.config.experimental.get_synchronous_execution()
        if self.uses_device() or not in_step:
            return lambda _: tf.test.experimental.sync_devices()
        return None

    def uses_device(self) -> bool:
        return any(device.device_type != "CPU" for device in tf.config.get_visible_devices())

    def unwrap(self, value: Any) -> Any:
        if isinstance(value, tf.RaggedTensor):
            return {"values": value.flat_values, "splits": value.nested_row_splits}
        if isinstance(value, tf.SparseTensor):
            ordered = tf.sparse.reorder(value)
            return {"shape": ordered.dense_shape, "at": ordered.indices, "values": ordered.values}
        if isinstance(value, tf.Tensor) and value.dtype == tf.bfloat16:
            return as_tensor(value.numpy())  # NumPy cannot take a scalar of these by itself.
        return value

    def threads(self) -> int | None:
        return tf.config.threading.get_intra_op_parallelism_threads() or None

    def seed(self) -> None:
        tf.random.set_seed(0)
