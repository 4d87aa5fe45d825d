"""Do two outputs agree? Works on the trees that `portable` makes."""

import reprlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from .portable import ARRAY, OPAQUE, TEXT, Portable

if TYPE_CHECKING:
    from .closeness import Numbers

Place = tuple[Any, ...]
_NUMBERS = (int, float, complex)


class Tolerance(NamedTuple):
    """What is None is chosen by dtype."""

    rtol: float | None = None
    atol: float | None = None


class Finding(NamedTuple):
    """A place where two outputs are not identical."""

    place: Place
    mismatch: str | None
    """What differs, or None if it is within the tolerance."""
    difference: float | None = None


class Agreement(NamedTuple):
    equal: bool | None
    """None when it cannot be told."""
    largest_difference: float | None
    reason: str | None


class OutputCheck:
    """Holds each side's first output against the other's, and against its own later ones."""

    def __init__(self, tolerance: Tolerance) -> None:
        self._tolerance = tolerance
        self._first: dict[int, Portable] = {}
        self._varying: set[Place] = set()
        self._between: list[Finding] | None = None

    def add(self, side: int, output: Portable) -> None:
        first = self._first.setdefault(side, output)
        if first is not output:
            found = differences(first.tree, output.tree, self._tolerance)
            self._varying.update(finding.place for finding in found if finding.mismatch)

    def agreement(self) -> Agreement:
        if len(self._first) < 2:
            return Agreement(None, None, None)
        base, new = self._first[0], self._first[1]
        if self._between is None:
            self._between = list(differences(base.tree, new.tree, self._tolerance))
        enclosing = {place[:end] for place in self._varying for end in range(len(place) + 1)}
        steady = [
            finding
            for finding in self._between
            if finding.place not in enclosing
            and not any(finding.place[:end] in self._varying for end in range(len(finding.place)))
        ]
        if wrong := [finding for finding in steady if finding.mismatch]:
            worst = max(wrong, key=lambda finding: finding.difference or 0)
            return Agreement(False, worst.difference, f"{_name(worst.place)}: {worst.mismatch}")
        if self._varying:
            place = _name(min(self._varying, key=repr))
            return Agreement(None, None, f"{place} varies on one side by more than the tolerance")
        if obstacle := base.obstacle or new.obstacle:
            return Agreement(None, None, obstacle)
        if base.tree is None and new.tree is None:
            return Agreement(None, None, None)
        return Agreement(True, max((f.difference or 0.0 for f in steady), default=0.0), None)


def differences(base: Any, new: Any, tolerance: Tolerance, place: Place = ()) -> Iterator[Finding]:
    if base == new:
        return
    if _tagged(base, OPAQUE) or _tagged(new, OPAQUE):
        if base is None or new is None:
            yield Finding(place, f"{_describe(base)} against {_describe(new)}")
    elif isinstance(base, dict) and isinstance(new, dict):
        for key in base.keys() ^ new.keys():
            yield Finding((*place, key), f"only in {'base' if key in base else 'new'}")
        for key in base.keys() & new.keys():
            yield from differences(base[key], new[key], tolerance, (*place, key))
    elif isinstance(base, int) and isinstance(new, int) and tolerance == Tolerance():
        distance = float(min(abs(base - new), 10**308))
        yield Finding(place, f"{_describe(base)} against {_describe(new)}", distance)
    elif numbers := _as_numbers(base, new):
        from .closeness import compare_numbers

        yield Finding(place, *compare_numbers(*numbers, tolerance.rtol, tolerance.atol))
    elif isinstance(base, list) and isinstance(new, list) and len(base) == len(new):
        for index, items in enumerate(zip(base, new, strict=True)):
            yield from differences(*items, tolerance, (*place, index))
    else:
        yield Finding(place, f"{_describe(base)} against {_describe(new)}")


def _as_numbers(base: Any, new: Any) -> "tuple[Numbers, Numbers] | None":
    """Both as arrays, so that a list agrees with an array and a float with a scalar tensor."""

    def numeric(node: Any) -> bool:
        return isinstance(node, _NUMBERS) or _tagged(node, ARRAY)

    def floats(node: Any) -> bool:
        return isinstance(node, list) and set(map(type, node)) == {float}

    if not (numeric(base) or numeric(new) or (floats(base) and floats(new))):
        return None
    from .closeness import to_numbers  # NumPy loads only when identical bytes did not settle it.

    left, right = to_numbers(base), to_numbers(new)
    return (left, right) if left and right else None


def _tagged(node: Any, tag: str) -> bool:
    return isinstance(node, tuple) and node[0] == tag


def _describe(node: Any) -> str:
    if _tagged(node, ARRAY):
        return f"an array of shape {node[2]}"
    if _tagged(node, TEXT):
        return f"{node[1]} {node[2]}"
    if _tagged(node, OPAQUE):
        return f"a {node[1]}"
    if isinstance(node, list | dict):
        return f"a {'sequence' if isinstance(node, list) else 'mapping'} of {len(node)}"
    if isinstance(node, int) and node.bit_length() > 256:
        return f"an integer of {node.bit_length()} bits"
    return reprlib.repr(set(node) if isinstance(node, frozenset) else node)


def _name(place: Place) -> str:
    return "result" + "".join(f"[{reprlib.repr(step)}]" for step in place)
