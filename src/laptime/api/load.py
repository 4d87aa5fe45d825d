"""Opens a saved result as the object that its command returned."""

from pathlib import Path

from ..results import file
from .compare_result import CompareResult
from .op_result import OpResult
from .profile_result import ProfileResult
from .result import PathLike


def load(path: PathLike) -> CompareResult | OpResult | ProfileResult:
    """Opens a result that was saved as JSON."""
    run = file.read(Path(path))
    if run.command == "profile":
        return ProfileResult(run)
    return OpResult(run) if run.command == "op" else CompareResult(run)
