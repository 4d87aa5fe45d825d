"""Reads what the user named: a function, a file, a folder, a model or an operator config."""

import ast
import contextlib
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..errors import LaptimeError, suggest
from ..ops.configs import CONFIG_SUFFIXES

Kind = Literal["function", "benchmarks", "model", "config"]


_MAY_DEFINE_BENCHMARKS = re.compile(
    rb"""^(?:\xef\xbb\xbf)?\s*(?:(?:async\s+)?def\s+bench_|bench_\w*\s*[:=,])|globals\(\).*bench_""",
    re.MULTILINE,
)
_DEEPEST_IMPORT = 5
_NOT_SOURCE = frozenset({"__pycache__", "node_modules", "site-packages"})


class Target(NamedTuple):
    text: str
    kind: Kind
    path: Path | None
    """Absolute; None for a function in an importable module."""
    module: str | None = None
    function: str | None = None


class TargetOptions(NamedTuple):
    """What some kinds of target need besides their names."""

    dims: Mapping[str, int]
    inputs: str | os.PathLike[str] | None
    threads: int | None
    scratch: Path
    backend: Any = None
    device: str | None = None
    profiled: bool = False
    runtime: str = "onnxruntime"
    """What runs a model."""


def parse_target(target: str | os.PathLike[str]) -> Target:
    """Goes by the spelling, since the path may exist only in another revision."""
    text = os.fspath(target)
    if not text.strip():
        raise LaptimeError("a target is empty; name a function, a file, a folder or a model")
    where, colon, function = text.rpartition(":")
    where = where.rstrip(":")  # As in pytest's `file.py::function`.
    if colon and _is_dotted(function) and not os.path.exists(text):
        if where.lower().endswith(".py"):
            return Target(text, "function", _absolute(where), function=function)
        if _is_dotted(where):
            return Target(text, "function", None, where, function)
    path = _absolute(text)
    suffix = "" if os.path.isdir(path) else path.suffix.lower()
    if suffix in CONFIG_SUFFIXES:
        return Target(text, "config", path)
    if suffix not in ("", ".py", ".onnx") or (not suffix and os.path.isfile(path)):
        raise LaptimeError(
            f"{text}: not a target; give file.py:function, package.module:function, "
            "a .py file, a folder, an .onnx model or an operator config (.toml, .config, .json)"
        )
    return Target(text, "model" if suffix == ".onnx" else "benchmarks", path)


def is_capture(path: Path) -> bool:
    """Whether a file is for the profile readers to recognise: any that is not another target."""
    suffix = path.suffix.lower()
    if suffix == ".json":  # It may be either a profile or a config.
        with contextlib.suppress(OSError, ValueError), path.open("rb") as file:
            return b'"param_info"' not in file.read(2**16).lower()
    return os.path.isfile(path) and suffix not in (".py", ".onnx", *CONFIG_SUFFIXES)


def not_found(target: Target) -> LaptimeError:
    path = target.path or Path()
    nearby = suggest(path.name, os.listdir(path.parent)) if os.path.isdir(path.parent) else ""
    hint = f". {nearby}" if nearby.startswith("Did") else "; check the path"
    return LaptimeError(f"{target.text}: no such file or folder{hint}")


def benchmark_files(folder: Path) -> list[Path]:
    """Relative paths. Helpers and scripts are left alone, since importing a file runs it."""
    found = []
    for root, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if _holds_source(Path(root, name))]
        paths = (Path(root, name) for name in names if name.endswith(".py") and name[0] != ".")
        found += [path.relative_to(folder) for path in paths if _may_define_benchmarks(path)]
    return sorted(found)


def import_name(file: Path) -> tuple[Path, str]:
    """The folder to import a file from, and its name from there."""
    root, parts = file.parent, [] if file.stem == "__init__" else [file.stem.replace(".", "_")]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        parts.insert(0, root.name)
        root = root.parent
    return root, ".".join(parts) or file.stem


def first_imports(module: str, folders: Sequence[Path], depth: int = 0) -> list[str]:
    """What importing a module loads before anything else is done, such as setting a variable.

    It follows the first import of a file in `folders`, and ends there.
    """
    top = module.partition(".")[0]
    files = (file for at in folders for file in (at / top / "__init__.py", at / f"{top}.py"))
    file = next(filter(os.path.isfile, files), None)
    if file is None:
        return [module]
    names = []
    for name in _leading_imports(file) if depth < _DEEPEST_IMPORT else ():
        found = first_imports(name, folders, depth + 1)
        names += found
        if found != [name]:
            break
    return names


def _leading_imports(file: Path) -> list[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(_read(file)).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []  # The worker will say what is wrong with it.
    names: list[str] = []
    for statement in statements:
        match statement:
            case ast.Import():
                names += [alias.name for alias in statement.names]
            case ast.ImportFrom(module=str(module), level=0):
                names.append(module)
            case ast.Expr(value=ast.Constant()):
                continue
            case _:
                break
    return [name for name in names if name.partition(".")[0] != "laptime"]


def _may_define_benchmarks(path: Path) -> bool:
    named = path.name.startswith("bench_")
    return path.is_file() and (named or bool(_MAY_DEFINE_BENCHMARKS.search(_read(path))))


def _holds_source(folder: Path) -> bool:
    is_environment = (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
    return not (folder.name.startswith(".") or folder.name in _NOT_SOURCE or is_environment)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise LaptimeError(f"{path}: {error.strerror}") from None


def _is_dotted(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


def _absolute(text: str) -> Path:
    # Only the folder is resolved: a model in a download cache is a link to a file with no suffix.
    path = Path(os.path.abspath(os.path.expanduser(text)))
    return path.resolve() if os.path.isdir(path) else path.parent.resolve() / path.name
