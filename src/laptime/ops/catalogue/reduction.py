"""Reductions, scans and selection."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...inputs.attributes import BadName
from ...inputs.problem import ITEM_BYTES
from .operator import Attr, Attrs, Draft, Operator, Work, X, front_axis, replaced


def _plan_reduce(draft: Draft) -> Work:
    a, shape = draft.attrs, draft.shape("x", 1)
    a.axis = tuple(sorted({front_axis("axis", n, len(shape)) for n in a.axis or range(len(shape))}))
    kept = [
        1 if n in a.axis else size for n, size in enumerate(shape) if a.keepdims or n not in a.axis
    ]
    return Work(tuple(kept), draft.size("x"))


def _plan_argmax(draft: Draft) -> Work:
    shape = draft.shape("x", 1)
    return Work(replaced(shape, draft.axis(len(shape))), draft.size("x"), "int64")


def _plan_cumsum(draft: Draft) -> Work:
    draft.axis(len(draft.shape("x", 1)))
    return Work(draft.shape("x"), draft.size("x"))


def _plan_top_k(draft: Draft) -> Work:
    *rows, size = draft.shape("x", 1)
    if not 1 <= draft.attrs.k <= size:
        raise BadName("k", f"k must be from 1 to {size}, the size of the last dimension")
    shape = (*rows, draft.attrs.k)
    return Work(shape, draft.size("x"), written=math.prod(shape) * (ITEM_BYTES[draft.dtype] + 8))


def _top_k(a: Attrs, x: Any) -> Any:
    chosen = np.argpartition(x, -a.k)[..., -a.k :]
    order = np.argsort(np.take_along_axis(x, chosen, -1))[..., ::-1]
    chosen = np.take_along_axis(chosen, order, -1)
    return np.take_along_axis(x, chosen, -1), chosen


def _picked(x: Any, indices: Any, axis: int) -> Any:
    """An index that is out of range picks NaN."""
    valid = (indices >= 0) & (indices < x.shape[axis])
    return np.where(valid, np.take_along_axis(x, (indices * valid).astype(int), axis), math.nan)


def _top_k_choice(a: Attrs, inputs: Any, outputs: Any) -> Any:
    values, indices = outputs
    return values, _picked(inputs[0], indices, -1), np.diff(np.sort(indices)) > 0


def _sum(x: Any, axis: tuple[int, ...], keepdims: Any) -> Any:
    return np.add.reduce(x, axis, x.dtype, keepdims=keepdims)


def _reduction(name: str, what: str, reference: Callable[..., Any], **more: Any) -> Operator:
    return Operator(
        f"reduce_{name}",
        f"The {what} over the axes given, or over all",
        "256x512 axis=1",
        X,
        _plan_reduce,
        lambda a, x: reference(x, a.axis, keepdims=a.keepdims),
        {"axis": Attr("ints", None), "keepdims": Attr("bool", False)},
        **more,
    )


OPERATORS = (
    _reduction("sum", "sum", _sum, integers=True),
    _reduction("mean", "mean", np.mean),
    _reduction("max", "greatest value", np.maximum.reduce, integers=True, rounds_once=True),
    _reduction("min", "least value", np.minimum.reduce, integers=True, rounds_once=True),
    Operator(
        "argmax",
        "The index of the greatest value along an axis",
        "256x512",
        X,
        _plan_argmax,
        lambda a, x: x.argmax(a.axis),
        {"axis": Attr("int", -1)},
        integers=True,
        rounds_once=True,
        backward=False,
        comparable=lambda a, x, out: [_picked(x[0], np.expand_dims(out[0], a.axis), a.axis)],
    ),
    Operator(
        "cumsum",
        "Running sums along an axis",
        "256x128",
        X,
        _plan_cumsum,
        lambda a, x: x.cumsum(a.axis, x.dtype),
        {"axis": Attr("int", -1)},
        integers=True,
    ),
    Operator(
        "top_k",
        "The k greatest values of the last dimension, in falling order, and their indices",
        "64x1000 k=10",
        X,
        _plan_top_k,
        _top_k,
        {"k": Attr("int", 1)},
        integers=True,
        rounds_once=True,
        orders=True,
        comparable=_top_k_choice,
    ),
    Operator(
        "sort",
        "The last dimension in rising order",
        "64x256",
        X,
        lambda draft: Work(draft.shape("x", 1), 0),
        np.sort,
        orders=True,
        integers=True,
        rounds_once=True,
    ),
)
