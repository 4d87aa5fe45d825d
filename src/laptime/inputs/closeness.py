"""Whether two arrays of numbers are close, with tolerances by dtype."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .portable import ARRAY

# Room for another order of summation at each precision, and no more. Other dtypes must be exact.
RELATIVE_TOLERANCE = {
    "float128": 1e-7,
    "float64": 1e-7,
    "complex128": 1e-7,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float16": 1e-2,
    "bfloat16": 5e-2,
    "float8": 0.25,
}
_CHUNK = 2**16
_SAMPLE = 2**14


class Numbers(NamedTuple):
    values: NDArray[Any]
    rtol: float


def to_numbers(node: Any) -> Numbers | None:
    """The array that a portable node stands for, if it is one."""
    if isinstance(node, tuple) and node[0] == ARRAY:
        _, (layout, dtype), shape, data = node
        rtol = RELATIVE_TOLERANCE.get(dtype.partition("_")[0], 0.0)
        return Numbers(np.frombuffer(data, layout).reshape(shape), rtol)
    if isinstance(node, list) and not {bool, int, float, complex}.issuperset(map(type, node)):
        parts = [part for item in node if (part := to_numbers(item))]
        if len(parts) < len(node) or len({part.values.shape for part in parts}) > 1:
            return None
        return Numbers(np.stack([part.values for part in parts]), max(part.rtol for part in parts))
    if not isinstance(node, list | int | float | complex):
        return None
    values = np.array(node)
    if values.dtype.kind == "O":
        try:
            values = values.astype(float)
        except (OverflowError, TypeError):
            return None
    dtype = "float32" if _came_from_float32(values) else values.dtype.name
    return Numbers(values, RELATIVE_TOLERANCE.get(dtype, 0.0))


def compare_numbers(
    base: Numbers, new: Numbers, rtol: float | None, atol: float | None
) -> tuple[str | None, float | None]:
    """What differs (None if nothing does), and the largest difference."""
    if base.values.shape != new.values.shape:
        return f"shape {base.values.shape} against {new.values.shape}", None
    left, right = base.values.ravel(), new.values.ravel()
    rtol = max(base.rtol, new.rtol) if rtol is None else rtol
    atol = rtol * typical_size(left) if atol is None else atol
    wrong, largest, worst, worst_at = 0, 0.0, -1.0, 0
    for start in range(0, left.size, _CHUNK):
        distance, beyond = _distances(
            left[start : start + _CHUNK], right[start : start + _CHUNK], rtol, atol
        )
        largest = max(largest, float(distance.max()))
        if not beyond.any():
            continue
        wrong += int(beyond.sum())
        at = int(np.where(beyond, distance, -1).argmax())
        if distance[at] > worst:
            worst, worst_at = float(distance[at]), start + at
    difference = largest if np.isfinite(largest) else None
    if not wrong:
        return None, difference
    values = f"{left[worst_at]!s} against {right[worst_at]!s}"
    if base.values.ndim == 0:
        return values, difference
    index = [int(axis) for axis in np.unravel_index(worst_at, base.values.shape)]
    return f"{wrong} of {left.size} values, the worst {values} at {index}", difference


def _distances(
    left: NDArray[Any], right: NDArray[Any], rtol: float, atol: float
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    wide = np.result_type(left, right, np.float64)
    if left.dtype.kind == "f":
        with np.errstate(all="ignore"):
            distance = np.abs(np.subtract(left, right, dtype=wide))
            if distance.max() <= atol < np.inf:
                return distance, np.zeros(distance.shape, bool)
    equal = (left == right) | ((left != left) & (right != right))
    with np.errstate(all="ignore"):
        distance = np.nan_to_num(np.abs(left.astype(wide) - right), nan=np.inf, posinf=np.inf)
        if left.dtype.kind in "biu" and right.dtype.kind in "biu":
            distance = np.maximum(distance, 1)  # A float cannot tell large integers apart.
        distance[equal] = 0
        close = np.isfinite(distance) & (distance <= atol + rtol * np.abs(left.astype(wide)))
    return distance, ~(equal | close)


def typical_size(values: NDArray[Any]) -> float:
    """Rounding errors scale with the whole array. The median is not swayed by masks like -1e9."""
    sample = values
    if values.size > _SAMPLE:
        sample = values[np.random.default_rng(0).integers(values.size, size=_SAMPLE)]
        sample = sample if sample.any() else values[values != 0][:_SAMPLE]
    sizes = np.abs(sample.astype(np.result_type(sample, np.float64)))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.quantile(sizes, 0.5, method="lower")) if sizes.size else 0.0


def _came_from_float32(values: NDArray[Any]) -> bool:
    """`tensor.item()` gives a Python float that has only a float32's digits, and uses most."""
    if values.dtype != np.float64:
        return False
    with np.errstate(all="ignore"):
        fits = np.array_equal(values.astype(np.float32), values, equal_nan=True)
        return fits and bool(np.any(np.isfinite(values) & (values * 4 % 1 != 0)))
