"""Rows of unequal length, as cumulative offsets with one level for each depth (Paddle's LoD)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..errors import LaptimeError
from .operands import Array
from .problem import Lod


def check_lod(lod: Lod, rows: int) -> None:
    """Each level counts the sequences of the next, and the last counts the tensor's rows."""
    for depth, level in enumerate(lod):
        last = depth == len(lod) - 1
        end = rows if last else len(lod[depth + 1]) - 1
        which = f"lod level {depth}" if len(lod) > 1 else "lod"
        if len(level) < 2 or level[0] != 0 or (lengths(level) < 0).any():
            raise LaptimeError(
                f"{which} must be offsets that start at 0 and never fall, as in 0,2,5"
            )
        if level[-1] != end:
            counted = "the number of rows" if last else "the number of sequences in the next level"
            raise LaptimeError(f"{which} ends at {level[-1]}; it must end at {end}, {counted}")


def random_offsets(rows: int, sequences: int) -> tuple[int, ...]:
    """A seeded split of the rows; no sequence is empty unless there are too few rows."""
    least = int(rows >= sequences)
    cuts = np.sort(
        np.random.default_rng(0).integers(rows - least * sequences + 1, size=sequences - 1)
    )
    return (0, *(cuts + least * np.arange(1, sequences)).tolist(), rows)


def lengths(offsets: Sequence[int]) -> Array:
    return np.diff(np.asarray(offsets, np.int64))


def segment_ids(offsets: Sequence[int]) -> Array:
    """The sequence that each row belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), lengths(offsets))


def repeated_rows(offsets: Sequence[int], repeats: Sequence[int]) -> Array:
    """The rows that result when each sequence is repeated, whole, so many times."""
    starts, sizes = np.repeat(offsets[:-1], repeats), np.repeat(lengths(offsets), repeats)
    rows: Array = np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
    return rows
