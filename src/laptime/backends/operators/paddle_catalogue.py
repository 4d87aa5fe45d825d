"""The catalogue in PaddlePaddle."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import paddle
import paddle.nn.functional as F
from paddle import _legacy_C_ops as legacy

from .backend import Attrs, Factory, Function, chain, plain, pooling_pads, symmetric, window_sizes


def _format(a: Attrs) -> str:
    axes = ("", "L", "HW", "DHW")[len(a.out) - 2]
    return f"NC{axes}" if a.layout == "channels_first" or not axes else f"N{axes}C"


def _flat(padding: Any) -> list[int]:
    return symmetric(padding) or [size for pads in padding for size in pads]


def _attention(a: Attrs) -> Function:
    hidden = paddle.full([a.out[2], a.inputs[1].shape[2]], -math.inf).triu(1).astype(a.dtype)

    def attend(query: Any, key: Any, value: Any) -> Any:
        scores = paddle.matmul(query * a.scale, key, transpose_y=True)
        return paddle.matmul(F.softmax(scores + hidden if a.causal else scores), value)

    return attend


def _convolution(a: Attrs) -> Function:
    convolve = getattr(F, f"conv{len(a.stride)}d")
    options = (list(a.stride), _flat(a.padding), list(a.dilation), a.groups, _format(a))
    return lambda x, weight, bias=None: convolve(x, weight, bias, *options)


def _pool(pool: Function, a: Attrs, **options: Any) -> Function:
    """Its own `ceil_mode` can add a window that lies wholly in the padding."""
    window = (list(a.kernel), list(a.stride), _flat(pooling_pads(a)))
    return lambda x: pool(x, *window, data_format=_format(a), **options)


def _average_pool(a: Attrs) -> Function:
    pool = _pool(F.avg_pool2d, a)
    if a.exclusive:
        return pool
    if symmetric(pooling_pads(a)) and not any(a.overhang):
        return _pool(F.avg_pool2d, a, exclusive=False)
    shares = window_sizes(Attrs(**{**vars(a), "exclusive": True})) / window_sizes(a)
    shares = shares if a.layout == "channels_first" else shares[..., None]
    return chain(pool, partial(paddle.multiply, paddle.to_tensor(shares).astype(a.dtype)))


def _adaptive_max_pool(a: Attrs) -> Function:
    if a.layout != "channels_first":
        raise NotImplementedError("it has this for channels first only")
    return lambda x: F.adaptive_max_pool2d(x, list(a.size))


def _resize(a: Attrs) -> Function:
    mode = a.mode.replace("linear", "bilinear")
    return partial(F.interpolate, size=list(a.size), mode=mode, data_format=_format(a))


def _batch_norm(a: Attrs) -> Function:
    options = (a.training, 1.0, a.epsilon, _format(a))

    def normalise(x: Any, weight: Any, bias: Any, mean: Any, variance: Any) -> Any:
        return F.batch_norm(x, mean, variance, weight, bias, *options)

    return chain(normalise, a.activation and F.relu)


def _layer_norm(a: Attrs) -> Function:
    shape = list(a.out[a.axis :])
    if len(shape) == 1:
        return lambda x, weight, bias: F.layer_norm(x, shape, weight, bias, a.epsilon)
    return lambda x, w, b: F.layer_norm(x, shape, w.flatten(), b.flatten(), a.epsilon)


def _rms_norm(a: Attrs) -> Function:
    return lambda x, weight: x * paddle.rsqrt(x.square().mean(-1, True) + a.epsilon) * weight


def _gather(a: Attrs) -> Function:
    if len(a.inputs[1].shape) == 1:
        return lambda x, index: paddle.gather(x, index, a.axis)
    return lambda x, index: paddle.gather(x, index.flatten(), a.axis).reshape(a.out)


def _sequence_pool(a: Attrs) -> Function:
    options = ("pooltype", a.mode.upper(), "pad_value", a.pad_value)
    return lambda x: legacy.sequence_pool(x, *options)[0]


def _reduction(reduce: Function) -> Factory:
    return lambda a: partial(reduce, axis=list(a.axis), keepdim=a.keepdims)


OPERATORS: dict[str, Factory] = {
    **plain(
        add=paddle.add,
        subtract=paddle.subtract,
        multiply=paddle.multiply,
        pow=paddle.pow,
        maximum=paddle.maximum,
        minimum=paddle.minimum,
        where=paddle.where,
        relu=F.relu,
        silu=F.silu,
        sigmoid=F.sigmoid,
        hardswish=F.hardswish,
        softplus=F.softplus,
        tanh=paddle.tanh,
        erf=paddle.erf,
        exp=paddle.exp,
        log=paddle.log,
        sqrt=paddle.sqrt,
        rsqrt=paddle.rsqrt,
        square=paddle.square,
        abs=paddle.abs,
        sort=paddle.sort,
        cross_entropy=partial(F.cross_entropy, reduction="none"),
        scatter_add=lambda x, index, updates: paddle.index_add(x, index, 0, updates),
    ),
    "divide": lambda a: legacy.elementwise_div if "int" in a.dtype else paddle.divide,
    "leaky_relu": lambda a: lambda x: F.leaky_relu(x, a.slope),
    "gelu": lambda a: lambda x: F.gelu(x, a.approximate),
    "scale": lambda a: lambda x: paddle.scale(x, a.scale, a.bias),
    "clip": lambda a: lambda x: paddle.clip(x, a.min, a.max),
    "cast": lambda a: lambda x: paddle.cast(x, a.to),
    "matmul": lambda a: lambda x, y: paddle.matmul(x, y, a.transpose_x, a.transpose_y),
    "linear": lambda a: chain(F.linear, a.activation and F.relu),
    "attention": _attention,
    **dict.fromkeys(("conv1d", "conv2d", "conv3d", "depthwise_conv2d"), _convolution),
    "conv2d_transpose": lambda a: partial(
        F.conv2d_transpose, stride=list(a.stride), padding=list(a.padding), data_format=_format(a)
    ),
    "max_pool2d": partial(_pool, F.max_pool2d),
    "avg_pool2d": _average_pool,
    "adaptive_avg_pool2d": lambda a: lambda x: F.adaptive_avg_pool2d(x, list(a.size), _format(a)),
    "adaptive_max_pool2d": _adaptive_max_pool,
    "resize": _resize,
    "batch_norm": _batch_norm,
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "group_norm": lambda a: lambda x, w, b: F.group_norm(x, a.groups, a.epsilon, w, b),
    "instance_norm": lambda a: lambda x, w, b: F.instance_norm(x, weight=w, bias=b, eps=a.epsilon),
    "softmax": lambda a: lambda x: F.softmax(x, a.axis),
    "log_softmax": lambda a: lambda x: F.log_softmax(x, a.axis),
    "reduce_sum": lambda a: partial(_reduction(paddle.sum)(a), dtype=a.dtype),
    "reduce_mean": _reduction(paddle.mean),
    "reduce_max": _reduction(paddle.max),
    "reduce_min": _reduction(paddle.min),
    "argmax": lambda a: lambda x: paddle.argmax(x, a.axis),
    "cumsum": lambda a: lambda x: paddle.cumsum(x, a.axis),
    "top_k": lambda a: lambda x: paddle.topk(x, a.k),
    "gather": _gather,
    "embedding": lambda a: lambda weight, ids: F.embedding(ids, weight, a.padding_idx),
    "one_hot": lambda a: lambda ids: F.one_hot(ids, a.depth),
    "transpose": lambda a: lambda x: paddle.transpose(x, a.perm),
    "concat": lambda a: lambda *xs: paddle.concat(xs, a.axis),
    "stack": lambda a: lambda *xs: paddle.stack(xs, a.axis),
    "split": lambda a: lambda x: paddle.split(x, list(a.parts), a.axis),
    "slice": lambda a: lambda x: paddle.slice(x, a.axes, a.starts, a.ends),
    "pad": lambda a: partial(F.pad, pad=[n for pads in a.padding for n in pads], value=a.value),
    "tile": lambda a: lambda x: paddle.tile(x, a.repeats),
    "broadcast_to": lambda a: lambda x: paddle.broadcast_to(x, a.shape),
    "sequence_pool": _sequence_pool,
    "sequence_expand": lambda a: (
        lambda x, y: legacy.sequence_expand(x, y, "ref_level", a.ref_level)
    ),
}
