"""The object that a comparison returns, and the files that it saves."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from ..errors import LaptimeError
from ..results import file
from ..results.model import Comparison, Outputs, Run, Verdict
from ..tables import markdown, notebook, spreadsheet
from ..tables.table import Table
from .summary import comparison_table, geometric_mean, headline

_FORMATS: dict[str, Callable[[Run], str]] = {
    ".json": file.encode,
    ".csv": lambda run: spreadsheet.render(comparison_table(run)),
    ".md": lambda run: markdown.render(comparison_table(run)),
}
_WORST_FIRST: tuple[Verdict, ...] = (
    "failed",
    "slower",
    "inconclusive",
    "missing",
    "faster",
    "same",
    "new",
)


@dataclass(frozen=True, repr=False)
class CompareResult:
    """For a suite, `verdict` and `outputs` are the worst of any case's, and the ratio and its
    interval are geometric means."""

    run: Run

    @property
    def comparisons(self) -> tuple[Comparison, ...]:
        return self.run.comparisons

    @property
    def verdict(self) -> Verdict:
        return min((c.verdict for c in self.comparisons), key=_WORST_FIRST.index, default="failed")

    @property
    def outputs(self) -> Outputs:
        found = {comparison.outputs for comparison in self.comparisons if comparison.ratio}
        return "differ" if "differ" in found else "equal" if found == {"equal"} else "unchecked"

    @property
    def ratio(self) -> float | None:
        """New time over base time."""
        return geometric_mean(self.comparisons).ratio

    @property
    def low(self) -> float | None:
        return geometric_mean(self.comparisons).low

    @property
    def high(self) -> float | None:
        return geometric_mean(self.comparisons).high

    @property
    def headline(self) -> str:
        return headline(self.run)

    @property
    def partial(self) -> bool:
        return self.run.partial

    @property
    def exit_code(self) -> int:
        verdicts = {comparison.verdict for comparison in self.comparisons}
        if self.partial or "failed" in verdicts or not verdicts:
            return 2
        if "slower" in verdicts or self.outputs == "differ":
            return 1
        unanswered = (
            {"inconclusive"} if self.run.plan.allow_missing else {"inconclusive", "missing"}
        )
        return 3 if verdicts & unanswered or not verdicts & {"same", "faster"} else 0

    def table(self) -> Table:
        return comparison_table(self.run)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: the result file, with a summary in place of the raw samples."""
        document: dict[str, Any] = msgspec.to_builtins(self.run)
        for measurement in document["measurements"]:
            measurement["processes"] = len(measurement.pop("samples"))
        mean = geometric_mean(self.comparisons)._asdict()
        return {"headline": self.headline, "geometric_mean": mean, **document}

    def save(self, *paths: str | os.PathLike[str]) -> None:
        """Writes each file in the format of its extension."""
        for path in map(Path, paths):
            file.write_whole(check_output(path), _FORMATS[path.suffix.lower()](self.run))

    def __repr__(self) -> str:
        from ..tables import terminal  # Rich takes a while to import.

        return terminal.render(self.table())

    def _repr_html_(self) -> str:
        return notebook.render(self.table())


def load(path: str | os.PathLike[str]) -> CompareResult:
    """Opens a result that was saved as JSON."""
    return CompareResult(file.read(Path(path)))


def check_output(path: Path) -> Path:
    """Finds out before a run what would lose its result after."""
    if path.suffix.lower() not in _FORMATS:
        raise LaptimeError(f"{path}: cannot save that format; end it in {', '.join(_FORMATS)}")
    folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    if os.path.isdir(path) or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise LaptimeError(f"cannot write {path}; choose a file in a folder that you can write to")
    return path.absolute()
