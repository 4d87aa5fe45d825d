"""The catalogue in TensorFlow."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow import nn

from ...inputs import ragged
from .backend import (
    Attrs,
    Factory,
    Function,
    chain,
    even_windows,
    plain,
    pooling_pads,
    relaid,
    window_sizes,
)


def _any_layout(factory: Factory) -> Factory:
    """Its CPU kernels want channels last, so the other layout pays for two transposes."""
    return lambda a: relaid(factory(a), a, "channels_last", tf.transpose)


def _widened(a: Attrs, function: Function) -> Function:
    """Sums half-precision values in float32, as Keras' layers do."""
    if a.dtype not in ("float16", "bfloat16"):
        return function
    return lambda *xs: tf.cast(function(*(tf.cast(x, tf.float32) for x in xs)), a.dtype)


def _stored(a: Attrs, arrange: Function) -> Function:
    """A model keeps its weight in TensorFlow's order, so only the first call pays to arrange it."""
    kept: list[Any] = []

    def weight(given: Any) -> Any:
        if a.backward or not tf.executing_eagerly():
            return arrange(given)
        if not kept:
            kept.append(arrange(given))
        return kept[0]

    return weight


def _padder(pads: Any, value: float = 0) -> Function:
    if not any(map(any, pads)):
        return lambda x: x
    ends = tf.constant([(0, 0), *pads, (0, 0)])
    return lambda x: tf.pad(x, ends, constant_values=value)


def _matmul(a: Attrs) -> Function:
    x_shape, y_shape = (operand.shape for operand in a.inputs)
    multiply = partial(tf.matmul, transpose_a=a.transpose_x, transpose_b=a.transpose_y)
    if len(x_shape) > 1 and len(y_shape) > 1:
        return multiply
    return lambda x, y: tf.reshape(
        multiply(x[None] if len(x_shape) == 1 else x, y[:, None] if len(y_shape) == 1 else y), a.out
    )


def _linear(x: Any, weight: Any, bias: Any = None) -> Any:
    return tf.matmul(x, weight) if bias is None else nn.bias_add(tf.matmul(x, weight), bias)


def _attention(a: Attrs) -> Function:
    seen = np.tri(a.out[2], a.inputs[1].shape[2], dtype=bool)
    mask = tf.constant(np.where(seen, 0, -math.inf), a.dtype) if a.causal else None

    def attend(query: Any, key: Any, value: Any) -> Any:
        scores = tf.matmul(query * a.scale, key, transpose_b=True)
        return tf.matmul(nn.softmax(scores if mask is None else scores + mask), value)

    return attend


def _convolution(a: Attrs) -> Function:
    rank, (outputs, inputs, *kernel) = len(a.stride), a.inputs[1].shape
    order, pad = [*range(2, rank + 2), 1, 0], _padder(a.padding)
    ends = [[0, 0], *map(list, a.padding), [0, 0]]
    layout = "NWC" if rank == 1 else "NDHWC"
    simple = rank == 2 and len(set(a.stride)) == 1 and set(a.dilation) == {1}
    depthwise = simple and inputs == 1 and a.groups > 1
    shape = [*kernel, a.groups, -1] if depthwise else [*kernel, inputs, outputs]
    stored = _stored(a, lambda weight: tf.reshape(tf.transpose(weight, order), shape))

    def convolve(x: Any, weight: Any, bias: Any = None) -> Any:
        if depthwise:
            out = nn.depthwise_conv2d(x, stored(weight), [1, *a.stride, 1], ends)
        elif rank == 2:
            out = nn.conv2d(x, stored(weight), a.stride, ends, dilations=a.dilation)
        else:
            out = nn.convolution(pad(x), stored(weight), a.stride, "VALID", layout, a.dilation)
        return out if bias is None else nn.bias_add(out, bias)

    return convolve


def _transposed_convolution(a: Attrs) -> Function:
    stored = _stored(a, lambda weight: tf.transpose(weight, [2, 3, 1, 0]))
    shape = a.out if a.layout == "channels_last" else (a.out[0], *a.out[2:], a.out[1])
    ends = [[0, 0], *([pad, pad] for pad in a.padding), [0, 0]]
    return lambda x, weight: nn.conv2d_transpose(x, stored(weight), shape, a.stride, ends)


def _max_pool(a: Attrs) -> Function:
    pad = _padder(pooling_pads(a), -math.inf)
    return lambda x: nn.max_pool2d(pad(x), a.kernel, a.stride, "VALID")


