"""NumPy, and anything that can turn itself into one of its arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..inputs.portable import Tensor
from .framework import Framework


class Adapter(Framework):
    def unwrap(self, value: Any) -> Any:
        if type(value).__name__ == "MaskedArray":
            return {"mask": np.ma.getmaskarray(value), "values": value.filled(0)}
        return as_tensor(value) if hasattr(type(value), "__array__") else value


def as_tensor(value: Any) -> Tensor:
    values = np.asarray(value)
    if "float" in values.dtype.name and values.dtype.type.__module__ != "numpy":
        return Tensor(values.astype(np.float32), values.dtype.name)  # bfloat16 and float8
    return Tensor(values, values.dtype.name)


def reduce_array(array: Any, path: str) -> tuple[Any, ...] | None:
    """How to pickle an array so that it comes back as fast or as slow as it is now.

    A plain pickle packs a strided view tight, and loads data into memory that NumPy did not
    allocate. A large array goes to a file at `path`.
    """
    if type(array) is not np.ndarray or array.dtype.hasobject or not array.size:
        return None
    if array.flags.forc:
        if array.nbytes < 2**16:
            return None
        np.save(path, array)
        return np.load, (path,)
    import ctypes

    reaches = [stride * (size - 1) for stride, size in zip(array.strides, array.shape)]
    offset = -sum(min(0, reach) for reach in reaches)
    length = sum(map(abs, reaches)) + array.itemsize
    span = np.ctypeslib.as_array((ctypes.c_ubyte * length).from_address(array.ctypes.data - offset))
    return np.ndarray, (array.shape, array.dtype, span, offset, array.strides)
