"""Applies a command's options to the cases that the configs give."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import psutil

from .. import units
from ..errors import LaptimeError
from ..inputs.problem import ITEM_BYTES, is_float
from ..ops.configs.spec import MOST_CASES, Spec, at
from ..ops.resolve import Task, resolve_all


class Overrides(NamedTuple):
    """Each takes the place of what a config says. A list of dtypes or cache modes is swept."""

    device: str | None = None
    threads: int | None = None
    dtype: str | Sequence[str] | None = None
    cache: str | Sequence[str] | None = None
    backward: bool | None = None
    debug: bool | None = None
    profile: bool | None = None


def tasks_of(specs: Sequence[Spec], overrides: Overrides, case: int | None = None) -> list[Task]:
    if case is not None:
        if not isinstance(case, int) or not 0 <= case < len(specs):
            there = "is only case 0" if len(specs) == 1 else f"are cases 0 to {len(specs) - 1}"
            raise LaptimeError(f"--case {case} is out of range: there {there}")
        specs = [specs[case]]
    for key, given in overrides._asdict().items():
        if given:
            values = given.split(",") if isinstance(given, str) else given
            with at(f"--{key}"):
                listed = values if isinstance(values, Sequence) else [values]
                changed = [
                    _with(spec, key, value, len(listed) > 1) for spec in specs for value in listed
                ]
            # Cases that differed only in what is overridden are now one.
            specs = list({_identity(spec): spec for spec in changed}.values())
    if len(specs) > MOST_CASES:
        raise LaptimeError(f"over the limit of {MOST_CASES} cases; run them in parts")
    return resolve_all(specs)


def check_room(task: Task, backends: int, most_for_one: int | None) -> str | None:
    """Why the case is too large, if it is. The backends and the reference hold it at once."""
    reference = task.held_bytes * 8 // ITEM_BYTES[task.problem.dtype] * bool(task.problem.reference)
    needed, free = backends * task.held_bytes + reference, psutil.virtual_memory().available
    if most_for_one and task.held_bytes > most_for_one:
        needed, free = task.held_bytes, most_for_one
    if needed <= free:
        return None
    fewer = " or fewer backends" * (backends > 1 and task.held_bytes + reference < free)
    return (
        f"the case needs about {units.format_bytes(needed)} of memory and may have "
        f"{units.format_bytes(free)}; use smaller shapes{fewer}"
    )


def _with(spec: Spec, key: str, value: object, sweeps: bool) -> Spec:
    made = replace(spec, swept={name: x for name, x in spec.swept.items() if name != key})
    made.set(key, value.strip() if isinstance(value, str) else value)
    if sweeps:
        made.swept[key] = getattr(made, key)
    if key == "dtype":
        made.inputs = [
            replace(x, dtype=None) if is_float(x.dtype or "") else x for x in spec.inputs
        ]
    return made


def _identity(spec: Spec) -> tuple[object, ...]:
    return (id(spec.places), repr(spec.swept))
