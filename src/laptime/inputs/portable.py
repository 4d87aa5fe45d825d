"""Turns a benchmark's result into plain data that can cross between interpreters.

Scalars stay as they are, sequences become lists, mappings and records become dicts, and sets become
frozensets. A tuple is a tagged node: `(ARRAY, dtypes, shape, bytes)`, `(TEXT, type, text)` or
`(OPAQUE, type)`. Workers import this module, so it keeps to their rules.
"""

from __future__ import annotations

import array
import enum
import struct
import sys
import types
from collections import deque
from collections.abc import Callable, Mapping, MappingView, Sequence, Set
from typing import Any, NamedTuple

ARRAY, TEXT, OPAQUE = "array", "text", "opaque"
DEEPEST = 100
MOST_VALUES = 20_000_000
MOST_BYTES = 2**30

_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes})
_EQUAL_WHEN_TEXT_IS = frozenset(
    {"datetime", "decimal", "fractions", "ipaddress", "pathlib", "uuid", "pandas"}
)


class Tensor(NamedTuple):
    """A NumPy array, and the dtype that its values had before a framework widened them."""

    values: Any
    dtype: str


class Portable(NamedTuple):
    tree: Any
    obstacle: str | None
    """Why part of the result, or all of it, cannot be compared."""


class _TooLarge(Exception):
    pass


def make_portable(result: object, unwrap: Callable[[Any], Any]) -> Portable:
    """`unwrap` turns a framework's own types into `Tensor`s or containers, and leaves the rest."""
    converter = _Converter(unwrap)
    try:
        return Portable(converter.convert(result, 0), converter.obstacle)
    except _TooLarge as error:
        return Portable((OPAQUE, "result"), str(error))
    except Exception as error:  # Reading an object runs its owner's code.
        return Portable((OPAQUE, "result"), f"reading the result raised {error!r}")


class _Converter:
    def __init__(self, unwrap: Callable[[Any], Any]) -> None:
        self.obstacle: str | None = None
        self._unwrap = unwrap
        self._values = self._bytes = 0

    def convert(self, value: Any, depth: int) -> Any:
        if type(value) in _PLAIN:
            return self._counted(value) if isinstance(value, (str, bytes)) else value
        if depth > DEEPEST:
            raise _TooLarge(f"the result is nested over {DEEPEST} deep")
        if type(value) not in (list, tuple, dict):
            value = self._unwrap(value)
        if isinstance(value, Tensor):
            return self._array(value.values, value.dtype, depth)
        if isinstance(value, enum.Enum):
            return (TEXT, type(value).__name__, str(value.name))
        if isinstance(value, str):
            return self._counted(str.__str__(value))
        if isinstance(value, (bytes, bytearray, memoryview)):
            return self._counted(bytes(value))
        for kind in (bool, int, float, complex):
            if isinstance(value, kind):
                return kind(value)  # type: ignore[arg-type]
        return None if value is None else self._container(value, depth + 1)

    def _container(self, value: Any, depth: int) -> Any:
        if isinstance(value, Mapping):
            pairs = self._counted(value).items()
            return {self._key(key, depth): self.convert(item, depth) for key, item in pairs}
        if isinstance(value, Set):
            return frozenset(self._key(item, depth) for item in self._counted(value))
        if isinstance(value, (Sequence, deque, array.array, MappingView)):
            items = list(self._counted(value))
            if _PLAIN.issuperset(map(type, items)):
                return items
            return [self.convert(item, depth) for item in items]
        kind = type(value)
        if kind.__module__.partition(".")[0] in _EQUAL_WHEN_TEXT_IS and kind.__hash__ is not None:
            exact = value.as_integer_ratio() if kind.__name__ == "Decimal" else value
            return (TEXT, kind.__name__, str(exact))
        if (fields := _fields(value)) is not None:
            return self.convert(fields, depth)
        self.obstacle = self.obstacle or f"a {kind.__name__} cannot be compared"
        return (OPAQUE, kind.__name__)

    def _key(self, key: Any, depth: int) -> Any:
        return key if type(key) in _PLAIN else _hashable(self.convert(key, depth))

    def _array(self, values: Any, dtype: str, depth: int) -> Any:
        if values.dtype.names:
            return self.convert({name: values[name] for name in values.dtype.names}, depth)
        if values.dtype.kind not in "biufc" or (values.ndim == 0 and values.dtype.kind in "biu"):
            return self.convert(values.tolist(), depth + 1)
        self._spend(0, values.nbytes)
        return (ARRAY, (values.dtype.str, dtype), tuple(values.shape), values.tobytes())

    def _counted(self, value: Any) -> Any:
        self._spend(*((0, len(value)) if isinstance(value, (str, bytes)) else (len(value), 0)))
        return value

    def _spend(self, values: int, size: int) -> None:
        self._values += values
        self._bytes += size
        if self._values > MOST_VALUES or self._bytes > MOST_BYTES:
            raise _TooLarge("the result is over the limit of 1 GiB or 20 million Python values")


def _fields(value: Any) -> dict[str, Any] | None:
    """The fields of an object that is compared by value."""
    if "dataclasses" in sys.modules and hasattr(type(value), "__dataclass_fields__"):
        declared = sys.modules["dataclasses"].fields(value)
        return {field.name: getattr(value, field.name) for field in declared if field.compare}
    by_value = isinstance(vars(type(value)).get("__eq__"), types.FunctionType)
    if (by_value or isinstance(value, types.SimpleNamespace)) and hasattr(value, "__dict__"):
        return dict(vars(value))
    return None


def _hashable(node: Any) -> Any:
    if isinstance(node, list):
        return tuple(map(_hashable, node))
    if isinstance(node, dict):
        return tuple((key, _hashable(item)) for key, item in node.items())
    if isinstance(node, tuple) and node[0] == ARRAY and node[1][1] == "float64" and not node[2]:
        return struct.unpack("d", node[3])[0]
    return node
