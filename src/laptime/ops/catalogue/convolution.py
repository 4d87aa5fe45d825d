"""Convolutions. A weight is outputs x inputs per group x kernel, in either layout."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...errors import LaptimeError
from ...inputs.problem import ITEM_BYTES, format_shape
from . import windows
from .operator import LAYOUT, Attr, Attrs, Draft, Operator, Slot, Work

_MOST_COLUMN_VALUES = 2**22


def _plan(rank: int, draft: Draft) -> Work:
    a, weight = draft.attrs, draft.shape("weight", rank + 2, rank + 2)
    batch, channels, *rest = windows.channels_first(draft, rank + 2, rank + 2)
    a.groups = channels if a.groups is None else a.groups
    if a.groups < 1 or weight[1] * a.groups != channels or weight[0] % a.groups:
        raise LaptimeError(
            f"a weight of {format_shape(weight)} does not suit {channels} channels with "
            f"groups={a.groups}; it must be (a multiple of groups) x (channels / groups) x kernel"
        )
    if "bias" in draft.inputs:
        draft.expect("bias", weight[:1])
    sizes, kernel = tuple(rest), weight[2:]
    draft.per_axis("stride", rank)
    spans = tuple((k - 1) * d + 1 for k, d in zip(kernel, draft.per_axis("dilation", rank)))
    windows.settle_padding(draft, sizes, spans)
    counts = windows.window_counts(draft, sizes, spans)
    shape = (batch, weight[0], *counts)
    # A stride longer than the kernel passes over part of the input.
    met = batch * channels * math.prod(min(n, c * k) for n, c, k in zip(sizes, counts, kernel))
    return Work(
        windows.in_layout(draft, shape),
        math.prod(shape) * (2 * math.prod(weight[1:]) + ("bias" in draft.inputs)),
        read=(met + draft.size("weight")) * ITEM_BYTES[draft.dtype],
        scratch=batch * channels * math.prod(n + sum(p) for n, p in zip(sizes, a.padding)),
    )


@windows.any_layout
def _convolve(a: Attrs, x: Any, weight: Any, bias: Any = None) -> Any:
    """A matrix product over the unfolded windows, a part at a time to bound their memory."""
    rank, axes = x.ndim - 2, tuple(range(2, x.ndim))
    spans = [(size - 1) * step + 1 for size, step in zip(weight.shape[2:], a.dilation)]
    view: Any = sliding_window_view(windows.padded(x, a.padding), spans, axes)
    view = view[(..., *(slice(None, None, step) for step in (*a.stride, *a.dilation)))]
    out = np.empty((len(x), len(weight), *view.shape[2 : 2 + rank]), x.dtype)
    view = view.transpose(0, 1, *(axis + rank for axis in axes), *axes)
    filters = weight.reshape(a.groups, len(weight) // a.groups, -1)
    rows = max(1, _MOST_COLUMN_VALUES * out.shape[2] // view[0].size)
    images = max(1, rows // out.shape[2])
    for image in range(0, len(x), images):
        for row in range(0, out.shape[2], rows):
            part = out[image : image + images, :, row : row + rows]
            taken = (
                slice(image, image + images),
                *[slice(None)] * (1 + rank),
                slice(row, row + rows),
            )
            columns = view[taken].reshape(len(part), a.groups, filters.shape[2], -1)
            part[...] = (filters @ np.ascontiguousarray(columns)).reshape(part.shape)
    if bias is not None:
        out += bias.reshape(-1, *[1] * rank)
    return out


def _plan_transposed(draft: Draft) -> Work:
    a, weight = draft.attrs, draft.shape("weight", 4, 4)
    batch, channels, *sizes = windows.channels_first(draft, 4, 4)
    draft.expect("weight", (channels, *weight[1:]))
    steps = zip(sizes, draft.per_axis("stride", 2), weight[2:], draft.per_axis("padding", 2, 0))
    shape = (batch, weight[1], *((n - 1) * step + k - 2 * pad for n, step, k, pad in steps))
    if min(shape) < 1:
        raise LaptimeError(f"a padding of {format_shape(a.padding)} leaves no output; use less")
    flops = 2 * draft.size("x") * math.prod(weight[1:])
    return Work(windows.in_layout(draft, shape), flops, scratch=flops // (2 * channels))


@windows.any_layout
def _convolve_transposed(a: Attrs, x: Any, weight: Any) -> Any:
    batch, channels, *sizes = x.shape
    spread = weight.reshape(channels, -1).T @ x.reshape(batch, channels, -1)
    spread = spread.reshape(batch, weight.shape[1], -1, *sizes)
    height, width = ((n - 1) * step + k for n, step, k in zip(sizes, a.stride, weight.shape[2:]))
    out = np.zeros((batch, weight.shape[1], height, width), x.dtype)
    for index, tap in enumerate(windows.taps(weight.shape[2:], a.stride, x.shape[2:])):
        out[tap] += spread[:, :, index]
    top, left = a.padding
    return np.ascontiguousarray(out[..., top : height - top, left : width - left])


def _convolution(name: str, rank: int, summary: str, example: str, groups: int | None) -> Operator:
    attrs = {
        "stride": Attr("ints", (1,)),
        "padding": Attr("any", 0),
        "dilation": Attr("ints", (1,)),
        "groups": Attr("int", groups),
        "layout": LAYOUT,
    }
    slots = (Slot("x"), Slot("weight"), Slot("bias", optional=True))
    return Operator(name, summary, example, slots, partial(_plan, rank), _convolve, attrs)


OPERATORS = (
    _convolution("conv1d", 1, "Convolution along one axis", "4x32x128 32x32x3 padding=1", 1),
    _convolution("conv2d", 2, "Convolution of images", "2x16x28x28 32x16x3x3 32 padding=1", 1),
    _convolution("conv3d", 3, "Convolution of volumes", "1x8x8x16x16 8x8x3x3x3 stride=2", 1),
    _convolution(
        "depthwise_conv2d", 2, "conv2d with a group for each channel", "2x32x28x28 32x1x3x3", None
    ),
    Operator(
        "conv2d_transpose",
        "Transposed convolution; weight is inputs x outputs x kernel",
        "2x16x14x14 16x8x4x4 stride=2 padding=1",
        (Slot("x"), Slot("weight")),
        _plan_transposed,
        _convolve_transposed,
        {"stride": Attr("ints", (1,)), "padding": Attr("ints", (0,)), "layout": LAYOUT},
    ),
)
