"""Runs a suite case by case, saving as it goes."""

import contextlib
import os
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ..backends.variables import worker_variables
from ..errors import Interrupted, LaptimeError
from ..measure.environment import describe_environment
from ..measure.job import LABELS
from ..measure.nursery import Nursery
from ..measure.runner import SideFailed
from ..measure.workspace import Workspace, open_workspace
from ..results.model import Run
from ..results.plan import Plan
from . import audit
from .discovery import discover
from .result import CompareResult, check_output
from .suite import Suite
from .trial import Outcome, Pending, Trial, untimed_outcome

# A huge suite is saved after every few cases, so that saving stays a small part of the run.
_RUNNING_PER_SAVING = 5


class Progress(NamedTuple):
    case: str
    finished: int
    total: int
    pairs: int
    ratio: float | None


OnProgress = Callable[[Progress], None]


def run_suite(
    prepare: Callable[[Workspace], Suite],
    plan: Plan,
    outputs: Sequence[str | os.PathLike[str]],
    on_progress: OnProgress | None,
) -> CompareResult:
    files = [check_output(Path(output)) for output in outputs]
    started = time.time()
    try:
        with (
            open_workspace(worker_variables(plan.threads)) as workspace,
            contextlib.closing(Nursery(workspace, plan)) as nursery,
        ):
            suite = prepare(workspace)
            session = _Session(suite, plan, discover(suite, nursery, plan), files, started)
            return session.run(on_progress or (lambda _: None))
    except OSError as error:
        raise LaptimeError(f"the run cannot go on: {error}") from None


class _Session:
    def __init__(
        self,
        suite: Suite,
        plan: Plan,
        cases: dict[str, Pending | Outcome],
        files: Sequence[Path],
        started: float,
    ) -> None:
        self._suite, self._plan, self._files, self._started = suite, plan, files, started
        self._pending = [case for case in cases.values() if isinstance(case, Pending)]
        self._environment = describe_environment()
        self._outcomes = {
            name: self._trial(case).outcome(interrupted=True) if isinstance(case, Pending) else case
            for name, case in cases.items()
        }
        self._save_at = 0.0

    def run(self, on_progress: OnProgress) -> CompareResult:
        try:
            for index, case in enumerate(self._pending):
                self._measure(case, index, on_progress)
                if case is not self._pending[-1] and time.monotonic() > self._save_at:
                    self._checkpoint()
        except KeyboardInterrupt:
            result = self._result(partial=True)
            # A run that measured nothing must not replace the file of one that did.
            if any(measurement.samples for measurement in result.run.measurements):
                result.save(*self._files)
            raise Interrupted(result) from None
        result = self._result(partial=False)
        try:
            result.save(*self._files)
        except LaptimeError as error:
            error.result = result
            raise
        return result

    def _trial(self, case: Pending) -> Trial:
        return Trial(case, self._suite, self._plan, len(self._pending))

    def _measure(self, case: Pending, index: int, on_progress: OnProgress) -> None:
        trial = self._trial(case)
        schedule = trial.schedule
        try:
            while not schedule.done:
                ratio = schedule.judgement and schedule.judgement.ratio
                pairs = len(schedule.samples)
                on_progress(Progress(case.name, index, len(self._pending), pairs, ratio))
                schedule.add_pair()
            self._outcomes[case.name] = trial.outcome()
        except SideFailed as failure:
            sides = {**dict.fromkeys(LABELS), failure.label: failure}
            outcome = untimed_outcome(case.name, case.parameters, sides, self._suite)
            self._outcomes[case.name] = outcome
        except KeyboardInterrupt:
            self._outcomes[case.name] = trial.outcome(interrupted=True)
            raise

    def _checkpoint(self) -> None:
        if self._files:
            started = time.monotonic()
            with contextlib.suppress(LaptimeError):  # The last save will say so, if it fails too.
                self._result(partial=True, audited=False).save(*self._files)
            self._save_at = started + _RUNNING_PER_SAVING * (time.monotonic() - started)

    def _result(self, partial: bool, audited: bool = True) -> CompareResult:
        outcomes = self._outcomes.values()
        measurements = tuple(measurement for _, sides in outcomes for measurement in sides)
        notes = audit.suite_notes(measurements, self._suite) if audited else []
        places = zip(self._suite.places, LABELS, strict=True)
        return CompareResult(
            Run(
                started=datetime.fromtimestamp(self._started, UTC).isoformat(timespec="seconds"),
                seconds=round(time.time() - self._started, 3),
                partial=partial,
                environment=self._environment,
                plan=self._plan,
                sides=tuple(place.describe(label) for place, label in places),
                notes=(*self._suite.notes, *notes),
                comparisons=tuple(comparison for comparison, _ in outcomes),
                measurements=measurements,
            )
        )
