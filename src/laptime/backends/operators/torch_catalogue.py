"""The catalogue in PyTorch."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from ...inputs import ragged
from .backend import (
    Attrs,
    Factory,
    Function,
    chain,
    plain,
    pooling_pads,
    relaid,
    symmetric,
    window_sizes,
)


def _any_layout(factory: Factory) -> Factory:
    """Permuting is free: torch sees the result as its own channels-last format."""
    return lambda a: relaid(factory(a), a, "channels_first", torch.permute)


def _last_axis_first(padding: Any) -> list[int]:
    return [size for pads in reversed(padding) for size in pads]


def _matmul(a: Attrs) -> Function:
    if not a.transpose_x and not a.transpose_y:
        return torch.matmul  # type: ignore[no-any-return]
    return lambda x, y: (x.mT if a.transpose_x else x) @ (y.mT if a.transpose_y else y)


def _linear(a: Attrs) -> Function:
    def linear(x: Any, weight: Any, bias: Any = None) -> Any:
        return F.linear(x, weight.T, bias)

    return chain(linear, a.activation and torch.relu_)


def _convolution(a: Attrs) -> Function:
    convolve, pads = getattr(torch, f"conv{len(a.stride)}d"), symmetric(a.padding)
    options = (a.stride, pads or 0, a.dilation, a.groups)
    if pads:
        return lambda x, weight, bias=None: convolve(x, weight, bias, *options)
    ends = _last_axis_first(a.padding)
    return lambda x, weight, bias=None: convolve(F.pad(x, ends), weight, bias, *options)


def _own_padding(a: Attrs) -> list[int] | None:
    """torch pads a pool evenly, and by half the kernel at most."""
    pads = symmetric(a.padding)
    return pads if pads and all(2 * pad <= size for pad, size in zip(pads, a.kernel)) else None


def _max_pool(a: Attrs) -> Function:
    if pads := _own_padding(a):
        return lambda x: torch.max_pool2d(x, a.kernel, a.stride, pads, 1, a.ceil_mode)
    ends = _last_axis_first(pooling_pads(a))
    return lambda x: torch.max_pool2d(F.pad(x, ends, value=-math.inf), a.kernel, a.stride)


def _average_pool(a: Attrs) -> Function:
    if pads := _own_padding(a):
        return lambda x: F.avg_pool2d(x, a.kernel, a.stride, pads, a.ceil_mode, not a.exclusive)
    ends = _last_axis_first(pooling_pads(a))
    sizes = torch.tensor(window_sizes(a), dtype=getattr(torch, a.dtype))
    return lambda x: F.avg_pool2d(F.pad(x, ends), a.kernel, a.stride, divisor_override=1) / sizes


def _batch_norm(a: Attrs) -> Function:
    def normalise(x: Any, weight: Any, bias: Any, mean: Any, variance: Any) -> Any:
        kept = (None, None) if a.training else (mean, variance)
        return torch.batch_norm(x, weight, bias, *kept, a.training, 0.0, a.epsilon, True)

    return chain(normalise, a.activation and torch.relu)


def _group_norm(a: Attrs) -> Function:
    return lambda x, weight, bias: torch.group_norm(x, a.groups, weight, bias, a.epsilon)


def _embedding(a: Attrs) -> Function:
    if a.padding_idx is None:
        return torch.embedding  # type: ignore[no-any-return]
    # torch's own padding_idx only stops the gradient.
    return lambda w, ids: torch.embedding(w, ids).masked_fill_((ids == a.padding_idx)[..., None], 0)


def _gather(a: Attrs) -> Function:
    if len(a.inputs[1].shape) == 1:
        return lambda x, index: torch.index_select(x, a.axis, index)
    return lambda x, index: torch.index_select(x, a.axis, index.view(-1)).view(a.out)


def _one_hot(a: Attrs) -> Function:
    return lambda ids: ids.new_zeros(a.out, dtype=torch.float32).scatter_(
        -1, ids.long()[..., None], 1
    )


def _sequence_pool(a: Attrs) -> Function:
    offsets = torch.tensor(a.offsets)
    sizes = offsets.diff().view(-1, *[1] * (len(a.out) - 1))
    roots, empty = sizes.clamp(min=1).sqrt().to(getattr(torch, a.dtype)), sizes == 0
    rows = (offsets[:-1] if a.mode == "first" else offsets[1:] - 1).clamp(0, a.offsets[-1] - 1)
    how = {"average": "mean", "sqrt": "sum"}.get(a.mode, a.mode)
    pads = bool(empty.any())

    def pool(x: Any) -> Any:
        if how in ("first", "last"):
            out = x.index_select(0, rows)
        else:
            out = torch.segment_reduce(x, how, offsets=offsets, unsafe=True)
        out = out / roots if a.mode == "sqrt" else out
        return out.masked_fill(empty, a.pad_value) if pads else out

    return pool


def _sequence_expand(a: Attrs) -> Function:
    if a.offsets:
        rows = torch.tensor(ragged.repeated_rows(a.offsets, a.repeats))
        return lambda x, _: x.index_select(0, rows)
    repeats = torch.tensor(a.repeats)
    return lambda x, _: x.repeat_interleave(repeats, 0, output_size=a.out[0])


def _dense(view: Any) -> Any:
    return view.clone(memory_format=torch.contiguous_format)


def _slice(a: Attrs) -> Function:
    spans = tuple(map(slice, a.starts, a.ends))
    return lambda x: _dense(x[spans])


def _sum(a: Attrs) -> Function:
    return lambda x: torch.sum(x, a.axis, a.keepdims, dtype=x.dtype)


OPERATORS: dict[str, Factory] = {
    **plain(
        add=torch.add,
        subtract=torch.sub,
        multiply=torch.mul,
        pow=torch.pow,
        maximum=torch.maximum,
        minimum=torch.minimum,
        where=torch.where,
        relu=torch.relu,
        silu=F.silu,
        sigmoid=torch.sigmoid,
        hardswish=F.hardswish,
        softplus=F.softplus,
        tanh=torch.tanh,
        erf=torch.erf,
        exp=torch.exp,
        log=torch.log,
        sqrt=torch.sqrt,
        rsqrt=torch.rsqrt,
        square=torch.square,
        abs=torch.abs,
        sort=lambda x: torch.sort(x)[0],
        cross_entropy=lambda logits, labels: F.cross_entropy(
            logits, labels.long(), reduction="none"
        ),
        scatter_add=lambda x, index, updates: x.index_add(0, index, updates),
    ),
    "divide": lambda a: (
        partial(torch.div, rounding_mode="trunc") if "int" in a.dtype else torch.div
    ),
    "leaky_relu": lambda a: lambda x: F.leaky_relu(x, a.slope),
    "gelu": lambda a: partial(F.gelu, approximate="tanh") if a.approximate else F.gelu,
    "scale": lambda a: lambda x: (x * a.scale).add_(a.bias),
    "clip": lambda a: lambda x: torch.clamp(x, a.min, a.max),
    "cast": lambda a: partial(torch.Tensor.to, dtype=getattr(torch, a.to), copy=True),
    "matmul": _matmul,
    "linear": _linear,
    "attention": lambda a: partial(
        F.scaled_dot_product_attention, is_causal=a.causal, scale=a.scale
    ),
    **dict.fromkeys(("conv1d", "conv2d", "conv3d", "depthwise_conv2d"), _any_layout(_convolution)),
    "conv2d_transpose": _any_layout(
        lambda a: lambda x, weight: F.conv_transpose2d(x, weight, None, a.stride, a.padding)
    ),
    "max_pool2d": _any_layout(_max_pool),
    "avg_pool2d": _any_layout(_average_pool),
    "adaptive_avg_pool2d": _any_layout(lambda a: lambda x: F.adaptive_avg_pool2d(x, a.size)),
    "adaptive_max_pool2d": _any_layout(lambda a: lambda x: F.adaptive_max_pool2d(x, a.size)),
    "resize": _any_layout(
        lambda a: partial(F.interpolate, size=a.size, mode=a.mode.replace("linear", "bilinear"))
    ),
    "batch_norm": _any_layout(_batch_norm),
    "layer_norm": lambda a: lambda x, w, b: torch.layer_norm(x, a.out[a.axis :], w, b, a.epsilon),
    "rms_norm": lambda a: lambda x, weight: torch.rms_norm(x, a.out[-1:], weight, a.epsilon),
    "group_norm": _group_norm,
    "instance_norm": lambda a: lambda x, w, b: F.instance_norm(x, None, None, w, b, eps=a.epsilon),
    "softmax": lambda a: lambda x: torch.softmax(x, a.axis),
    "log_softmax": lambda a: lambda x: torch.log_softmax(x, a.axis),
    "reduce_sum": _sum,
    "reduce_mean": lambda a: lambda x: torch.mean(x, a.axis, a.keepdims),
    "reduce_max": lambda a: lambda x: torch.amax(x, a.axis, a.keepdims),
    "reduce_min": lambda a: lambda x: torch.amin(x, a.axis, a.keepdims),
    "argmax": lambda a: lambda x: torch.argmax(x, a.axis),
    "cumsum": lambda a: lambda x: torch.cumsum(x, a.axis, dtype=x.dtype),
    "top_k": lambda a: lambda x: torch.topk(x, a.k),
    "gather": _gather,
    "embedding": _embedding,
    "one_hot": _one_hot,
    "transpose": lambda a: lambda x: _dense(x.permute(a.perm)),
    "concat": lambda a: lambda *xs: torch.cat(xs, a.axis),
    "stack": lambda a: lambda *xs: torch.stack(xs, a.axis),
    "split": lambda a: lambda x: [_dense(part) for part in x.split(a.parts, a.axis)],
    "slice": _slice,
    "pad": lambda a: partial(F.pad, pad=_last_axis_first(a.padding), value=a.value),
    "tile": lambda a: lambda x: x.repeat(a.repeats),
    "broadcast_to": lambda a: lambda x: _dense(x.expand(a.shape)),
    "sequence_pool": _sequence_pool,
    "sequence_expand": _sequence_expand,
}
