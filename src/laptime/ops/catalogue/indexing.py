"""Lookups by index."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...inputs.attributes import BadName
from ...inputs.problem import ITEM_BYTES, Shape
from .operator import Attr, Attrs, Draft, Operator, Slot, Work, replaced


def _lookup(draft: Draft, table: str, index: str, axis: int) -> Work:
    shape: Shape = replaced(draft.shape(table), axis, *draft.shape(index, 1))
    draft.indexes(index, draft.shape(table)[axis])
    read = min(math.prod(shape), draft.size(table)) * ITEM_BYTES[draft.dtype]
    return Work(shape, 0, read=read + draft.inputs[index].nbytes)


def _plan_embedding(draft: Draft) -> Work:
    rows = draft.shape("weight", 2, 2)[0]
    if draft.attrs.padding_idx is not None and not 0 <= draft.attrs.padding_idx < rows:
        raise BadName("padding_idx", f"padding_idx must be from 0 to {rows - 1}")
    return _lookup(draft, "weight", "ids", 0)


def _embedding(a: Attrs, weight: Any, ids: Any) -> Any:
    out = weight.take(ids, 0)
    if a.padding_idx is not None:
        out[ids == a.padding_idx] = 0
    return out


def _plan_scatter_add(draft: Draft) -> Work:
    shape = draft.shape("x", 1)
    draft.expect("updates", (*draft.shape("index", 1, 1), *shape[1:]))
    draft.indexes("index", shape[0])
    return Work(shape, draft.size("updates"))


def _scatter_add(x: Any, index: Any, updates: Any) -> Any:
    out = x.copy()
    np.add.at(out, index, updates)
    return out


def _plan_one_hot(draft: Draft) -> Work:
    if draft.attrs.depth < 1:
        raise BadName("depth", "depth must be at least 1")
    draft.indexes("ids", draft.attrs.depth)
    return Work((*draft.shape("ids", 1), draft.attrs.depth), 0, "float32")


def _one_hot(a: Attrs, ids: Any) -> Any:
    out = np.zeros((*ids.shape, a.depth), np.float32)
    np.put_along_axis(out, ids[..., None], 1, -1)
    return out


OPERATORS = (
    Operator(
        "gather",
        "The slices of x along an axis that the index names",
        "1000x128 512",
        (Slot("x"), Slot("index", role="index")),
        lambda draft: _lookup(draft, "x", "index", draft.axis(len(draft.shape("x", 1)))),
        lambda a, x, index: x.take(index, a.axis),
        {"axis": Attr("int", 0)},
        integers=True,
        rounds_once=True,
    ),
    Operator(
        "embedding",
        "A row of the weight for each id; padding_idx gives zeros",
        "5000x128 8x64",
        (Slot("weight"), Slot("ids", role="index")),
        _plan_embedding,
        _embedding,
        {"padding_idx": Attr("int", None)},
        rounds_once=True,
    ),
    Operator(
        "scatter_add",
        "A copy of x with each row of updates added at its index",
        "1000x64 512",
        (Slot("x"), Slot("index", role="index"), Slot("updates", optional=True)),
        _plan_scatter_add,
        _scatter_add,
        integers=True,
    ),
    Operator(
        "one_hot",
        "For each id, a float32 row with a 1 at that place",
        "512 depth=256",
        (Slot("ids", role="index"),),
        _plan_one_hot,
        _one_hot,
        {"depth": Attr("int")},
        integers=True,
        backward=False,
    ),
)
