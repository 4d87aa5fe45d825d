"""Opens a saved result as the object that its command returned."""

from pathlib import Path

from ..results import file
from .compare_result import CompareResult
from .op_result import OpResult
from .result import PathLike


def load(path: PathLike) -> CompareResult | OpResult:
    """Opens a result that was saved as JSON."""
    run = file.read(Path(path))
    return OpResult(run) if run.command == "op" else CompareResult(run)
