"""Builds cases from a Python file or module."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from functools import reduce
from types import ModuleType
from typing import Any

from ..errors import NoSuchTarget, suggest
from ..measure.worker.imports import ProjectLoader
from .functions import Functions, seed_generators

PREFIX = "bench_"


class PythonSource(Functions):
    def __init__(self, module: str, file: str | None, function: str | None, shown: str) -> None:
        """Without a `function`, every `bench_*` function is a case. `shown` is for messages."""
        loaded = import_source(module, file, shown)
        if function:
            super().__init__({"": find_function(loaded, function, shown)})
        else:
            names = vars(loaded).items()
            super().__init__({n: f for n, f in names if n.startswith(PREFIX) and callable(f)})


def import_source(module: str, file: str | None, shown: str) -> ModuleType:
    seed_generators()
    sys.argv[:] = [file or module]
    return _import_file(module, file) if file else _import_module(module, shown)


def _import_file(name: str, file: str) -> ModuleType:
    package = name.rpartition(".")[0]
    if package:
        importlib.import_module(package)
    existing = sys.modules.get(name)
    if existing and os.path.realpath(getattr(existing, "__file__", None) or "") == file:
        return existing
    if existing or (not package and name in getattr(sys, "stdlib_module_names", ())):
        name = f"{name}_benchmarks"  # A file named like `random.py` must not replace that module.
    spec: Any = importlib.util.spec_from_file_location(name, file, loader=ProjectLoader(name, file))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _import_module(name: str, shown: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise NoSuchTarget(
                f"{shown}: no module named {error.name}; install it, or run from its folder"
            ) from None
        raise


def find_function(module: ModuleType, function: str, shown: str) -> Any:
    try:
        found = reduce(getattr, function.split("."), module)
    except AttributeError:
        known = [n for n, value in vars(module).items() if callable(value) and n[0] != "_"]
        raise NoSuchTarget(
            f"{shown}: no function named {function}. {suggest(function, known)}"
        ) from None
    if not callable(found):
        kind = type(found).__name__
        raise NoSuchTarget(f"{shown}: {function} is of type {kind}; name a function to call")
    return found
