"""Ragged operators: the rows of an input belong to sequences, as its `lod` says."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...inputs import ragged
from ...inputs.attributes import BadName
from ...inputs.problem import ITEM_BYTES, Lod
from .operator import Attr, Attrs, Draft, Operator, Slot, Work, X


def _lod(draft: Draft, name: str) -> Lod:
    draft.shape(name, 1)
    if not draft.inputs[name].lod:
        raise BadName(name, f"{name} needs a lod: offsets such as 0,2,5, or a number of sequences")
    return draft.inputs[name].lod


def _plan_pool(draft: Draft) -> Work:
    """Adds `offsets`."""
    a = draft.attrs
    a.offsets = _lod(draft, "x")[-1]
    shape = (len(a.offsets) - 1, *draft.shape("x")[1:])
    if a.mode in ("first", "last"):
        return Work(shape, 0, read=math.prod(shape) * ITEM_BYTES[draft.dtype])
    return Work(shape, draft.size("x"))


def _pool(a: Attrs, x: Any) -> Any:
    offsets = a.offsets = np.asarray(a.offsets)  # Converted by the first call, which is not timed.
    sizes = np.diff(offsets)
    filled = sizes > 0
    starts, counts = offsets[:-1][filled], sizes[filled]
    if a.mode in ("first", "last"):
        pooled = x[starts if a.mode == "first" else starts + counts - 1]
    else:
        pooled = (np.maximum if a.mode == "max" else np.add).reduceat(x, starts)
    if a.mode in ("average", "sqrt"):
        pooled /= (counts if a.mode == "average" else np.sqrt(counts)).reshape(
            -1, *[1] * (x.ndim - 1)
        )
    if len(starts) == len(sizes):
        return pooled
    out = np.full((len(sizes), *x.shape[1:]), a.pad_value, x.dtype)
    out[filled] = pooled
    return out


def _plan_expand(draft: Draft) -> Work:
    """Adds `repeats`, and `offsets` if x has sequences of its own."""
    a, levels, shape = draft.attrs, _lod(draft, "y"), draft.shape("x", 1)
    if not -1 <= a.ref_level < len(levels):
        raise BadName("ref_level", f"ref_level must be -1, or from 0 to {len(levels) - 1}")
    own = draft.inputs["x"].lod
    if len(own) > 1:
        raise BadName("x", "x may have one level of lod at most")
    a.repeats, a.offsets = (
        tuple(ragged.lengths(levels[a.ref_level]).tolist()),
        own[0] if own else (),
    )
    count = len(a.offsets) - 1 if own else shape[0]
    if count != len(a.repeats):
        raise BadName(
            "y",
            f"x has {count} {'sequences' if own else 'rows'} and the lod of y has "
            f"{len(a.repeats)} sequences; make them equal",
        )
    rows = int(ragged.lengths(a.offsets) @ a.repeats) if own else sum(a.repeats)
    return Work((rows, *shape[1:]), 0, read=draft.inputs["x"].nbytes)


def _expand(a: Attrs, x: Any, y: Any) -> Any:
    a.repeats, a.offsets = np.asarray(a.repeats), np.asarray(a.offsets)
    if a.offsets.size:
        return x.take(ragged.repeated_rows(a.offsets, a.repeats), 0)
    return x.repeat(a.repeats, 0)


OPERATORS = (
    Operator(
        "sequence_pool",
        "One row for each sequence; sqrt is the sum over the root of the length",
        "2048x64:lod=128",
        X,
        _plan_pool,
        _pool,
        {
            "mode": Attr("str", "average", ("average", "sum", "sqrt", "max", "first", "last")),
            "pad_value": Attr("float", 0.0),
        },
    ),
    Operator(
        "sequence_expand",
        "Each row or sequence of x, repeated by the length of that sequence of y",
        "128x64 2048x1:lod=128",
        (Slot("x"), Slot("y", role="fixed")),
        _plan_expand,
        _expand,
        {"ref_level": Attr("int", -1)},
        integers=True,
        rounds_once=True,
    ),
)
