"""Matches a config's inputs and attributes to a framework's own schema for an operator."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ...errors import LaptimeError, suggest
from ...inputs.attributes import BadName, typed, unknown
from ...inputs.problem import Problem

_TENSORS = ("tensor", "tensors")


class Parameter(NamedTuple):
    name: str
    kind: str | None
    """tensor, tensors, a kind of `attributes.typed`, or None if no config can give it."""
    required: bool


class Bound(NamedTuple):
    inputs: dict[str, Any]
    """For a parameter, the place of its input in the problem, or a list of places."""
    constants: dict[str, Any]
    """Numbers that were given as an attribute, where the schema wants a tensor."""
    attrs: dict[str, Any]

    def pick(self, tensors: Sequence[Any]) -> dict[str, Any]:
        return {
            name: [tensors[index] for index in at] if isinstance(at, list) else tensors[at]
            for name, at in self.inputs.items()
        }


def bind(parameters: Sequence[Parameter], problem: Problem) -> Bound:
    by_name = {parameter.name.lower(): parameter for parameter in parameters}
    bound = Bound({}, {}, {})
    for name, value in problem.attrs.items():
        parameter = by_name.get(name.lower())
        if parameter is None:
            raise unknown("attribute", name, problem.operator, (p.name for p in parameters))
        if parameter.kind in (None, "tensors"):
            raise BadName(name, f"{name} is of a type that a config cannot give; leave it out")
        if parameter.kind == "tensor":
            many = isinstance(value, (list, tuple))
            bound.constants[parameter.name] = typed(name, value, "numbers" if many else "number")
        elif value is not None:
            bound.attrs[parameter.name] = typed(name, value, parameter.kind or "")
    _bind_inputs([p for p in parameters if p.kind in _TENSORS], problem, bound)
    for parameter in parameters:
        if parameter.required and not any(parameter.name in given for given in bound):
            what = "input" if parameter.kind in _TENSORS else "attribute"
            raise LaptimeError(
                f"{problem.operator} needs the {what} {parameter.name}; "
                f"it takes {signature(parameters)}"
            )
    return bound


def first_that_binds(
    overloads: Sequence[Sequence[Parameter]], problem: Problem
) -> tuple[int, Bound]:
    """One that takes the attributes as they are goes before one that wants them as tensors."""
    fitting, faults = [], []
    for index, parameters in enumerate(overloads):
        try:
            fitting.append((index, bind(parameters, problem)))
        except LaptimeError as fault:
            faults.append(fault)
    if not fitting:
        raise faults[0]
    return min(fitting, key=lambda found: len(found[1].constants))


def signature(parameters: Sequence[Parameter]) -> str:
    shown = [
        f"{name}: {kind}" if required else f"[{name}: {kind}]"
        for name, kind, required in parameters
        if kind
    ]
    return f"({', '.join(shown)})"


def no_such_operator(prefix: str, name: str, known: Iterable[str]) -> LaptimeError:
    hint = suggest(name, known).replace("Did you mean ", f"Did you mean {prefix}::")
    return LaptimeError(f"there is no operator {prefix}::{name[:60]}. {hint}")


def refused(prefix: str, name: str) -> LaptimeError:
    return LaptimeError(
        f"{prefix}::{name} is refused: a config may not run an operator that reaches files, "
        "the network, shared state or other code; time it from Python with laptime compare"
    )


def bound_once(make: Callable[..., Callable[[], Any]]) -> Callable[..., Any]:
    """Marks a function whose arguments can be laid out before the timing: `make` gives the call."""

    def function(*tensors: Any) -> Any:
        return make(*tensors)()

    function.make = make  # type: ignore[attr-defined]
    return function


def _bind_inputs(slots: Sequence[Parameter], problem: Problem, bound: Bound) -> None:
    by_name = {slot.name.lower(): slot for slot in slots}
    unnamed = []
    for index, operand in enumerate(problem.inputs):
        name = operand.name.lower()
        slot = by_name.get(name) or by_name.get(name.rstrip("0123456789"))
        if not name:
            unnamed.append(index)
        elif slot and slot.kind == "tensors":
            bound.inputs.setdefault(slot.name, []).append(index)
        elif slot and slot.name not in bound.inputs:
            bound.inputs[slot.name] = index
        else:
            raise unknown("input", operand.name, problem.operator, (s.name for s in slots))
    free = [s for s in slots if s.name not in bound.inputs and s.name not in bound.constants]
    # An optional input takes a tensor only if every required one can still have its own.
    for at, slot in enumerate(free):
        spare = len(unnamed) - sum(later.required for later in free[at + 1 :])
        if unnamed and slot.kind == "tensors":
            count = max(spare, 1)
            bound.inputs[slot.name], unnamed = unnamed[:count], unnamed[count:]
        elif unnamed and (slot.required or spare > 0):
            bound.inputs[slot.name] = unnamed.pop(0)
    if unnamed:
        raise LaptimeError(
            f"{problem.operator} was given {len(unnamed)} more input{'s' * (len(unnamed) > 1)} "
            f"than it takes: {signature(slots)}"
        )
