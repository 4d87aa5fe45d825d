"""Which span lies inside which, on each thread."""

from array import array
from typing import Any

import numpy as np

_CHUNK = 2**16


class Nest:
    """Every array that it takes or gives is in the order of the spans that it was made from."""

    def __init__(self, tracks: Any, starts_us: Any, durations_us: Any) -> None:
        self._durations = durations_us
        # Whole nanoseconds, or rounding would put a child's end after its parent's.
        starts = np.rint((starts_us - starts_us.min()) * 1000).astype(np.int64)
        ends = starts + np.rint(durations_us * 1000).astype(np.int64)
        order = np.lexsort((-ends, starts, tracks))
        found = array("q")
        for part in np.split(order, np.flatnonzero(np.diff(tracks[order])) + 1):
            _add_parents(part, starts, ends, found)
        self._parents = np.empty(len(order), np.int64)
        self._parents[order] = np.frombuffer(found, np.int64)
        self._inner = self._parents >= 0

    def self_times(self) -> Any:
        inside = self._sum_of_children(self._durations)
        return np.maximum(self._durations - inside, 0)

    def only_child_like_parent(self, labels: Any) -> Any:
        """torch counts an operator that only calls another overload of itself as one call."""
        children = self._sum_of_children(np.ones(len(labels)))
        return self._inner & (children[self._parents] == 1) & (labels[self._parents] == labels)

    def innermost(self, labels: Any) -> Any:
        """Each span's own label, or that of the nearest span around it that has one. 0 is none."""
        return self._spread(labels, outer_wins=False)

    def outermost(self, labels: Any) -> Any:
        return self._spread(labels, outer_wins=True)

    def first_to_have(self, labels: Any) -> Any:
        """The spans that have a label, while none around them has."""
        return (labels > 0) & ~(self._inner & (self.outermost(labels)[self._parents] > 0))

    def _sum_of_children(self, values: Any) -> Any:
        return np.bincount(self._parents[self._inner], values[self._inner], len(values))

    def _spread(self, labels: Any, outer_wins: bool) -> Any:
        """Each step looks twice as far out, so depth costs only its logarithm."""
        if not labels.any():
            return labels
        labels, above = labels.copy(), self._parents.copy()
        while len(open_ := np.flatnonzero(above >= 0)):
            own, outer = labels[open_], labels[above[open_]]
            labels[open_] = np.where(outer > 0 if outer_wins else own == 0, outer, own)
            above[open_] = above[above[open_]]
        return labels


def _add_parents(order: Any, starts: Any, ends: Any, found: "array[int]") -> None:
    """For one thread's spans, sorted by start. One that ends after another is not inside it."""
    around: list[tuple[int, float]] = []
    parent, parent_end = -1, float("inf")
    for first in range(0, len(order), _CHUNK):
        part, parents = order[first : first + _CHUNK], []
        for index, start, end in zip(
            part.tolist(), starts[part].tolist(), ends[part].tolist(), strict=True
        ):
            while start >= parent_end or end > parent_end:
                parent, parent_end = around.pop()
            parents.append(parent)
            around.append((parent, parent_end))
            parent, parent_end = index, end
        found.extend(parents)
