"""The catalogue in JAX."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn

from ...inputs import ragged
from .backend import (
    Attrs,
    Factory,
    Function,
    chain,
    even_windows,
    image_size,
    plain,
    pooling_pads,
    relaid,
    window_sizes,
)


def _any_layout(factory: Factory) -> Factory:
    """XLA chooses layouts itself, and folds these transposes into the operator."""
    return lambda a: relaid(factory(a), a, "channels_first", jnp.transpose)


def _widened(function: Function) -> Function:
    """Sums half-precision values in float32, as Flax's layers do."""

    def run(*tensors: Any) -> Any:
        wide = jnp.promote_types(tensors[0].dtype, jnp.float32)
        return function(*(x.astype(wide) for x in tensors)).astype(tensors[0].dtype)

    return run


def _by_channel(values: Any, x: Any) -> Any:
    return values.reshape(-1, *[1] * (x.ndim - 2))


def _linear(x: Any, weight: Any, bias: Any = None) -> Any:
    return x @ weight if bias is None else x @ weight + bias


def _attention(a: Attrs) -> Function:
    if a.dtype == "float64":
        raise NotImplementedError("its attention takes the softmax in float32")

    def attend(*tensors: Any) -> Any:
        by_position = (x.swapaxes(1, 2) for x in tensors)
        return nn.dot_product_attention(*by_position, scale=a.scale, is_causal=a.causal).swapaxes(
            1, 2
        )

    return attend


def _convolution(a: Attrs) -> Function:
    def convolve(x: Any, weight: Any, bias: Any = None) -> Any:
        out = lax.conv_general_dilated(
            x, weight, a.stride, a.padding, rhs_dilation=a.dilation, feature_group_count=a.groups
        )
        return out if bias is None else out + _by_channel(bias, x)

    return convolve


def _transposed_convolution(a: Attrs) -> Function:
    pads = [(size - 1 - pad,) * 2 for size, pad in zip(a.inputs[1].shape[2:], a.padding)]
    return lambda x, weight: lax.conv_general_dilated(
        x, jnp.flip(weight, (2, 3)).swapaxes(0, 1), (1, 1), pads, lhs_dilation=a.stride
    )


def _windows(a: Attrs, x: Any, start: float, combine: Function) -> Any:
    pads = [(0, 0), (0, 0), *pooling_pads(a)]
    return lax.reduce_window(x, start, combine, (1, 1, *a.kernel), (1, 1, *a.stride), pads)


def _average_pool(a: Attrs) -> Function:
    return _widened(lambda x: _windows(a, x, 0.0, lax.add) / window_sizes(a).astype(x.dtype))


def _adaptive(reduce: Function, a: Attrs) -> Function:
    (rows, columns), (height, width) = a.size, even_windows(a)
    return lambda x: reduce(x.reshape(*x.shape[:2], rows, height, columns, width), (3, 5))


