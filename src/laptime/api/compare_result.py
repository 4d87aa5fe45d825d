"""The object that a comparison returns."""

from collections.abc import Iterator
from typing import Any

from ..results.model import Comparison, Outputs, Verdict
from ..tables.table import Table
from .blame_table import blame_table
from .result import Result
from .summary import comparison_table, geometric_mean, headline

_WORST_FIRST: tuple[Verdict, ...] = (
    "failed",
    "slower",
    "inconclusive",
    "missing",
    "faster",
    "same",
    "new",
)


class CompareResult(Result):
    """For a suite, `verdict` and `outputs` are the worst of any case's, and the ratio and its
    interval are geometric means."""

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

    def tables(self) -> list[Table]:
        return [self.table(), *(blame_table(each) for each in self.comparisons if each.blame)]

    def to_dict(self) -> dict[str, Any]:
        return {"geometric_mean": geometric_mean(self.comparisons)._asdict(), **super().to_dict()}

    def warnings(self) -> Iterator[str]:
        for comparison in self.comparisons:
            for note in filter(None, (comparison.reason, *comparison.warnings)):
                yield f"{comparison.name}: {note}"
