"""What convolutions and pooling share: channels, padding and sliding windows."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...errors import LaptimeError
from ...inputs.attributes import BadName, one_of, typed
from ...inputs.problem import Shape, format_shape
from .operator import Attrs, Draft


def channels_first(draft: Draft, least: int, most: int) -> Shape:
    """The shape of x as batch, channels, then the rest."""
    shape = draft.shape("x", least, most)
    return (shape[0], shape[-1], *shape[1:-1]) if draft.attrs.layout == "channels_last" else shape


def in_layout(draft: Draft, shape: Shape) -> Shape:
    return (shape[0], *shape[2:], shape[1]) if draft.attrs.layout == "channels_last" else shape


def any_layout(reference: Callable[..., Any]) -> Callable[..., Any]:
    """Lets a reference that is written for channels first take either layout."""

    def run(a: Attrs, x: Any, *rest: Any) -> Any:
        if a.layout == "channels_first":
            return reference(a, x, *rest)
        return np.ascontiguousarray(np.moveaxis(reference(a, np.moveaxis(x, -1, 1), *rest), 1, -1))

    return run


def settle_padding(draft: Draft, sizes: Shape, spans: Shape) -> None:
    """Turns the attribute into a pair, before and after, for each axis."""
    a = draft.attrs
    if isinstance(a.padding, str):
        same = one_of("padding", a.padding, ("same", "valid")) == "same"
        totals = [
            same * max(0, (size - 1) // stride * stride + span - size)
            for size, span, stride in zip(sizes, spans, a.stride)
        ]
        a.padding = tuple((total // 2, total - total // 2) for total in totals)
        return
    given = typed("padding", a.padding, "ints")
    if len(given) not in (1, len(sizes), 2 * len(sizes)) or min(given) < 0:
        raise BadName(
            "padding",
            f"padding takes same, valid, or 1, {len(sizes)} or {2 * len(sizes)} numbers from 0 up",
        )
    ends = [n for n in given for _ in range(2 * len(sizes) // len(given))]
    a.padding = tuple(zip(ends[::2], ends[1::2]))


def window_counts(draft: Draft, sizes: Shape, spans: Shape) -> Shape:
    padded = tuple(size + sum(pads) for size, pads in zip(sizes, draft.attrs.padding))
    if any(span > size for span, size in zip(spans, padded)):
        raise LaptimeError(
            f"a window of {format_shape(spans)} does not fit in the padded input of "
            f"{format_shape(padded)}; use a smaller kernel or more padding"
        )
    return tuple((n - span) // step + 1 for n, span, step in zip(padded, spans, draft.attrs.stride))


def padded(x: Any, pads: tuple[tuple[int, int], ...], value: float = 0) -> Any:
    if not any(map(any, pads)):
        return x
    return np.pad(x, ((0, 0),) * (x.ndim - len(pads)) + pads, constant_values=value)


def taps(kernel: Shape, stride: Shape, counts: Shape) -> Iterator[tuple[Any, ...]]:
    """For each place in the kernel, the index of what it meets in every window."""
    for starts in itertools.product(*map(range, kernel)):
        steps = zip(starts, stride, counts)
        yield (..., *(slice(at, at + (count - 1) * step + 1, step) for at, step, count in steps))
