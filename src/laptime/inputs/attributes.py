"""Gives the values in a config the types that an operator's schema asks for."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..errors import LaptimeError, suggest

_DTYPES = {
    "float16": ("fp16", "f16", "half"),
    "bfloat16": ("bf16",),
    "float32": ("fp32", "f32", "float"),
    "float64": ("fp64", "f64", "double"),
    "int32": ("i32", "int"),
    "int64": ("i64", "long"),
    "bool": (),
}
DTYPE_NAMES = {name: dtype for dtype, others in _DTYPES.items() for name in (dtype, *others)}
_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "number": "a number",
    "bool": "true or false",
    "str": "a word",
}


class BadName(LaptimeError):
    """A fault in the attribute or input of this name, so that its own line can be given."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


def typed(name: str, value: Any, kind: str) -> Any:
    """`kind` is int, float, number, bool, str or dtype; a final "s" makes it a list of them."""
    if kind.endswith("s"):
        items = value if isinstance(value, (list, tuple)) else [value]
        return tuple(typed(name, item, kind[:-1]) for item in items)
    if isinstance(value, (list, tuple)) and len(value) == 1:
        value = value[0]
    number = isinstance(value, (int, float)) and not isinstance(value, bool)
    if kind == "dtype":
        return DTYPE_NAMES[one_of(name, value, DTYPE_NAMES)]
    if number and abs(value) >= 2**63 and (kind == "int" or isinstance(value, int)):
        raise BadName(name, f"{name} is too large for 64 bits; give a smaller number")
    if kind == "int" and number and value % 1 == 0:
        return int(value)
    if kind in ("float", "number") and number:
        return float(value) if kind == "float" else value
    if kind == "bool" and value in (0, 1):
        return bool(value)
    if kind == "str" and isinstance(value, str):
        return value
    raise BadName(name, f"{name} must be {_EXPECTED[kind]}, not {str(value)[:60]!r}")


def one_of(name: str, value: Any, choices: Iterable[str]) -> str:
    """The choice that the value spells, in any letter case."""
    known = {choice.lower(): choice for choice in choices}
    text = str(value).lower()
    if text not in known:
        hint = suggest(text, filter(None, known.values()))
        raise BadName(name, f"{name} cannot be {str(value)[:60]!r}. {hint}")
    return known[text]


def unknown(what: str, name: str, owner: str, known: Iterable[str]) -> BadName:
    return BadName(name, f"{owner} has no {what} {name[:60]}. {suggest(name, known)}")