def _average_pool(a: Attrs) -> Function:
    pad, shares = _padder(pooling_pads(a)), math.prod(a.kernel) / window_sizes(a)
    rescale = (
        None
        if (shares == 1).all()
        else partial(tf.multiply, tf.constant(shares[..., None], a.dtype))
    )
    return chain(lambda x: nn.avg_pool2d(pad(x), a.kernel, a.stride, "VALID"), rescale)


def _adaptive(reduce: Function, pool: Function, a: Attrs) -> Function:
    if a.size == (1, 1):
        return lambda x: reduce(x, [1, 2], keepdims=True)
    kernel = even_windows(a)
    return lambda x: pool(x, kernel, kernel, "VALID")


def _resize(a: Attrs) -> Function:
    size = tf.constant(a.size)
    if a.mode == "nearest":
        return lambda x: tf.raw_ops.ResizeNearestNeighbor(images=x, size=size)
    if a.dtype != "float32":
        raise NotImplementedError("its linear resize gives float32 only")
    return lambda x: tf.raw_ops.ResizeBilinear(images=x, size=size, half_pixel_centers=True)


def _batch_norm(a: Attrs) -> Function:
    axes = list(range(len(a.out) - 1))

    def normalise(x: Any, weight: Any, bias: Any, mean: Any, variance: Any) -> Any:
        statistics = nn.moments(x, axes) if a.training else (mean, variance)
        return nn.batch_normalization(x, *statistics, bias, weight, a.epsilon)

    return chain(_widened(a, normalise), a.activation and nn.relu)


def _layer_norm(a: Attrs) -> Function:
    axes = list(range(a.axis, len(a.out)))

    def normalise(x: Any, weight: Any, bias: Any) -> Any:
        return nn.batch_normalization(
            x, *nn.moments(x, axes, keepdims=True), bias, weight, a.epsilon
        )

    return _widened(a, normalise)


def _rms_norm(a: Attrs) -> Function:
    return _widened(
        a, lambda x, w: x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), -1, True) + a.epsilon) * w
    )


