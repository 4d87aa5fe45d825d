"""Operators that move data. Each gives a dense copy, since a view takes no time to make."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...inputs.attributes import BadName
from ...inputs.problem import ITEM_BYTES, format_shape
from .operator import Attr, Attrs, Draft, Operator, Slot, Work, X, broadcast, front_axis, replaced


def _plan_transpose(draft: Draft) -> Work:
    a, shape = draft.attrs, draft.shape("x", 1)
    a.perm = tuple(front_axis("perm", n, len(shape)) for n in a.perm or range(len(shape))[::-1])
    if sorted(a.perm) != list(range(len(shape))):
        raise BadName("perm", f"perm must name each of the {len(shape)} dimensions once")
    return Work(tuple(shape[axis] for axis in a.perm), 0)


def _plan_concat(draft: Draft) -> Work:
    first = draft.shape(next(iter(draft.inputs)), 1)
    axis = draft.axis(len(first))
    for name, operand in draft.inputs.items():
        if replaced(draft.shape(name, len(first), len(first)), axis) != replaced(first, axis):
            shapes = f"{format_shape(operand.shape)} and {format_shape(first)}"
            raise BadName(name, f"{shapes} cannot be joined; only dimension {axis} may differ")
    return Work(replaced(first, axis, sum(x.shape[axis] for x in draft.inputs.values())), 0)


def _plan_stack(draft: Draft) -> Work:
    first = draft.shape(next(iter(draft.inputs)))
    for name in draft.inputs:
        draft.expect(name, first)
    axis = draft.axis(len(first) + 1)
    return Work((*first[:axis], len(draft.inputs), *first[axis:]), 0)


def _plan_split(draft: Draft) -> Work:
    a, shape = draft.attrs, draft.shape("x", 1)
    size = shape[draft.axis(len(shape))]
    if len(a.parts) == 1 and 0 < a.parts[0] <= 10_000:
        a.parts = (size // a.parts[0],) * a.parts[0]
    a.parts = tuple(size - sum(a.parts) - 1 if part == -1 else part for part in a.parts)
    if sum(a.parts) != size or min(a.parts) < 1:
        raise BadName(
            "parts", f"parts must be a count that divides {size}, or sizes that sum to it"
        )
    return Work(replaced(shape, a.axis, a.parts[0]), 0, written=draft.inputs["x"].nbytes)


def _split(a: Attrs, x: Any) -> Any:
    return [part.copy() for part in np.split(x, np.cumsum(a.parts[:-1], dtype=int), a.axis)]


def _plan_slice(draft: Draft) -> Work:
    """Leaves a start and an end for every dimension."""
    a, shape = draft.attrs, draft.shape("x", 1)
    axes = a.axes or range(len(a.starts))
    if not len(axes) == len(a.starts) == len(a.ends):
        raise BadName("starts", "starts, ends and axes must be lists of one length")
    spans = [range(size) for size in shape]
    for axis, start, end in zip(axes, a.starts, a.ends):
        spans[front_axis("axes", axis, len(shape))] = range(shape[axis % len(shape)])[start:end]
    if not all(spans):
        raise BadName("ends", "the slice is empty; each end must lie past its start")
    a.axes = tuple(range(len(shape)))
    a.starts, a.ends = tuple(s.start for s in spans), tuple(s.stop for s in spans)
    sizes = tuple(map(len, spans))
    return Work(sizes, 0, read=math.prod(sizes) * ITEM_BYTES[draft.dtype])


def _plan_pad(draft: Draft) -> Work:
    shape = draft.shape("x", 1)
    ends = draft.per_axis("padding", 2 * len(shape), 0)
    draft.attrs.padding = tuple(zip(ends[::2], ends[1::2]))
    return Work(tuple(size + sum(pads) for size, pads in zip(shape, draft.attrs.padding)), 0)


def _plan_tile(draft: Draft) -> Work:
    a, shape = draft.attrs, draft.shape("x", 1)
    a.repeats = (1,) * (len(shape) - len(a.repeats)) + a.repeats
    return Work(
        tuple(n * times for n, times in zip(shape, draft.per_axis("repeats", len(shape)))), 0
    )


def _plan_broadcast_to(draft: Draft) -> Work:
    a = draft.attrs
    if min(a.shape, default=0) < 1 or broadcast(draft.shape("x"), a.shape) != a.shape:
        raise BadName("shape", "shape must be at least as large as x in every dimension")
    return Work(a.shape, 0)


def _move(
    name: str,
    summary: str,
    example: str,
    plan: Callable[[Draft], Work],
    reference: Callable[..., Any],
    **attrs: Attr,
) -> Operator:
    slots = (Slot("x", many=True),) if name in ("concat", "stack") else X
    return Operator(
        name, summary, example, slots, plan, reference, attrs, integers=True, rounds_once=True
    )


OPERATORS = (
    _move(
        "transpose",
        "The dimensions in the order of perm, or reversed",
        "8x64x12x32 perm=0,2,1,3",
        _plan_transpose,
        lambda a, x: x.transpose(a.perm).copy(),
        perm=Attr("ints", None),
    ),
    _move(
        "concat",
        "The inputs joined along an axis",
        "256x256 256x128 axis=1",
        _plan_concat,
        lambda a, *xs: np.concatenate(xs, a.axis),
        axis=Attr("int", 0),
    ),
    _move(
        "stack",
        "The inputs joined along a new axis",
        "256x256 256x256",
        _plan_stack,
        lambda a, *xs: np.stack(xs, a.axis),
        axis=Attr("int", 0),
    ),
    _move(
        "split",
        "x cut into a number of equal parts, or into parts of given sizes",
        "256x384 parts=3 axis=1",
        _plan_split,
        _split,
        parts=Attr("ints"),
        axis=Attr("int", 0),
    ),
    _move(
        "slice",
        "x from starts to ends along axes",
        "256x512 starts=8,64 ends=200,-64",
        _plan_slice,
        lambda a, x: x[tuple(map(slice, a.starts, a.ends))].copy(),
        starts=Attr("ints"),
        ends=Attr("ints"),
        axes=Attr("ints", None),
    ),
    _move(
        "pad",
        "x with a border of a value; padding has before and after for each dimension",
        "256x256 padding=0,0,2,2",
        _plan_pad,
        lambda a, x: np.pad(x, a.padding, constant_values=a.value),
        padding=Attr("ints"),
        value=Attr("number", 0),
    ),
    _move(
        "tile",
        "x repeated along each dimension",
        "64x128 repeats=4,2",
        _plan_tile,
        lambda a, x: np.tile(x, a.repeats),
        repeats=Attr("ints"),
    ),
    _move(
        "broadcast_to",
        "x spread over a larger shape",
        "256x1 shape=4,256,128",
        _plan_broadcast_to,
        lambda a, x: np.broadcast_to(x, a.shape).copy(),
        shape=Attr("ints"),
    ),
)
