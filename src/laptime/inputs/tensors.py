"""Seeded, valid inputs for a signature, or the user's own checked against it."""

import math
import shlex
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from numpy.typing import NDArray

from .. import units
from ..errors import LaptimeError, suggest

Array = NDArray[Any]


class TensorSpec(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int | str, ...] | None
    """A name stands for a dynamic dimension; None means that even the rank is open."""
    table_sizes: tuple[int | str, ...] = ()
    """The sizes of the tables that its values index."""


class Filled(NamedTuple):
    values: Array
    description: str


def fill(
    sides: Sequence[Sequence[TensorSpec]], dims: Mapping[str, int], given: Mapping[str, Array]
) -> list[Filled]:
    """One array for each group of specs: the same input as each side declares it."""
    sizes = dict(dims)
    real = [next((given[s.name] for s in specs if s.name in given), None) for specs in sides]
    shapes = [_merged_shape(specs) for specs in sides]
    for specs, values in zip(sides, real, strict=True):
        for spec in specs if values is not None else ():
            _match(spec, np.asarray(values), sizes)
    unset: dict[str, None] = {}
    for specs, shape, values in zip(sides, shapes, real, strict=True):
        if values is None and (shape is None or not _can_generate(specs[0].dtype)):
            what = "no declared shape" if shape is None else "a type that laptime cannot make up"
            raise LaptimeError(f"input {specs[0].name} has {what}; give it with --inputs FILE.npz")
        for axis in shape if shape and values is None else ():
            if _size(axis, sizes, specs[0].name) is None:
                unset[str(axis[0])] = None
    if unset:
        options = " ".join(f"--dim {shlex.quote(name)}=SIZE" for name in unset)
        noun = "dimension {} is" if len(unset) == 1 else "dimensions {} are"
        raise LaptimeError(f"the dynamic {noun.format(', '.join(unset))} not set; add {options}")
    return [
        Filled(values, "from the file")
        if values is not None
        else _generate(
            specs, [_size(axis, sizes, specs[0].name) or 0 for axis in shape or ()], sizes
        )
        for specs, shape, values in zip(sides, shapes, real, strict=True)
    ]


def convert(values: Array, spec: TensorSpec) -> Array:
    """The values in the spec's dtype; only floats may lose anything on the way."""
    if spec.dtype == "object" and values.dtype.kind in "US":
        return values.astype(str)
    if _can_generate(spec.dtype) and values.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            converted = values.astype(spec.dtype)
        if converted.dtype.kind == "f" or np.array_equal(converted, values):
            return converted
    raise LaptimeError(
        f"input {spec.name} must be {spec.dtype}, and its {values.dtype} values do not fit that"
    )


def read_arrays(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_room(sum(entry.file_size for entry in archive.infolist()), str(path))
        with np.load(path, allow_pickle=False) as arrays:
            return {name: np.asarray(arrays[name]) for name in arrays.files}
    except OSError as error:
        raise LaptimeError(f"{path}: {error.strerror or error}") from None
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise LaptimeError(
            f"{path}: not an .npz file of plain arrays ({error}); "
            "write one with numpy.savez(path, input_name=array)"
        ) from None


def check_names(given: Sequence[str], known: Sequence[str], what: str) -> None:
    for name in given:
        if name not in known:
            raise LaptimeError(f"no {what} is named {name}. {suggest(name, set(known))}")


def _merged_shape(specs: Sequence[TensorSpec]) -> list[tuple[int | str, ...]] | None:
    """For each axis, what each side calls it."""
    shapes = [spec.shape for spec in specs if spec.shape is not None]
    if len(set(map(len, shapes))) > 1:
        raise LaptimeError(
            f"the models cannot take the same input {specs[0].name}: "
            f"its shapes are {' and '.join(str(list(shape)) for shape in shapes)}"
        )
    return list(zip(*shapes, strict=True)) if shapes else None


def _size(axis: tuple[int | str, ...], sizes: dict[str, int], name: str) -> int | None:
    known = {sizes.get(size) if isinstance(size, str) else size for size in axis} - {None}
    if len(known) > 1:
        raise LaptimeError(
            f"the models cannot take the same input {name}: one of its dimensions would be "
            f"{' and '.join(map(str, sorted(filter(None, known))))} at once"
        )
    return known.pop() if known else None


def _match(spec: TensorSpec, values: Array, sizes: dict[str, int]) -> None:
    if spec.shape is None:
        return
    wanted = [sizes.get(size, size) if isinstance(size, str) else size for size in spec.shape]
    fits = len(wanted) == values.ndim and all(
        (sizes.setdefault(size, actual) if isinstance(size, str) else size) == actual
        for size, actual in zip(spec.shape, values.shape, strict=True)
    )
    if not fits:
        raise LaptimeError(
            f"input {spec.name} has shape {list(values.shape)} in the file, but must be {wanted}"
        )


def _generate(specs: Sequence[TensorSpec], shape: list[int], sizes: dict[str, int]) -> Filled:
    name, dtype = specs[0].name, np.dtype(specs[0].dtype)
    # Drawn at full width, converted for each side, and held by both.
    _check_room(math.prod(shape) * (8 + 2 * dtype.itemsize), f"input {name} of shape {shape}")
    generator = np.random.default_rng(zlib.crc32(name.encode()))
    tables = [sizes.get(n) if isinstance(n, str) else n for s in specs for n in s.table_sizes]
    rows = min(filter(None, tables), default=None)
    if dtype.kind == "b" or ("mask" in name.lower() and rows is None):
        return Filled(np.ones(shape, dtype), "all ones")
    if rows is not None:
        rows = min(rows, *(np.iinfo(s.dtype).max + 1 for s in specs if "int" in s.dtype), 2**62)
    if "position" in name.lower() and dtype.kind != "f" and shape:
        positions = np.arange(shape[-1]) % (rows or max(shape[-1], 1))
        return Filled(np.broadcast_to(positions, shape).astype(dtype), "counting from 0")
    if rows is not None:
        return Filled(generator.integers(rows, size=shape).astype(dtype), f"ids below {rows}")
    if dtype.kind == "f":
        return Filled(np.asarray(generator.random(shape)).astype(dtype), "uniform in 0 to 1")
    if dtype.itemsize == 1:
        return Filled(generator.integers(128, size=shape).astype(dtype), "uniform in 0 to 127")
    return Filled(np.ones(shape, dtype), "all ones, as no table that it indexes was found")


def _can_generate(dtype: str) -> bool:
    return dtype in {np.dtype(code).name for code in "?bBhHiIqQefd"}


def _check_room(size: int, what: str) -> None:
    if size > (free := psutil.virtual_memory().available):
        raise LaptimeError(
            f"{what} needs {units.format_bytes(size)} and {units.format_bytes(free)} is free; "
            "use a smaller one"
        )