def _group_norm(a: Attrs) -> Function:
    grouped = (a.out[0], a.groups, a.out[1] // a.groups, -1)

    def normalise(x: Any, *affine: Any) -> Any:
        x = tf.reshape(x, grouped)
        weight, bias = (tf.reshape(values, grouped[1:]) for values in affine)
        moments = nn.moments(x, [2, 3], keepdims=True)
        return tf.reshape(nn.batch_normalization(x, *moments, bias, weight, a.epsilon), a.out)

    return _widened(a, normalise)


def _embedding(a: Attrs) -> Function:
    if a.padding_idx is None:
        return tf.gather  # type: ignore[no-any-return]
    zero = tf.zeros((), a.dtype)
    return lambda weight, ids: tf.where(
        (ids == a.padding_idx)[..., None], zero, tf.gather(weight, ids)
    )


def _sequence_pool(a: Attrs) -> Function:
    offsets, ids = np.array(a.offsets), tf.constant(ragged.segment_ids(a.offsets))
    sizes = ragged.lengths(a.offsets).reshape(-1, *[1] * (len(a.out) - 1))
    rows = tf.constant(
        (offsets[:-1] if a.mode == "first" else offsets[1:] - 1).clip(0, len(ids) - 1)
    )
    filled = None if sizes.all() else tf.constant(sizes > 0)
    how = {"average": "mean", "sqrt": "sqrt_n"}.get(a.mode, a.mode)
    reduce = getattr(tf.math, f"unsorted_segment_{how}", None)

    def pool(x: Any) -> Any:
        out = reduce(x, ids, len(sizes)) if reduce else tf.gather(x, rows)
        return out if filled is None else tf.where(filled, out, tf.constant(a.pad_value, x.dtype))

    return _widened(a, pool)


def _sequence_expand(a: Attrs) -> Function:
    rows = tf.constant(ragged.repeated_rows(a.offsets or range(len(a.repeats) + 1), a.repeats))
    return lambda x, _: tf.gather(x, rows)


def _with(function: Function, *constants: Any, **options: Any) -> Function:
    """Numbers become tensors once; else each call would convert them."""
    tensors = [tf.constant(values) for values in constants]
    return lambda x: function(x, *tensors, **options)


def _reduction(reduce: Function) -> Factory:
    return lambda a: _widened(a, _with(reduce, a.axis, keepdims=a.keepdims))


def _scale(a: Attrs) -> Function:
    scale, bias = tf.constant(a.scale, a.dtype), tf.constant(a.bias, a.dtype)
    return lambda x: tf.add(tf.multiply(x, scale), bias)


def _clip(a: Attrs) -> Function:
    low, high = tf.constant(a.min, a.dtype), tf.constant(a.max, a.dtype)
    return lambda x: tf.clip_by_value(x, low, high)


OPERATORS: dict[str, Factory] = {
    **plain(
        add=tf.add,
        subtract=tf.subtract,
        multiply=tf.multiply,
        pow=tf.pow,
        maximum=tf.maximum,
        minimum=tf.minimum,
        where=tf.where,
        relu=nn.relu,
        silu=nn.silu,
        sigmoid=tf.sigmoid,
        hardswish=lambda x: x * nn.relu6(x + 3) / 6,
        softplus=nn.softplus,
        tanh=tf.tanh,
        erf=tf.math.erf,
        exp=tf.exp,
        log=tf.math.log,
        sqrt=tf.sqrt,
        rsqrt=tf.math.rsqrt,
        square=tf.square,
        abs=tf.abs,
        sort=tf.sort,
        cross_entropy=lambda x, labels: nn.sparse_softmax_cross_entropy_with_logits(labels, x),
        scatter_add=lambda x, index, rows: tf.tensor_scatter_nd_add(x, index[:, None], rows),
    ),
    "divide": lambda a: tf.truncatediv if "int" in a.dtype else tf.realdiv,
    "leaky_relu": lambda a: partial(nn.leaky_relu, alpha=a.slope),
    "gelu": lambda a: partial(nn.gelu, approximate=a.approximate),
    "scale": _scale,
    "clip": _clip,
    "cast": lambda a: partial(tf.cast, dtype=a.to),
    "matmul": _matmul,
    "linear": lambda a: chain(_linear, a.activation and nn.relu),
    "attention": _attention,
    **dict.fromkeys(("conv1d", "conv2d", "conv3d", "depthwise_conv2d"), _any_layout(_convolution)),
    "conv2d_transpose": _any_layout(_transposed_convolution),
    "max_pool2d": _any_layout(_max_pool),
    "avg_pool2d": _any_layout(_average_pool),
    "adaptive_avg_pool2d": _any_layout(partial(_adaptive, tf.reduce_mean, nn.avg_pool2d)),
    "adaptive_max_pool2d": _any_layout(partial(_adaptive, tf.reduce_max, nn.max_pool2d)),
    "resize": _any_layout(_resize),
    "batch_norm": _any_layout(_batch_norm),
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    "group_norm": _group_norm,
    "instance_norm": _group_norm,
    "softmax": lambda a: partial(nn.softmax, axis=a.axis),
    "log_softmax": lambda a: partial(nn.log_softmax, axis=a.axis),
    "reduce_sum": _reduction(tf.reduce_sum),
    "reduce_mean": _reduction(tf.reduce_mean),
    "reduce_max": lambda a: _with(tf.reduce_max, a.axis, keepdims=a.keepdims),
    "reduce_min": lambda a: _with(tf.reduce_min, a.axis, keepdims=a.keepdims),
    "argmax": lambda a: _with(tf.argmax, a.axis),
    "cumsum": lambda a: _widened(a, _with(tf.cumsum, a.axis)),
    "top_k": lambda a: _with(tf.math.top_k, a.k),
    "gather": lambda a: partial(tf.gather, axis=a.axis),
    "embedding": _embedding,
    "one_hot": lambda a: _with(tf.one_hot, a.depth),
    "transpose": lambda a: _with(tf.transpose, a.perm),
    "concat": lambda a: lambda *xs: tf.concat(xs, a.axis),
    "stack": lambda a: lambda *xs: tf.stack(xs, a.axis),
    "split": lambda a: _with(tf.split, a.parts, a.axis),
    "slice": lambda a: _with(tf.slice, a.starts, a.out),
    "pad": lambda a: _with(tf.pad, a.padding, constant_values=a.value),
    "tile": lambda a: _with(tf.tile, a.repeats),
    "broadcast_to": lambda a: _with(tf.broadcast_to, a.shape),
    "sequence_pool": _sequence_pool,
    "sequence_expand": _sequence_expand,
}
