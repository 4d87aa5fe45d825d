"""A user's function as a backend. Workers import this module, so it keeps to their rules."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterable
from functools import partial
from types import ModuleType
from typing import Any

from ..backends.operators.backend import Function
from ..backends.python_source import find_function, import_source
from ..errors import LaptimeError
from ..inputs.problem import Problem

TENSOR_KINDS = ("torch", "jax", "tensorflow", "paddle", "numpy")
_DEEPEST_HELPER = 3


def load_function(source: dict[str, Any]) -> Function:
    if "path" in source:
        from ..backends.pickled import thaw

        return thaw(**source)
    module = import_source(source["module"], source["file"], source["shown"])
    found: Function = find_function(module, source["function"], source["shown"])
    return found


def tensor_kind(function: Function) -> str:
    """The framework that it names itself, or else the one that its module imports."""
    inner = inspect.unwrap(getattr(function, "func", function))
    used = [*type(inner).__mro__, *_named_by(inner, _DEEPEST_HELPER)]
    nearby = getattr(inner, "__globals__", {}).values()
    return _first_framework(used) or _first_framework(nearby) or "numpy"


def with_attributes(function: Function, problem: Problem, shown: str) -> Function:
    """It gets the attributes that it has parameters for."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return function  # Compiled code, which does not say what it takes.
    parameters = signature.parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    attrs = {
        name: value for name, value in problem.attrs.items() if takes_all or name in parameters
    }
    try:
        signature.bind(*problem.inputs, **attrs)
    except TypeError as error:
        names = ", ".join(operand.name or "a tensor" for operand in problem.inputs)
        more = f", and may name {', '.join(problem.attrs)}" if problem.attrs else ""
        raise LaptimeError(
            f"{shown}: {error}; for {problem.operator} it takes ({names}){more}"
        ) from None
    return partial(function, **attrs) if attrs else function


def _first_framework(values: Iterable[Any]) -> str | None:
    homes = {
        str(
            value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        ).partition(".")[0]
        for value in values
    }
    return next((kind for kind in TENSOR_KINDS if kind in homes), None)


def _named_by(value: Any, depth: int) -> list[Any]:
    """It, and what it refers to, through the helpers in its own module."""
    found = [value]
    with contextlib.suppress(TypeError, ValueError):
        variables = inspect.getclosurevars(value)
        for named in (*variables.globals.values(), *variables.nonlocals.values()):
            helper = depth and getattr(named, "__module__", None) == value.__module__
            found += _named_by(named, depth - 1) if helper else [named]
    return found
