"""Asks NVIDIA's driver about its devices, which is far quicker than importing a framework."""

from __future__ import annotations

import ctypes
import sys


def cuda_count() -> int:
    count = ctypes.c_int()
    try:
        _driver().cuDeviceGetCount(ctypes.byref(count))
    except OSError:
        return 0
    return count.value


def bus_id(ordinal: int) -> bytes:
    driver, device, name = _driver(), ctypes.c_int(), ctypes.create_string_buffer(32)
    driver.cuDeviceGet(ctypes.byref(device), ordinal)
    driver.cuDeviceGetPCIBusId(name, len(name), device)
    return name.value


def _driver() -> ctypes.CDLL:
    driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    driver.cuInit(0)
    return driver
