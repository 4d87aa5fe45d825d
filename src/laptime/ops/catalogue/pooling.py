"""Pooling and resizing of images."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...inputs.attributes import BadName
from ...inputs.problem import ITEM_BYTES
from . import windows
from .operator import LAYOUT, Attr, Attrs, Draft, Operator, Work, X


def _plan_pool(draft: Draft) -> Work:
    """Adds `overhang`: how far past the padding the last window reaches under `ceil_mode`."""
    a, (batch, channels, *rest) = draft.attrs, windows.channels_first(draft, 4, 4)
    sizes, kernel = tuple(rest), draft.per_axis("kernel", 2)
    a.stride = a.stride or kernel
    draft.per_axis("stride", 2)
    windows.settle_padding(draft, sizes, kernel)
    if any(max(pads) >= size for pads, size in zip(a.padding, kernel)):
        raise BadName("padding", "padding must be less than the kernel, or a window holds nothing")
    counts, overhang = list(windows.window_counts(draft, sizes, kernel)), [0, 0]
    for axis, (before, after) in enumerate(a.padding):
        start, end = counts[axis] * a.stride[axis], before + sizes[axis] + after
        if a.ceil_mode and start - a.stride[axis] + kernel[axis] < end and start < end - after:
            counts[axis] += 1
            overhang[axis] = start + kernel[axis] - end
    a.overhang = tuple(overhang)
    shape = (batch, channels, *counts)
    met = batch * channels * math.prod(min(n, c * k) for n, c, k in zip(sizes, counts, kernel))
    flops = math.prod(shape) * math.prod(kernel)
    return Work(windows.in_layout(draft, shape), flops, read=met * ITEM_BYTES[draft.dtype])


def _fold(a: Attrs, x: Any, combine: Any, padding: float, overhang: float) -> Any:
    x = windows.padded(x, a.padding, padding)
    x = windows.padded(x, tuple((0, extra) for extra in a.overhang), overhang)
    counts = tuple((n - k) // step + 1 for n, k, step in zip(x.shape[-2:], a.kernel, a.stride))
    first, *others = windows.taps(a.kernel, a.stride, counts)
    out = x[first].copy()
    for tap in others:
        combine(out, x[tap], out=out)
    return out


@windows.any_layout
def _max_pool(a: Attrs, x: Any) -> Any:
    return _fold(a, x, np.maximum, -math.inf, -math.inf)


@windows.any_layout
def _average_pool(a: Attrs, x: Any) -> Any:
    counted = _fold(a, np.ones(x.shape[2:], x.dtype), np.add, not a.exclusive, 0)
    return _fold(a, x, np.add, 0, 0) / counted


def _plan_adaptive(draft: Draft) -> Work:
    shape = (*windows.channels_first(draft, 4, 4)[:2], *draft.per_axis("size", 2))
    return Work(windows.in_layout(draft, shape), draft.size("x"))


def _adaptive(reduce: Callable[..., Any], a: Attrs, x: Any) -> Any:
    (height, width), (rows, columns) = x.shape[2:], a.size
    if not height % rows and not width % columns:
        return reduce(x.reshape(*x.shape[:2], rows, height // rows, columns, -1), (3, 5))
    for axis, count in zip((2, 3), a.size):
        size = x.shape[axis]
        spans = (range(n * size // count, -(-(n + 1) * size // count)) for n in range(count))
        x = np.stack([reduce(x.take(span, axis), axis) for span in spans], axis)
    return x


def _plan_resize(draft: Draft) -> Work:
    a, (batch, channels, *sizes) = draft.attrs, windows.channels_first(draft, 4, 4)
    shape, nearest = (batch, channels, *draft.per_axis("size", 2)), a.mode == "nearest"
    met = math.prod(min(old, new * (2 - nearest)) for old, new in zip(sizes, a.size))
    return Work(
        windows.in_layout(draft, shape),
        0 if nearest else 6 * math.prod(shape),
        read=batch * channels * met * ITEM_BYTES[draft.dtype],
    )


@windows.any_layout
def _resize(a: Attrs, x: Any) -> Any:
    for axis, count in zip((2, 3), a.size):
        size = x.shape[axis]
        if a.mode == "nearest":
            x = x.take(np.arange(count) * size // count, axis)
            continue
        at = np.clip((np.arange(count) + 0.5) * size / count - 0.5, 0, size - 1)
        below, share = at.astype(int), (at % 1).astype(x.dtype).reshape(-1, *[1] * (3 - axis))
        low = x.take(below, axis)
        x = low + share * (x.take(below + 1, axis, mode="clip") - low)
    return x


_WINDOW = {
    "kernel": Attr("ints"),
    "stride": Attr("ints", None),
    "padding": Attr("any", 0),
    "ceil_mode": Attr("bool", False),
    "layout": LAYOUT,
}
_ADAPTIVE = {"size": Attr("ints", (1,)), "layout": LAYOUT}

OPERATORS = (
    Operator(
        "max_pool2d",
        "The greatest value in each window; the stride is the kernel unless given",
        "4x16x56x56 kernel=3 stride=2 padding=1",
        X,
        _plan_pool,
        _max_pool,
        _WINDOW,
    ),
    Operator(
        "avg_pool2d",
        "The mean of each window; exclusive leaves padding out of the count",
        "4x16x56x56 kernel=2",
        X,
        _plan_pool,
        _average_pool,
        {**_WINDOW, "exclusive": Attr("bool", True)},
    ),
    Operator(
        "adaptive_avg_pool2d",
        "Means over a grid of the given size; 1 is global pooling",
        "8x256x7x7",
        X,
        _plan_adaptive,
        windows.any_layout(partial(_adaptive, np.mean)),
        _ADAPTIVE,
    ),
    Operator(
        "adaptive_max_pool2d",
        "Maxima over a grid of the given size",
        "8x64x14x14 size=7",
        X,
        _plan_adaptive,
        windows.any_layout(partial(_adaptive, np.max)),
        _ADAPTIVE,
    ),
    Operator(
        "resize",
        "Images at another size: nearest (rounding down) or linear (half-pixel centres)",
        "2x16x32x32 size=64 mode=linear",
        X,
        _plan_resize,
        _resize,
        {
            "size": Attr("ints"),
            "mode": Attr("str", "nearest", ("nearest", "linear")),
            "layout": LAYOUT,
        },
    ),
)
