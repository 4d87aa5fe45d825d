"""Takes one case from its first pair to its verdict."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from ..inputs.agree import OutputCheck, Tolerance
from ..inputs.portable import Portable
from ..measure.job import LABELS
from ..measure.runner import Pair, SideFailed
from ..measure.schedule import Schedule
from ..results.model import Case, Comparison, Measurement, Outputs, Parameter, Status, Threads
from ..results.plan import Plan
from ..stats.judge import Standard
from . import audit
from .proof import foreign_code, project_files
from .suite import Suite

_OUTPUTS: dict[bool | None, Outputs] = {True: "equal", False: "differ", None: "unchecked"}
# A result that is drawn from a few values can look steady for a call or two.
_PAIRS_TO_CONFIRM_A_DIFFERENCE = 5

_CHECKOUT_HINTS = {
    "No such file": "; a file that git does not track needs --link or --build",
    "No module named": "; if it is compiled or generated, make it with --build",
}

Outcome = tuple[Comparison, list[Measurement]]


@dataclass(frozen=True)
class Pending:
    """A case that both sides have."""

    name: str
    parameters: dict[str, Parameter]
    make_pair: Callable[[int, set[int]], Pair]
    first_pair_done: Callable[[Pair], None]
    allowance: float = 0.0
    warnings: tuple[str, ...] = ()


@dataclass
class _Seen:
    peak_memory_bytes: int | None = None
    threads: Threads | None = None
    imports: dict[str, str] = field(default_factory=dict)
    libraries: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Parameter] = field(default_factory=dict)


class Trial:
    def __init__(self, case: Pending, suite: Suite, plan: Plan, cases: int) -> None:
        self._case, self._suite, self._plan = case, suite, plan
        self._outputs = OutputCheck(Tolerance(plan.rtol, plan.atol))
        self._seen = (_Seen(), _Seen())
        self._floor_ns = 0.0
        self._took_turns = False
        self.parents_differ = suite.places[0].python != suite.places[1].python
        standard = Standard(plan.threshold, (1 - plan.confidence) / cases, case.allowance)
        self.schedule = Schedule(self, plan, standard)

    def pair(self, replicate: int, avoid: set[int]) -> Pair:
        return self._case.make_pair(replicate, avoid)

    def inspect(self, pair: Pair, replicate: int) -> None:
        self._took_turns |= pair.exclusive
        if replicate == 0:
            self._case.first_pair_done(pair)
        described = _describe_both(pair) if replicate == 0 else []
        doubted = (
            1 < replicate < _PAIRS_TO_CONFIRM_A_DIFFERENCE
            and self._outputs.agreement().equal is False
        )
        for side, runner in enumerate((pair.base, pair.new)):
            if replicate == 0:
                self._describe(side, described[side], *runner.ask("provenance"))
            for _ in range(2 if replicate == 0 or doubted else replicate == 1):
                self._outputs.add(side, Portable(*runner.ask("output")))

    def outcome(self, interrupted: bool = False) -> Outcome:
        judgement, name = self.schedule.judgement, self._case.name
        status: Status = "interrupted" if interrupted else "ok"
        measurements = [self._measurement(side, status) for side in (0, 1)]
        if judgement is None:
            reason = "the run was interrupted before this case was measured"
            return Comparison(name=name, verdict="inconclusive", reason=reason), measurements
        agreement = self._outputs.agreement()
        warnings = audit.case_warnings(judgement, measurements, self._floor_ns, self._plan)
        if self._took_turns:
            warnings.append(
                "the sides do not fit in device memory together, so they ran one by one"
            )
        comparison = Comparison(
            name=name,
            verdict=judgement.verdict,
            ratio=judgement.ratio,
            low=judgement.low,
            high=judgement.high,
            base_us=judgement.base_ns / 1000,
            new_us=judgement.new_ns / 1000,
            outputs=_OUTPUTS[agreement.equal],
            largest_difference=agreement.largest_difference,
            outputs_reason=agreement.reason,
            reason=audit.why_no_verdict(self.schedule, self._plan, interrupted),
            warnings=(*self._case.warnings, *warnings),
        )
        return comparison, measurements

    def _describe(
        self, side: int, found: dict[str, Any], files: dict[str, str], libraries: dict[str, str]
    ) -> None:
        place, seen = self._suite.places[side], self._seen[side]
        if fault := foreign_code(files, place, self._suite):
            raise SideFailed(LABELS[side], fault)
        seen.peak_memory_bytes, seen.settings = found["peak_memory_bytes"], found["settings"]
        seen.threads = Threads(busy=found["busy"], pools=found["pools"])
        seen.imports, seen.libraries = project_files(files, place), libraries
        self._floor_ns = max(self._floor_ns, found["floor_ns"])

    def _measurement(self, side: int, status: Status) -> Measurement:
        return Measurement(
            case=Case(name=self._case.name, variant=LABELS[side], parameters=self._case.parameters),
            status=status,
            samples=tuple(both[side] for both in self.schedule.samples),
            **vars(self._seen[side]),
        )


def _describe_both(pair: Pair) -> list[dict[str, Any]]:
    runners = (pair.base, pair.new)
    described = [runner.ask("describe") for runner in runners]
    if described[0]["busy"] != described[1]["busy"] or pair.exclusive:
        # A pool that was only spinning after the set-up must not count as busy.
        for runner, found in zip(runners, described, strict=True):
            found["busy"] = runner.ask("recount_threads")
    return described


def untimed_outcome(
    name: str, parameters: dict[str, Parameter], sides: dict[str, SideFailed | None], suite: Suite
) -> Outcome:
    """A case that failed, or that one side lacks. `sides` has those that have it, or may."""
    for label, failure in sides.items():
        if failure and failure.absent:  # A backend has no kernel for the case.
            other: dict[str, SideFailed | None] = {side: None for side in sides if side != label}
            comparison, measurements = untimed_outcome(name, parameters, other, suite)
            return replace(comparison, reason=f"{label} cannot run it: {failure}"), measurements
    errors = {
        label: place.tidy(str(failure))
        for label, place in zip(LABELS, suite.places, strict=True)
        if (failure := sides.get(label))
    }
    measurements = [
        Measurement(
            case=Case(name=name, variant=label, parameters=parameters),
            status="failed" if label in errors else "untimed" if label in sides else "absent",
            error=errors.get(label),
        )
        for label in LABELS
    ]
    if errors:
        label = "new" if "new" in errors else "base"
        who = "both sides" if len(errors) == 2 else label
        summary, newline, details = errors[label].partition("\n")
        if suite.places[LABELS.index(label)].copy and "--build" not in summary:
            summary += next((hint for sign, hint in _CHECKOUT_HINTS.items() if sign in summary), "")
        reason = f"{who} failed: {summary}{newline}{details}"
        return Comparison(name=name, verdict="failed", reason=reason), measurements
    if "base" in sides:
        return Comparison(name=name, verdict="missing", reason="only base has it"), measurements
    hint = "; --same-benchmarks runs a new benchmark on both" * bool(suite.places[0].copy)
    return Comparison(name=name, verdict="new", reason=f"only new has it{hint}"), measurements
