"""Matrix products and attention."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...errors import LaptimeError
from ...inputs.problem import Shape, format_shape
from .normalisation import softmax
from .operator import ACTIVATION, Attr, Attrs, Draft, Operator, Slot, Work, broadcast


def _plan_matmul(draft: Draft) -> Work:
    a, x, y = draft.attrs, draft.shape("x", 1), draft.shape("y", 1)
    a.transpose_x, a.transpose_y = a.transpose_x and len(x) > 1, a.transpose_y and len(y) > 1
    x, y = _swapped(x, a.transpose_x), _swapped(y, a.transpose_y)
    _check_inner(x, y, y[-2:][0])
    shape = (*broadcast(x[:-2], y[:-2]), *x[-2:-1], *y[1:][-1:])
    return Work(shape, 2 * math.prod(shape) * x[-1])


def _matmul(a: Attrs, x: Any, y: Any) -> Any:
    x = x.swapaxes(-1, -2) if a.transpose_x else x
    return _product(x, y.swapaxes(-1, -2) if a.transpose_y else y)


def _product(x: Any, y: Any) -> Any:
    """One large product is quicker than NumPy's loop over a batch."""
    if x.ndim > 2 and y.ndim == 2 and x.flags.c_contiguous:
        return (x.reshape(-1, len(y)) @ y).reshape(*x.shape[:-1], -1)
    return x @ y


def _plan_linear(draft: Draft) -> Work:
    x, weight = draft.shape("x", 2), draft.shape("weight", 2, 2)
    _check_inner(x, weight, weight[0])
    if "bias" in draft.inputs:
        draft.expect("bias", weight[1:])
    shape = (*x[:-1], weight[1])
    more = ("bias" in draft.inputs) + bool(draft.attrs.activation)
    return Work(shape, math.prod(shape) * (2 * x[-1] + more))


def _linear(a: Attrs, x: Any, weight: Any, bias: Any = None) -> Any:
    out = _product(x, weight)
    if bias is not None:
        out += bias
    return np.maximum(out, 0, out=out) if a.activation else out


def _plan_attention(draft: Draft) -> Work:
    a, query = draft.attrs, draft.shape("query", 4, 4)
    rows = draft.shape("key", 4, 4)[2] if "key" in draft.inputs else query[2]
    for name in ("key", "value"):
        draft.expect(name, (*query[:2], rows, query[3]))
    a.scale = query[3] ** -0.5 if a.scale is None else a.scale
    seen = min(query[2], rows)
    pairs = seen * (seen + 1) // 2 + (query[2] - seen) * rows if a.causal else query[2] * rows
    heads = math.prod(query[:2])
    return Work(query, heads * pairs * (4 * query[3] + 5), scratch=2 * heads * query[2] * rows)


def _attention(a: Attrs, query: Any, key: Any, value: Any) -> Any:
    scores = (query * a.scale) @ key.swapaxes(-1, -2)
    if a.causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=np.bool_), scores, -math.inf)
    return softmax(scores, -1) @ value


def _swapped(shape: Shape, swap: bool) -> Shape:
    return (*shape[:-2], shape[-1], shape[-2]) if swap else shape


def _check_inner(x: Shape, y: Shape, inner: int) -> None:
    if x[-1] != inner:
        raise LaptimeError(
            f"cannot multiply {format_shape(x)} by {format_shape(y)}; "
            f"the inner sizes, {x[-1]} and {inner}, must be equal"
        )


OPERATORS = (
    Operator(
        "matmul",
        "The matrix product, with batches broadcast",
        "256x256 256x256",
        (Slot("x"), Slot("y")),
        _plan_matmul,
        _matmul,
        {"transpose_x": Attr("bool", False), "transpose_y": Attr("bool", False)},
        integers=True,
    ),
    Operator(
        "linear",
        "x @ weight + bias; weight is inputs x outputs",
        "8x32x256 256x128 128 activation=relu",
        (Slot("x"), Slot("weight"), Slot("bias", optional=True)),
        _plan_linear,
        _linear,
        {"activation": ACTIVATION},
    ),
    Operator(
        "attention",
        "Scaled dot-product attention on batch x heads x length x width",
        "2x4x64x32 causal=true",
        (Slot("query"), Slot("key", optional=True), Slot("value", optional=True)),
        _plan_attention,
        _attention,
        {"causal": Attr("bool", False), "scale": Attr("float", None)},
    ),
)