def _resize(a: Attrs) -> Function:
    if a.mode == "linear":
        return lambda x: jax.image.resize(x, (*x.shape[:2], *a.size), "linear", antialias=False)
    # Its own "nearest" rounds from half-pixel centres.
    rows, columns = (np.arange(new) * old // new for old, new in zip(image_size(a), a.size))
    return lambda x: x[:, :, rows][..., columns]


def _standardised(x: Any, axes: tuple[int, ...], epsilon: float) -> Any:
    return (x - x.mean(axes, keepdims=True)) * lax.rsqrt(x.var(axes, keepdims=True) + epsilon)


def _batch_norm(a: Attrs) -> Function:
    def normalise(x: Any, *per_channel: Any) -> Any:
        weight, bias, mean, variance = (_by_channel(values, x) for values in per_channel)
        if a.training:
            return _standardised(x, (0, *range(2, x.ndim)), a.epsilon) * weight + bias
        return (x - mean) * (weight * lax.rsqrt(variance + a.epsilon)) + bias

    return chain(_widened(normalise), a.activation and nn.relu)


def _layer_norm(a: Attrs) -> Function:
    axes = tuple(range(a.axis, len(a.out)))
    return _widened(lambda x, weight, bias: _standardised(x, axes, a.epsilon) * weight + bias)


def _group_norm(a: Attrs) -> Function:
    def normalise(x: Any, weight: Any, bias: Any) -> Any:
        out = _standardised(x.reshape(len(x), a.groups, -1), (2,), a.epsilon).reshape(x.shape)
        return out * _by_channel(weight, x) + _by_channel(bias, x)

    return _widened(normalise)


def _cross_entropy(logits: Any, labels: Any) -> Any:
    return nn.logsumexp(logits, 1) - jnp.take_along_axis(logits, labels[:, None], 1)[:, 0]


def _embedding(a: Attrs) -> Function:
    if a.padding_idx is None:
        return lambda weight, ids: weight[ids]
    return lambda weight, ids: jnp.where((ids == a.padding_idx)[..., None], 0, weight[ids])


def _sequence_pool(a: Attrs) -> Function:
    offsets, ids = np.array(a.offsets), ragged.segment_ids(a.offsets)
    sizes = ragged.lengths(a.offsets).reshape(-1, *[1] * (len(a.out) - 1))
    reduce = jax.ops.segment_max if a.mode == "max" else jax.ops.segment_sum

    def pool(x: Any) -> Any:
        if a.mode in ("first", "last"):
            out = x[offsets[:-1] if a.mode == "first" else offsets[1:] - 1]
        else:
            out = reduce(x, ids, len(sizes), indices_are_sorted=True)
        if a.mode in ("average", "sqrt"):
            out /= (sizes.clip(1) ** (0.5 if a.mode == "sqrt" else 1)).astype(x.dtype)
        return out if sizes.all() else jnp.where(sizes > 0, out, a.pad_value)

    return _widened(pool)


def _sequence_expand(a: Attrs) -> Function:
    """Shapes must be known when it compiles, so the rows are worked out ahead."""
    rows = ragged.repeated_rows(a.offsets or range(len(a.repeats) + 1), a.repeats)
    return lambda x, _: x[rows]


def _reduction(reduce: Function) -> Factory:
    return lambda a: lambda x: reduce(x, a.axis, keepdims=a.keepdims).astype(x.dtype)


OPERATORS: dict[str, Factory] = {
    **plain(
        add=jnp.add,
        subtract=jnp.subtract,
        multiply=jnp.multiply,
        divide=lambda x, y: lax.div(*jnp.broadcast_arrays(x, y)),
        pow=jnp.power,
        maximum=jnp.maximum,
        minimum=jnp.minimum,
        where=jnp.where,
        relu=nn.relu,
        silu=nn.silu,
        sigmoid=nn.sigmoid,
        hardswish=nn.hard_swish,
        softplus=nn.softplus,
        tanh=jnp.tanh,
        erf=lax.erf,
        exp=jnp.exp,
        log=jnp.log,
        sqrt=jnp.sqrt,
        rsqrt=lax.rsqrt,
        square=jnp.square,
        abs=jnp.abs,
        sort=jnp.sort,
        cross_entropy=_cross_entropy,
        scatter_add=lambda x, index, updates: x.at[index].add(updates),
    ),
    "leaky_relu": lambda a: partial(nn.leaky_relu, negative_slope=a.slope),
    "gelu": lambda a: partial(nn.gelu, approximate=a.approximate),
    "scale": lambda a: lambda x: x * a.scale + a.bias,
    "clip": lambda a: lambda x: jnp.clip(x, a.min, a.max),
    "cast": lambda a: lambda x: x.astype(a.to),
    "matmul": lambda a: (
        lambda x, y: (x.mT if a.transpose_x else x) @ (y.mT if a.transpose_y else y)
    ),
    "linear": lambda a: chain(_linear, a.activation and nn.relu),
    "attention": _attention,
    **dict.fromkeys(("conv1d", "conv2d", "conv3d", "depthwise_conv2d"), _any_layout(_convolution)),
    "conv2d_transpose": _any_layout(_transposed_convolution),
    "max_pool2d": _any_layout(lambda a: lambda x: _windows(a, x, -math.inf, lax.max)),
    "avg_pool2d": _any_layout(_average_pool),
    "adaptive_avg_pool2d": _any_layout(partial(_adaptive, jnp.mean)),
    "adaptive_max_pool2d": _any_layout(partial(_adaptive, jnp.max)),
    "resize": _any_layout(_resize),
    "batch_norm": _any_layout(_batch_norm),
    "layer_norm": _layer_norm,
    "rms_norm": lambda a: _widened(
        lambda x, weight: x * lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + a.epsilon) * weight
    ),
    "group_norm": _group_norm,
    "instance_norm": _group_norm,
    "softmax": lambda a: partial(nn.softmax, axis=a.axis),
    "log_softmax": lambda a: partial(nn.log_softmax, axis=a.axis),
    "reduce_sum": _reduction(jnp.sum),
    "reduce_mean": _reduction(jnp.mean),
    "reduce_max": _reduction(jnp.max),
    "reduce_min": _reduction(jnp.min),
    "argmax": lambda a: partial(jnp.argmax, axis=a.axis),
    "cumsum": lambda a: lambda x: jnp.cumsum(x, a.axis, x.dtype),
    "top_k": lambda a: lambda x: lax.top_k(x, a.k),
    "gather": lambda a: lambda x, index: jnp.take(x, index, a.axis, mode="clip"),
    "embedding": _embedding,
    "one_hot": lambda a: lambda ids: nn.one_hot(ids, a.depth, dtype=jnp.float32),
    "transpose": lambda a: lambda x: x.transpose(a.perm),
    "concat": lambda a: lambda *xs: jnp.concatenate(xs, a.axis),
    "stack": lambda a: lambda *xs: jnp.stack(xs, a.axis),
    "split": lambda a: lambda x: jnp.split(x, np.cumsum(a.parts[:-1], dtype=int), a.axis),
    "slice": lambda a: lambda x: lax.slice(x, a.starts, a.ends),
    "pad": lambda a: lambda x: jnp.pad(x, a.padding, constant_values=a.value),
    "tile": lambda a: lambda x: jnp.tile(x, a.repeats),
    "broadcast_to": lambda a: lambda x: jnp.broadcast_to(x, a.shape),
    "sequence_pool": _sequence_pool,
    "sequence_expand": _sequence_expand,
}
